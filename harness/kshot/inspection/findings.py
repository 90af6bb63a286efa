"""Where methods go wrong on one task: recall by label, confusions, wins, and doubtful pool rows.

They count answers, so under several seeds a row counts once for each.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from kshot.inspection import pool
from kshot.inspection.answers import Answers
from kshot.inspection.parts import Part, parts_of
from kshot.inspection.pool import Contradicted, KnownPool, Misleading
from kshot.lists import grouped, listed
from kshot.results.comparison import against_baseline, against_first


class Recall(NamedTuple):
    label: int
    answers: int
    right: list[int]  # by method


class PartRecall(NamedTuple):
    """Of a field of JSON or of a call, or of one label of a set."""

    name: str
    answers: int  # whose gold answer has it
    right: list[int]  # by method
    unwanted: list[int]  # answers that have it, although the gold one does not


class Confusion(NamedTuple):
    gold: int
    predicted: int | None  # None where a reply named no label
    counts: list[int]  # by method


class Wins(NamedTuple):
    """The lines on which a method scores higher than its baseline, and those on which it scores lower."""

    method: int
    baseline: int
    won: list[int]
    lost: list[int]
    both_right: int
    both_wrong: int  # and with equal scores


def recalls(answers: Answers) -> list[Recall]:
    """Of the labels that some row has, the most missed first."""
    if not answers.labels:
        return []
    sizes = Counter(each.gold for each in answers.columns[0])
    hits = [Counter(each.gold for each in column if each.right) for column in answers.columns]
    found = [Recall(label, size, [own[label] for own in hits]) for label, size in sizes.items()]
    return sorted(found, key=lambda each: (sum(each.right) / each.answers, -each.answers, each.label))


def part_recalls(answers: Answers) -> list[PartRecall]:
    """Against each row's first reference. The part with the most errors is first."""
    if (kind := answers.answer_kind) not in ("json", "call", "set"):
        return []

    def by_name(answer: str) -> dict[str, list[Part]]:
        return grouped(sorted(parts_of(answer, kind) or ()), lambda part: part.name)

    golds = [by_name(each.text.references[0]) for each in answers.columns[0]]
    sizes, hits, extras = Counter(name for gold in golds for name in gold), [], []
    for column in answers.columns:
        pairs = list(zip((by_name(each.prediction) for each in column), golds, strict=True))
        hits.append(Counter(name for said, gold in pairs for name in gold if said.get(name) == gold[name]))
        extras.append(Counter(name for said, gold in pairs for name in said if name not in gold))
    found = [
        PartRecall(name, size, [own[name] for own in hits], [own[name] for own in extras])
        for name, size in sizes.items()
        if name
    ]
    return sorted(found, key=lambda each: (sum(each.right) - sum(each.unwanted) - each.answers * len(hits), each.name))


def confusions(answers: Answers) -> list[Confusion]:
    """The commonest first."""
    if not answers.labels:
        return []
    counts = [
        Counter((each.gold, each.sample.choice) for each in column if not each.right) for column in answers.columns
    ]
    return [Confusion(*pair, [own[pair] for own in counts]) for pair, _ in sum(counts, Counter()).most_common()]


def wins(answers: Answers) -> list[Wins]:
    """Of each retriever against the first; or, where there is only one, of each cell against the first."""
    methods = list(answers.performances)
    pairs = against_baseline(methods) or against_first(methods, lambda each: each.task)
    return [_wins(answers, *(methods.index(listed(side)[0]) for side in pair)) for pair in pairs]


def _wins(answers: Answers, method: int, baseline: int) -> Wins:
    lines = list(zip(answers.columns[method], answers.columns[baseline], strict=True))
    won = [at for at, (ours, theirs) in enumerate(lines) if (ours.right, ours.score) > (theirs.right, theirs.score)]
    lost = [at for at, (ours, theirs) in enumerate(lines) if (ours.right, ours.score) < (theirs.right, theirs.score)]
    level = Counter(ours.right for ours, theirs in lines if (ours.right, ours.score) == (theirs.right, theirs.score))
    return Wins(method, baseline, won, lost, level[True], level[False])


@dataclass(frozen=True)
class Errors:
    answers: Answers
    recalls: list[Recall]
    parts: list[PartRecall]
    confusions: list[Confusion]
    wins: list[Wins]
    pool: KnownPool
    misleading: list[Misleading]
    contradicted: list[Contradicted]

    @classmethod
    def of(cls, answers: Answers, one_pool: bool = True) -> Self:
        counted = recalls(answers), part_recalls(answers), confusions(answers), wins(answers)
        if not one_pool:
            return cls(answers, *counted, KnownPool({}, True), [], [])
        rows = pool.pool_of(answers)
        return cls(answers, *counted, rows, pool.misleading(answers, rows), pool.contradicted(answers, rows))

    def to_dict(self) -> dict[str, Any]:
        names, labels, lines = self.answers.names, self.answers.labels, self.answers.columns[0]
        return {
            "task": self.answers.task,
            "recall": [
                {"label": labels[label], "retriever": name, "n": size, "right": right, "recall": right / size}
                for label, size, counts in self.recalls
                for name, right in zip(names, counts, strict=True)
            ],
            "parts": [
                {"part": part, "retriever": name, "n": size, "right": right, "unwanted": unwanted}
                for part, size, *counts in self.parts
                for name, right, unwanted in zip(names, *counts, strict=True)
            ],
            "confusions": [
                {"gold": labels[gold], "prediction": None if to is None else labels[to], "retriever": name, "n": count}
                for gold, to, counts in self.confusions
                for name, count in zip(names, counts, strict=True)
                if count
            ],
            "wins": [
                {
                    "retriever": names[each.method],
                    "baseline": names[each.baseline],
                    "won": [lines[at].sample.id for at in each.won],
                    "lost": [lines[at].sample.id for at in each.lost],
                    "both_right": each.both_right,
                    "both_wrong": each.both_wrong,
                }
                for each in self.wins
            ],
            "whole_pool": self.pool.whole,
            "misleading": [_row(each) | {"wrong": each.wrong, "copied": each.copied} for each in self.misleading],
            "contradicted": [
                _row(each) | {"suggested": each.suggested, "margin": each.margin, "neighbour": each.neighbour.id}
                for each in self.contradicted
            ],
        }


def _row(each: Misleading | Contradicted) -> dict[str, Any]:
    return {"id": each.row.id, "input": each.row.text, "target": each.row.target, "shown": each.shown}

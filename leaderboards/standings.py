"""The ranking that a set of entries amounts to. It is a pure function of their records."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

import numpy as np
from scipy.stats import rankdata

from kshot.errors import log, unknown
from kshot.leaderboards.entries import Entry
from kshot.lists import grouped
from kshot.predictor import WITH_ENCODER
from kshot.results.comparison import (
    Comparison,
    Performance,
    QueryCost,
    against_controls,
    compared,
    cost_of,
    one_label_share,
)
from kshot.results.records import Result, Textless
from kshot.stats.statistics import Estimate, estimate

_DIGITS = 9  # scores that differ only beyond these are tied


@dataclass(frozen=True)
class Standing:
    """An entry in one ranking. It has a `mean` if it has every task, and a `rank` if it is also no ceiling."""

    entry: Entry
    level: str
    tasks: dict[str, Performance]
    complete: bool
    rank: int | None = None
    mean_rank: float | None = None
    gap: Comparison | None = None  # from the ranking's reference
    over_control: Comparison | None = None

    @cached_property
    def mean(self) -> Estimate | None:
        return estimate([each.scores for each in self.tasks.values()]) if self.complete else None

    @cached_property
    def scores(self) -> dict[str, float]:
        return {
            task: each.mean(lambda result: next(iter(result.metrics.values()))) for task, each in self.tasks.items()
        }

    @cached_property
    def records(self) -> list[Textless]:
        return [record for each in self.tasks.values() for record in each.records]

    @property
    def vote(self) -> float | None:
        tasks = [[each.result.vote for each in task.records] for task in self.tasks.values()]
        votes = [fmean(known) for task in tasks if (known := [vote for vote in task if vote is not None])]
        return fmean(votes) if self.complete and votes else None

    @property
    def one_label(self) -> float | None:
        return one_label_share(self.records)

    @property
    def tied(self) -> bool:
        """Whether these rows cannot tell it from the reference."""
        return self.gap is not None and not self.gap.gain.significant

    @cached_property
    def cost(self) -> QueryCost:
        return cost_of(self.records)

    def per_query(self, total: Callable[[Result], float]) -> float:
        results = [record.result for record in self.records]
        return sum(map(total, results)) / sum(each.task.rows for each in results)


@dataclass(frozen=True)
class Ranking:
    """On the tasks of one kind. `families` are those that have several of them, but not all."""

    kind: str
    tasks: list[str]
    families: dict[str, list[str]]
    standings: list[Standing]
    reference: str | None  # the leader, unless another was asked for
    partial_credit: Mapping[str, str] = field(default_factory=dict)  # the metric of each task that has one

    def partial_scores(self, standing: Standing) -> dict[str, float]:
        return {
            task: fmean(record.result.metrics[metric] for record in standing.tasks[task].records)
            for task, metric in self.partial_credit.items()
            if task in standing.tasks
        }

    def by_family(self, standing: Standing) -> dict[str, float]:
        return _means(standing, self.families)

    def by_exposure(self, standing: Standing) -> dict[str, float]:
        return _means(standing, self.exposures)

    @cached_property
    def exposures(self) -> dict[str, list[str]]:
        """The tasks on whose data any entry was trained or tuned, and the others. Empty unless there are both.

        Every entry has the same two groups, so that its means can be compared with another's.
        """
        seen = {task for each in self.standings for task in each.tasks if each.entry.has_met(task)}
        groups = {"seen": [name for name in self.tasks if name in seen]}
        groups["unseen"] = [name for name in self.tasks if name not in seen]
        return groups if all(groups.values()) else {}


def _means(standing: Standing, groups: Mapping[str, Sequence[str]]) -> dict[str, float]:
    scores = standing.scores
    return {name: fmean(map(scores.__getitem__, its)) for name, its in groups.items() if {*its} <= {*scores}}


def rankings(
    entries: Sequence[Entry], tasks: Mapping[str, tuple[str, str]], levels: Mapping[str, str], against: str | None
) -> list[Ranking]:
    """`tasks` has each one's kind and family. Accuracies and the metrics of generation are never averaged together."""
    if against is not None and against not in (names := [entry.name for entry in entries]):
        raise unknown("entry", against, names)
    result, on_task = [], {task: _performances(entries, task) for task in tasks}
    for kind in ("classification", "generation"):
        chosen = {
            name: family for name, (its, family) in tasks.items() if (its == "generation") == (kind == "generation")
        }
        families = {
            family: [name for name in chosen if chosen[name] == family]
            for family, size in Counter(chosen.values()).items()
            if 1 < size < len(chosen)
        }
        if standings := [
            Standing(entry, levels[entry.name], own, len(own) == len(chosen))
            for entry in entries
            if (own := {task: on_task[task][entry.name] for task in chosen if entry.of(task)})
        ]:
            result.append(Ranking(kind, list(chosen), families, *_ranked(standings, list(chosen), against)))
    return result


def _performances(entries: Sequence[Entry], task: str) -> dict[str, Performance]:
    """By the entry's name. A classifier knows only the pool, so the best one is a control for all with that pool."""
    found = {entry.name: entry.on(task) for entry in entries if entry.of(task)}
    with_encoder = [each for each in found.values() if WITH_ENCODER in each.controls]
    best = {
        annotator: {WITH_ENCODER: max((each.controls[WITH_ENCODER] for each in peers), key=lambda its: its.rows.mean())}
        for annotator, peers in grouped(with_encoder, lambda each: each.method.annotator).items()
    }
    return {
        name: replace(own, controls={**own.controls, **best.get(own.method.annotator, {})})
        for name, own in found.items()
    }


def _ranked(
    standings: Sequence[Standing], tasks: Sequence[str], against: str | None
) -> tuple[list[Standing], str | None]:
    def behind(standing: Standing) -> float:
        return -round(standing.mean.score, _DIGITS) if standing.mean else 1

    ordered = sorted(standings, key=lambda each: (each.entry.method.ceiling, behind(each), each.entry.name))
    ranked = [each for each in ordered if each.mean and not each.entry.method.ceiling]
    if not ranked:
        return ordered, None
    reference = next((each for each in ranked if each.entry.name == against), ranked[0])
    if against not in (None, name := reference.entry.name):
        log.warning("%s has no rank on %s, so the gaps there are from %s.", against, ", ".join(tasks), name)
    methods, theirs = [[*each.tasks.values()] for each in ranked], [*reference.tasks.values()]
    gaps, over_controls = (
        {each.method: each for each in compared(pairs)[0]}
        for pairs in ([(ours, theirs) for ours in methods if ours != theirs], against_controls(methods))
    )
    ranks = rankdata([behind(each) for each in ranked], method="min")
    by_task = rankdata(np.round([[-each.scores[task] for task in tasks] for each in ranked], _DIGITS), axis=0)
    placed = [
        replace(each, rank=int(rank), mean_rank=float(mean), gap=gaps.get(key), over_control=over_controls.get(key))
        for each, (key, *_), rank, mean in zip(ranked, methods, ranks, by_task.mean(axis=1), strict=True)
    ]
    return [*placed, *ordered[len(ranked) :]], name

"""Gives each of a user's labels one spelling, and warns of those that are probably slips."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from kshot.data.answers import LABEL_METRICS, labels_in, read_set, show_set
from kshot.data.cells import Lookup, label_key
from kshot.data.files import Files
from kshot.data.label_files import as_texts, read_labels
from kshot.data.own_answers import MOST_LABELS
from kshot.data.task import Example
from kshot.errors import KshotError, log
from kshot.io.frame import fold

_ALIKE = 0.75  # difflib's ratio for one wrong letter in four
_LETTERS_APART = 3  # left out or added; a wrong one is both
_USUAL = 3  # rows
_RARE = 1 / 3  # of the rows that a label would have if all had as many


def declared_labels(files: Files, rows: Sequence[Example]) -> dict[str, str]:
    """Those of `--labels` and `--abstain`, each with its description or "". Every row's label must be in the file."""
    used = {label: row.place for row in reversed(rows) for label in _labels_of(row, files)}
    declared: dict[str, tuple[str, str]] = {}
    if files.labels is not None:
        pairs = read_labels(Path(files.labels).expanduser(), Lookup({label: label for label in used}))
        for label, description in as_texts(pairs, str(files.labels)):
            if label_key(label) in declared:
                raise KshotError(f"{files.labels} has the label {label!r} twice. Keep one.")
            if label:
                declared[label_key(label)] = label, description
    if files.abstain is not None:
        declared.setdefault(label_key(files.abstain), (files.abstain.strip(), ""))
    if files.labels is not None and (strays := {label for label in used if label_key(label) not in declared}):
        stray = next(label for row in rows for label in _labels_of(row, files) if label in strays)
        close = difflib.get_close_matches(stray, [label for label, _ in declared.values()], 1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise KshotError(f"{used[stray]}: {stray!r} is not in {files.labels}.{hint} Correct the row, or add the label.")
    return dict(declared.values())


def _labels_of(row: Example, files: Files) -> list[str]:
    answer = row.references[0]
    return [answer] if files.answers != "set" else labels_in(answer) if read_set(answer) else []


def with_labels(
    train: Sequence[Example], test: Sequence[Example], declared: Collection[str] = ()
) -> tuple[list[Example], list[Example]]:
    """The rows with each label in one spelling, and with all the labels as their choices."""
    word_of = _spellings([row.references[0] for row in train], [row.references[0] for row in test], declared)
    labels = tuple(sorted(set(word_of.values()), key=fold))
    if len(labels) < 2:
        raise KshotError(f"Every row has the label {labels[0]!r}, and classification needs two. Check `--target`.")
    if dotted := [repr(label) for label in labels if label.endswith(".") and fold(label[:-1]) in map(fold, labels)]:
        log.warning(f"{_listed(dotted)} and the same without the full stop are separate labels. Correct any slip.")
    train, test = (
        [row._replace(references=(word_of[row.references[0]],), choices=labels) for row in rows]
        for rows in (train, test)
    )
    _warn_of_twins((row.references[0], row.place) for row in (*train, *test))
    shown = {row.references for row in train} | {(word_of[label],) for label in declared}
    if unseen := [row for row in test if row.references not in shown]:
        if unlabelled := next((row for row in unseen if row.references == ("-1",)), None):
            raise KshotError(
                f"{unlabelled.place}: the label is -1, which no pool row has and which usually marks a row without "
                "a label. Label such rows, or remove them."
            )
        log.warning(
            f"{len(unseen):,} evaluation row(s) have a label that no pool row has: "
            f"{_listed(sorted({repr(row.references[0]) for row in unseen}))}. The first is {unseen[0].place}. "
            "Each is offered as a choice, but no demonstration can show it. Correct any that is a typing error."
        )
    return train, test


def with_sets(
    train: Sequence[Example], test: Sequence[Example], declared: Collection[str] = ()
) -> tuple[list[str], list[Example], list[Example]]:
    """The labels that the rows' sets are made of, and the rows with each label in one spelling."""
    answers = {row.references[0] for row in (*train, *test)}
    typed = {answer: labels_in(answer) if read_set(answer) else [] for answer in answers}
    in_pool, in_test = ([label for row in rows for label in typed[row.references[0]]] for rows in (train, test))
    word_of = _spellings(in_pool, in_test, declared)
    words = {answer: [word_of[label] for label in labels] for answer, labels in typed.items()}
    _warn_of_twins((word, row.place) for row in (*train, *test) for word in words[row.references[0]])
    shown = {answer: (show_set(labels),) for answer, labels in words.items()}
    train, test = ([row._replace(references=shown[row.references[0]]) for row in rows] for rows in (train, test))
    return sorted(set(word_of.values()), key=fold), train, test


def suited_to(metrics: Sequence[str], pool: Sequence[Example]) -> Sequence[str]:
    """A task's default metrics. Where a label is rare, accuracy hides that it is never found, so macro-F1 leads."""
    counts = Counter(row.references[0] for row in pool)
    usual = {label: count for label, count in counts.items() if count >= _USUAL}  # the others may be slips
    if metrics != LABEL_METRICS or not usual:
        return metrics
    rarest = min(sorted(usual), key=usual.__getitem__)
    if usual[rarest] >= _RARE * len(pool) / len(usual):
        return metrics
    log.info(
        f"Only {usual[rarest]:,} of {len(pool):,} pool rows have the label {rarest!r}, so methods are compared by "
        "macro-f1, which weighs all labels equally. `--metric` overrules this."
    )
    return ["macro-f1", "accuracy"]


def _warn_of_twins(uses: Iterable[tuple[str, str]]) -> None:
    """`uses` are labels with their places. A row that is in the pool and the evaluation set counts once."""
    uses = dict.fromkeys(uses)
    counts, place_of = Counter(label for label, _ in uses), dict(iter(uses))
    usual = {fold(label): label for label, times in counts.most_common(MOST_LABELS) if times >= _USUAL}
    rare = [label for label, times in counts.items() if times == 1][:MOST_LABELS]
    twins = [(label, usual[twin]) for label in rare if (twin := _twin(fold(label), usual))]
    for label, twin in twins[:10]:
        log.warning(
            f"{place_of[label]}: the label {label!r} occurs only here, and {twin!r} {counts[twin]:,} times. "
            "They count as two labels. Correct it if it is a slip."
        )


def _twin(label: str, usual: Iterable[str]) -> str | None:
    """Labels that differ in their digits alone are a series, and a final full stop has a warning of its own."""
    others = [other for other in usual if re.sub(r"[\d.]", "", other) != re.sub(r"[\d.]", "", label)]
    swapped = [other for other in others if sorted(other) == sorted(label)]
    for other in swapped + difflib.get_close_matches(label, others, 1, _ALIKE):
        if sum(not letter.startswith(" ") for letter in difflib.ndiff(label, other)) <= _LETTERS_APART:
            return other
    return None


def _spellings(train: Iterable[str], test: Iterable[str], declared: Collection[str]) -> dict[str, str]:
    """Each label as typed -> its commonest spelling in the pool. No tie is settled by the order of the rows."""
    in_pool, in_test = Counter(train), Counter(test)
    groups = defaultdict(list)
    for typed in in_pool | in_test | Counter(iter(declared)):
        groups[label_key(typed)].append(typed)
    word_of: dict[str, str] = {}
    for key, group in groups.items():
        best = max(group, key=lambda typed: (in_pool[typed], in_test[typed], typed.isascii(), typed))
        word_of |= dict.fromkeys(group, " ".join(best.split()) if fold(best) == key else key)
    if changed := sorted(f"{typed!r} as {word!r}" for typed, word in word_of.items() if typed != word):
        log.warning(f"Labels that differ only in case, spacing or a final .0 are one label. Read {_listed(changed)}.")
    return word_of


def _listed(items: Sequence[str]) -> str:
    return ", ".join(items[:10]) + (f" and {len(items) - 10:,} more" if len(items) > 10 else "")

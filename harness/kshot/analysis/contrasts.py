"""Comparisons between cells and within them, as tables and in words.

Which pairs are tested follows from the command alone, never from the scores.
Means over tasks can show a difference that no single task has the rows for.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from kshot.lists import grouped
from kshot.reporting import fields, figures
from kshot.reporting.blocks import Table
from kshot.reporting.figures import with_interval
from kshot.results.comparison import Comparison, Pair, Performance, against_baseline, by_task, compared
from kshot.stats.statistics import Difference, Estimate, estimate

_NAMED_IN_A_SENTENCE = 4


class Question(NamedTuple):
    name: str  # in the conclusions
    title: str  # of its table
    pairs: Sequence[Pair]


class Contrasts(NamedTuple):
    tables: list[Table]
    verdicts: list[str]
    comparisons: list[Comparison]  # on single tasks
    means: list[Comparison]


def which_retriever(performances: Iterable[Performance]) -> Question:
    return Question("Retrievers", "Retrievers against the baseline", against_baseline(performances))


def contrasted(cell_header: str, *questions: Question) -> Contrasts:
    """Each question is asked of the means over tasks, and of each task. The two are corrected apart."""
    singly = compared(*(each.pairs for each in questions))
    means = compared(*map(pairs_over_tasks, singly))
    answers = [
        (f"{name}, in the mean over {tasks}", f"{title}, in the mean over {tasks}", own)
        for (name, title, _), found in zip(questions, means, strict=True)
        for tasks, own in grouped(found, lambda each: named(each.ours)).items()
    ]
    answers += [(name, title, own) for (name, title, _), own in zip(questions, singly, strict=True)]
    return Contrasts(
        [_table(title, cell_header, own) for _, title, own in answers],
        [text for name, _, own in answers for text in verdict_on(name, [(_said(each), each.gain) for each in own])],
        sorted(chain(*singly), key=_within_a_cell, reverse=True),
        [*chain(*means)],
    )


def by_retriever(performances: Iterable[Performance]) -> list[list[Performance]]:
    """For each task and retriever, those of all cells."""
    tasks = by_task(performances).values()
    return [cells for task in tasks for cells in grouped(task, lambda each: each.retriever).values()]


def contrast(comparison: Comparison) -> fields.JsonRow:
    ours, theirs = comparison.method, comparison.baseline
    return fields.comparison(comparison) | {"cell": ours.cell, "baseline_cell": theirs.cell, **ours.facts}


def mean_contrast(comparison: Comparison) -> fields.JsonRow:
    row = contrast(comparison)
    del row["task"]
    return {"tasks": [each.task for each in comparison.ours], **row}


def verdict_on(question: str, gains: Sequence[tuple[str, Difference]]) -> list[str]:
    """What the tests of one question show, and what they leave open. Nothing, if there were none."""
    tested = [(name, gain) for name, gain in gains if not gain.withheld]
    if not tested:
        return [f"{question}: no winner is named, since {gain.withheld}." for _, gain in gains[:1]]
    clear = [f"{name}, {figures.points(gain.difference, '+')}" for name, gain in tested if gain.significant]
    unclear = [gain for _, gain in tested if not gain.significant]
    text = f"{question}: {len(clear)} of {len(tested)} differences {'is' if len(clear) == 1 else 'are'} significant"
    text += f" ({'; '.join(clear)})." if 0 < len(clear) <= _NAMED_IN_A_SENTENCE else "."
    if unclear:
        low, high = min(gain.low for gain in unclear), max(gain.high for gain in unclear)
        text += (
            f" {'For the rest' if clear else 'That is no proof of equality:'} these rows are too few to tell, and "
            f"leave room for differences from {figures.points(low, '+')} to {figures.points(high, '+')} points."
        )
    return [text]


def _table(title: str, cell_header: str, comparisons: Sequence[Comparison]) -> Table:
    names = [cell_header, "retriever"] if all(map(_within_a_cell, comparisons)) else ["retriever", cell_header]
    rows = [
        [*_task(each), *_sides(each), figures.difference(each.gain), figures.p_value(each.gain)] for each in comparisons
    ]
    keys = [*["task"] * any(map(_task, comparisons)), *names, "against"]
    return Table([*keys, "difference", "p"], rows, len(keys), title)


def _task(comparison: Comparison) -> list[str]:
    """None for a mean, whose heading names its tasks."""
    return [] if comparison.ours[1:] else [comparison.method.task]


def _within_a_cell(comparison: Comparison) -> bool:
    return comparison.method.cell == comparison.baseline.cell


def _sides(comparison: Comparison) -> tuple[str, str, str]:
    """What the two share, and then how each differs. If they share nothing, the first is our retriever."""
    ours, theirs = comparison.method, comparison.baseline
    if _within_a_cell(comparison):
        return ours.cell, ours.retriever, theirs.retriever
    whose = "" if ours.retriever == theirs.retriever else f"{theirs.retriever}'s "
    return ours.retriever, ours.cell, whose + theirs.cell


def _said(comparison: Comparison) -> str:
    shared, ours, theirs = _sides(comparison)
    return " on ".join([f"{ours} against {theirs}", *_task(comparison)]) + f" with {shared}"


def over_tasks(performances: Iterable[Performance]) -> list[list[Performance]]:
    """For each retriever and cell, its tasks of one kind and metric, where there are several."""
    return [tasks for tasks in grouped(performances, _alike).values() if tasks[1:]]


def pairs_over_tasks(comparisons: Iterable[Comparison]) -> list[Pair]:
    groups = grouped(comparisons, lambda each: (_alike(each.method), _alike(each.baseline))).values()
    return [as_one_pair(own) for own in groups if own[1:]]


def as_one_pair(comparisons: Sequence[Comparison]) -> Pair:
    """From those of single tasks."""
    return [each.method for each in comparisons], [each.baseline for each in comparisons]


def mean_score(tasks: Sequence[Performance]) -> Estimate:
    return estimate([each.scores for each in tasks])


def named(tasks: Sequence[Performance]) -> str:
    return ", ".join(each.task for each in tasks)


def mean_tables(performances: Sequence[Performance]) -> list[Table]:
    """For each set of tasks, the retrievers by the cells."""
    tables = []
    for tasks, means in grouped(over_tasks(performances), named).items():
        rows = [
            {"retriever": name} | {each[0].cell: with_interval(mean_score(each)) for each in cells}
            for name, cells in grouped(means, lambda each: each[0].name).items()
        ]
        tables.append(Table.of(rows, title=f"The mean over {tasks}: {means[0][0].metric}"))
    return tables


def _alike(performance: Performance) -> tuple[str, ...]:
    return performance.kind, performance.metric, performance.retriever, performance.cell

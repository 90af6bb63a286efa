"""Means over tasks, which can show a difference that no single task has the rows for."""

from collections.abc import Iterable, Sequence

from kshot.lists import grouped
from kshot.reporting.blocks import Table
from kshot.reporting.figures import with_interval
from kshot.stats.comparison import Comparison, Pair, Performance
from kshot.stats.statistics import Estimate, estimate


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

"""Whether the retrievers rank alike in two cells: under two models, or in two templates."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations
from math import factorial
from typing import Any

import numpy as np
from scipy import stats

from kshot.analysis.contrasts import by_retriever, named, over_tasks
from kshot.lists import grouped
from kshot.plugin import Floats
from kshot.reporting.blocks import Mark, Panel, Table
from kshot.reporting.figures import with_interval
from kshot.results.comparison import Performance, by_task, ranked
from kshot.stats.scores import batch_sizes

Correlations = Mapping[str, Sequence[dict[str, Any]]]
"""By their key in the JSON."""

_RESAMPLES = 1000
_DIGITS = 8  # equal scores must tie, although sums taken in another order differ beyond these


def correlations(performances: Sequence[Performance]) -> Correlations:
    """For each pair of cells, on each task and in each mean over tasks."""
    tasks, means = by_task(ranked(performances)), grouped(over_tasks(ranked(performances)), named)
    return {
        "correlations": [{"task": task, **row} for task, own in tasks.items() for row in _between([[p] for p in own])],
        "mean_correlations": [
            {"tasks": [each.task for each in own[0]], **row} for own in means.values() for row in _between(own)
        ],
    }


def correlation_table(noun: str, found: Correlations) -> Table:
    def said(each: dict[str, Any]) -> list[str]:
        if each["spearman"] is None:
            return ["all tie", "all tie"]
        return ["{spearman:+.2f} [{low:+.2f}, {high:+.2f}]".format(**each), f"{each['kendall']:+.2f}"]

    titled = [(f"mean of {', '.join(each['tasks'])}", each) for each in found["mean_correlations"]]
    titled += [(each["task"], each) for each in found["correlations"]]
    rows = [[title, *each["cells"], str(each["retrievers"]), *said(each)] for title, each in titled]
    headers = ["task", noun, f"other {noun}", "retrievers", "Spearman", "Kendall"]
    note = "The interval comes from resampling the rows. It holds for these retrievers only."
    return Table(headers, rows, 3, "Rank correlation of the retrievers", note)


def remarks(noun: str, found: Correlations) -> Iterator[str]:
    if not found["correlations"]:
        yield "A rank correlation needs at least two retrievers."
        return
    count = found["correlations"][0]["retrievers"]
    yield (
        f"A rank correlation over {count} retrievers shows little, and is not tested: two unrelated rankings of them "
        f"agree perfectly by a chance of 1 in {factorial(count):,}, one weak baseline raises it by itself, and "
        "retrievers that the rows cannot tell apart may swap places. "
        f"Nothing follows for other retrievers or {noun}s."
    )


def score_tables(performances: Sequence[Performance]) -> Iterator[Table]:
    """For each task, the retrievers by the cells."""
    for task, own in by_task(performances).items():
        rows = by_retriever(own)
        cells = [[row[0].name, *(with_interval(performance.estimate) for performance in row)] for row in rows]
        yield Table(["retriever", *(each.cell for each in rows[0])], cells, title=f"{task}: {own[0].metric}")


def score_panels(performances: Sequence[Performance]) -> Iterator[Panel]:
    for task, own in by_task(performances).items():
        cells = grouped(own, lambda performance: performance.cell)
        series = {
            cell: [Mark(performance.name, performance.estimate) for performance in each] for cell, each in cells.items()
        }
        yield Panel(task, own[0].metric, series)


def _between(methods: Sequence[Sequence[Performance]]) -> Iterator[dict[str, Any]]:
    """Each method is one retriever in one cell, on the same tasks."""
    cells = grouped(methods, lambda tasks: tasks[0].cell)
    if len(methods) > len(cells):
        scores = {
            cell: np.mean([_resampled(task, seed) for seed, task in enumerate(zip(*own, strict=True))], axis=0)
            for cell, own in cells.items()
        }
        for a, b in combinations(cells, 2):
            both = scores[a].round(_DIGITS), scores[b].round(_DIGITS)
            yield {"cells": [a, b], "retrievers": len(cells[a]), **_correlation(*both)}


def _resampled(performances: Sequence[Performance], seed: int) -> Floats:
    """A column per retriever: its score, and then its scores on resamples, which are the same in every cell."""
    units, random = performances[0].scores.units, np.random.default_rng(seed)
    sizes = np.bincount(units)
    totals = np.column_stack([np.bincount(units, each.scores.rows) for each in performances])
    chances = np.full(n := len(sizes), 1 / n)
    drawn = chain([np.ones((1, n))], (random.multinomial(n, chances, size) for size in batch_sizes(_RESAMPLES, n)))
    return np.vstack([counts @ totals / (counts @ sizes)[:, None] for counts in drawn])


def _correlation(a: Floats, b: Floats) -> dict[str, float | None]:
    """A coefficient is None where all the retrievers tie in one of the two."""
    defined = (np.ptp(a, axis=1) > 0) & (np.ptp(b, axis=1) > 0)
    if not defined[0]:
        return dict.fromkeys(("spearman", "low", "high", "kendall"))
    rho = np.zeros(len(a))  # a resample in which all tie shows no agreement
    ranks = (stats.rankdata(each[defined], axis=1) for each in (a, b))
    rho[defined] = stats.pearsonr(*ranks, axis=1).statistic.round(_DIGITS)
    low, high = np.quantile(rho[1:], [0.025, 0.975], method="nearest")
    return {
        "spearman": float(rho[0]),
        "low": float(min(low, rho[0])),
        "high": float(max(high, rho[0])),
        "kendall": float(stats.kendalltau(a[0], b[0]).statistic),
    }

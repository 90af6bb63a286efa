"""The same demonstrations, best last, best first and shuffled."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import combinations
from statistics import fmean, stdev
from typing import Any

from kshot.analysis.contrasts import Question, by_retriever, contrasted, mean_tables, which_retriever
from kshot.analysis.study import Call, Findings, Study
from kshot.errors import KshotError
from kshot.evaluation.runner import Runner, Variant
from kshot.evaluation.trials import rebuilt
from kshot.lists import grouped
from kshot.models.base import Model
from kshot.reporting.blocks import Mark, Panel, Table
from kshot.reporting.figures import points, with_interval
from kshot.results.comparison import Performance, against_first, by_task, one_label_share, outcomes, together
from kshot.settings import whole_number
from kshot.stats.intervals import wilson
from kshot.stats.scores import effective_sizes
from kshot.stats.statistics import Estimate

SHUFFLES = 10
_PLANNED = ("best-last", "best-first", "shuffled")


class Order(Study):
    title = "The order of the demonstrations"
    method = (
        "Each retriever selects once. The same demonstrations are then shown with the best last, with the best "
        "first, and in several shuffles, each drawn anew for every row."
    )

    def __init__(self, call: Call) -> None:
        if "order" in call.options:
            raise KshotError("This analysis tries every order itself. Leave out `order`.")
        self._shuffles = whole_number("--shuffles", SHUFFLES if call.shuffles is None else call.shuffles, 2)
        settings = call.settings()
        if settings.prompt.k < 2:
            raise KshotError(f"With k = {settings.prompt.k} there is only one order. Give -k 2 or more.")
        self.grid, self.models = call.grid(), [settings.model]

    def cells(self, runner: Runner, model: Model) -> Iterator[Variant]:
        trials = runner.plan(self.grid, model)
        yield Variant(trials, "best-last", {"shuffle": None})
        for order, shuffle in [("best-first", None), *(("random", number) for number in range(self._shuffles))]:
            settings = replace(self.grid.settings, order=order)
            arranged = [rebuilt(trial, model, settings, shuffle) for trial in trials]
            yield Variant(arranged, order if shuffle is None else f"shuffle-{shuffle}", {"shuffle": shuffle})

    @staticmethod
    def findings(performances: Sequence[Performance]) -> Findings:
        sweeps = by_retriever(performances)
        planned = [(last, first, _together(shuffles)) for last, first, *shuffles in sweeps]
        count = len(sweeps[0]) - 2
        spreads = [_spread(sweep, shuffled, count) for sweep, (*_, shuffled) in zip(sweeps, planned, strict=True)]
        shown = [performance for three in planned for performance in three]
        with_demos = [performance for performance in shown if performance.demos]
        orders = against_first(with_demos, lambda performance: performance.retriever)
        found = contrasted(
            "order",
            Question("Orders", "Orders against best-last", orders),
            which_retriever(last for last, *_ in planned),
        )
        return Findings(
            tables=[
                *mean_tables(shown),
                _scores(planned, count),
                _spread_table([last for last, *_ in planned], spreads, count),
                *found.tables,
            ],
            conclusions=[*found.verdicts, *_remarks(spreads, count)],
            panels=[_panel(task, each, count) for task, each in by_task(shown).items()],
            caption="Scores by order, with 95% intervals. The faint ticks are the single shuffles.",
            comparisons=found.comparisons,
            means=found.means,
            details={"orders": spreads},
        )


def _together(shuffles: Sequence[Performance]) -> Performance:
    return replace(together(shuffles), cell="shuffled", facts={"shuffle": None})


def _scores_by_shuffle(shuffled: Performance, count: int) -> list[float]:
    scores = [record.result.metrics[shuffled.metric] for record in shuffled.records]
    seeds = len(scores) // count
    return [fmean(scores[start : start + seeds]) for start in range(0, len(scores), seeds)]


def _spread(sweep: Sequence[Performance], shuffled: Performance, count: int) -> dict[str, Any]:
    scores = _scores_by_shuffle(shuffled, count)
    # For each seed and row, its prediction under each arrangement.
    rows = [
        [outcome.prediction for outcome in row]
        for records in zip(*(each.whole for each in sweep), strict=True)
        for row in zip(*(outcomes(record.samples, record.texts) for record in records), strict=True)
    ]
    flipped = fmean(len(set(row)) > 1 for row in rows)
    low, high = wilson(flipped, float(effective_sizes(shuffled.scores.units).sum()))  # more seeds are not more rows
    return {
        "task": shuffled.task,
        "retriever": shuffled.retriever,
        "shuffled": asdict(shuffled.estimate),
        "best": max(scores),
        "worst": min(scores),
        "spread": max(scores) - min(scores),
        "standard_deviation": stdev(scores),
        "flipped": flipped,
        "flipped_low": low,
        "flipped_high": high,
        "flipped_between_two": fmean(a != b for row in rows for a, b in combinations(row[-count:], 2)),
    }


def _scores(planned: Sequence[Sequence[Performance]], count: int) -> Table:
    rows = [
        [three[0].task, three[0].name, three[0].metric, *(with_interval(performance.estimate) for performance in three)]
        for three in planned
    ]
    note = f"shuffled: the mean of the {count} shuffles."
    return Table(["task", "retriever", "metric", *_PLANNED], rows, 3, "Scores", note)


def _spread_table(performances: Sequence[Performance], spreads: Sequence[dict[str, Any]], count: int) -> Table:
    rows = [
        {
            "task": performance.task,
            "retriever": performance.name,
            **{key: points(each[key]) for key in ("worst", "best", "spread")},
            "s.d.": points(each["standard_deviation"]),
            "flip in any": with_interval(Estimate(each["flipped"], each["flipped_low"], each["flipped_high"])),
            "flip in two": points(each["flipped_between_two"]),
            **({} if (share := one_label_share(performance.records)) is None else {"one label": points(share)}),
        }
        for performance, each in zip(performances, spreads, strict=True)
    ]
    note = (
        f"worst, best, spread and s.d.: of the {count} shuffles' scores. flip in any: the percentage of rows whose "
        f"prediction is not the same in all {count + 2} arrangements. flip in two: that between two shuffles."
    )
    if any("one label" in row for row in rows):
        note += " one label: the percentage of prompts that show only one, where the order can hardly matter."
    return Table.of(rows, 2, "How much the order moves", note)


def _remarks(spreads: Sequence[dict[str, Any]], count: int) -> Iterator[str]:
    most = max(spreads, key=lambda each: each["flipped"])
    if not most["flipped"]:
        yield "No prediction changed with the order."
        return
    yield (
        f"The order alone changes the prediction for up to {points(most['flipped'])}% of rows "
        f"({most['retriever']} on {most['task']})."
    )
    yield (
        f"The best and the worst of {count} shuffles differ by chance alone, and are known only afterwards. They "
        "are not tested, and the best is no order that you could adopt. Their spread shrinks with more rows; the "
        "share of predictions that flip does not."
    )


def _panel(task: str, performances: Sequence[Performance], count: int) -> Panel:
    series = {
        cell: [
            Mark(each.name, each.estimate, _scores_by_shuffle(each, count) if cell == "shuffled" else ())
            for each in own
        ]
        for cell, own in grouped(performances, lambda performance: performance.cell).items()
    }
    return Panel(task, performances[0].metric, series)

"""The score against the number of demonstrations, and against the tokens that they take."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from kshot.analysis.contrasts import Question, by_retriever, contrasted, mean_contrast, mean_tables, which_retriever
from kshot.analysis.study import Call, Findings, Study
from kshot.evaluation.runner import Runner, Variant
from kshot.evaluation.trials import requests
from kshot.lists import each_once
from kshot.models.base import Model
from kshot.reporting import figures
from kshot.reporting.blocks import Mark, Panel, Table
from kshot.reporting.figures import points, with_interval
from kshot.results.comparison import Pair, Performance, by_task, ranked

KS = (1, 2, 4, 8)
COMPUTED = "computed_tokens"
_TIE = 1e-12  # equal means over seeds can differ by rounding


class Quantity(Study):
    title = "The number of demonstrations"
    method = "Each retriever selects afresh for each k, since its best k rows need not be among its best k + 1."

    def __init__(self, call: Call) -> None:
        given = [call.settings(k=k) for k in call.each("k") or KS]
        each_once("k", [each.prompt.k for each in given])
        given.sort(key=lambda each: each.prompt.k)
        self.grid, self.models = call.grid(k=given[-1].prompt.k), [given[0].model]
        self._grids = [replace(self.grid, settings=each.prompt) for each in given]

    def cells(self, runner: Runner, model: Model) -> Iterator[Variant]:
        for grid in self._grids:
            for trial in runner.plan(grid, model):
                computed = model.tokens_to_compute(list(dict.fromkeys(requests([trial])))) / len(trial.built)
                yield Variant([trial], f"k={grid.settings.k}", {"k": grid.settings.k, COMPUTED: computed})

    @staticmethod
    def findings(performances: Sequence[Performance]) -> Findings:
        curves = by_retriever(performances)
        ends = [(curve[-1], curve[0]) for curve in by_retriever(ranked(performances)) if curve[1:] and curve[-1].demos]
        gains = Question("More demonstrations", "The largest k against the smallest", ends)
        found = contrasted("k", which_retriever(performances), gains)
        tasks = [by_retriever(task) for task in by_task(ranked(performances)).values()]
        matches = [match for task in tasks for match in _matches(task)]
        title = "The smallest k against the baseline's largest, corrected apart"
        fewer = contrasted("k", Question("Fewer demonstrations", title, [pair for t in tasks for pair in _fewer(t)]))
        return Findings(
            tables=[
                *mean_tables(performances),
                _scores([performance for curve in curves for performance in curve]),
                _match_table(matches),
                *found.tables,
                *fewer.tables,
            ],
            conclusions=[*found.verdicts, *fewer.verdicts, *_remarks(matches)],
            panels=[
                panel for task, each in by_task(performances).items() for panel in _panels(task, by_retriever(each))
            ],
            caption="Scores against k and against the size of the prompt, with 95% intervals.",
            comparisons=found.comparisons,
            means=found.means,
            details={"matches": matches, "with_fewer": [*map(mean_contrast, fewer.means + fewer.comparisons)]},
        )


def _k(performance: Performance) -> int:
    return performance.result.protocol.k


def _fewer(curves: Sequence[Sequence[Performance]]) -> Iterator[Pair]:
    """Each retriever after the first, at its smallest k that shows anything, against the first at its largest."""
    for curve in curves[1:]:
        if smallest := next((performance for performance in curve[:-1] if performance.demos), None):
            yield smallest, curves[0][-1]


def _matches(curves: Sequence[Sequence[Performance]]) -> Iterator[dict[str, Any]]:
    """For each retriever after the first, the smallest k at which it scores what the first does at its best."""
    top = max(performance.estimate.score for performance in curves[0])

    def first_at_the_top(curve: Sequence[Performance]) -> Performance | None:
        return next((performance for performance in curve if performance.estimate.score >= top - _TIE), None)

    best = first_at_the_top(curves[0])
    assert best is not None
    for curve in curves[1:]:
        match = first_at_the_top(curve)
        yield {
            "task": best.task,
            "retriever": curve[0].retriever,
            "baseline": best.retriever,
            "baseline_score": top,
            "baseline_k": _k(best),
            "baseline_tokens": best.cost.input_tokens,
            "k": _k(match) if match else None,
            "score": match.estimate.score if match else None,
            "tokens": match.cost.input_tokens if match else None,
        }


def _scores(performances: Sequence[Performance]) -> Table:
    rows = [
        [
            *(performance.task, performance.name, performance.metric, str(_k(performance))),
            figures.demos(performance.demos),
            figures.tokens_read(performance.cost),
            f"{performance.facts[COMPUTED]:,.0f}" if COMPUTED in performance.facts else figures.MISSING,
            with_interval(performance.estimate),
        ]
        for performance in performances
    ]
    note = "demos: how many were shown, on average. tokens: the mean size of a prompt"
    if all(performance.cost.output_tokens is None for performance in performances):
        note += ", with the room for its answer"
    note += ". ~: a high estimate." if any(performance.cost.estimated for performance in performances) else "."
    note += " computed: those that the model reads for a row, where a local model reads a shared start once."
    return Table(["task", "retriever", "metric", "k", "demos", "tokens", "computed", "score"], rows, 3, "Scores", note)


def _match_table(matches: Sequence[dict[str, Any]]) -> Table:
    def said(k: int | None, score: float, tokens: float) -> str:
        return "none of these k" if k is None else f"k={k} ({points(score)}, {tokens:,.0f} tokens)"

    rows = [
        [
            *(each["task"], each["retriever"], each["baseline"]),
            said(each["baseline_k"], each["baseline_score"], each["baseline_tokens"]),
            said(each["k"], each["score"], each["tokens"]),
        ]
        for each in matches
    ]
    headers = ["task", "retriever", "baseline", "its best", "matched at"]
    return Table(headers, rows, 3, "The smallest k that matches the baseline's best")


def _remarks(matches: Sequence[dict[str, Any]]) -> Iterator[str]:
    if matches:
        yield (
            "The k that matches the baseline's best is read from the scores afterwards, and is not tested. Both "
            "sides are picked from several noisy scores, so other rows may give another k."
        )
    yield "Nothing follows for a k that was not tried."


def _panels(task: str, curves: Sequence[Sequence[Performance]]) -> Iterator[Panel]:
    metric, ks = curves[0][0].metric, [_k(performance) for performance in curves[0]]
    by_k = {curve[0].name: [Mark(_k(performance), performance.estimate) for performance in curve] for curve in curves}
    by_tokens = {curve[0].name: [Mark(each.cost.input_tokens, each.estimate) for each in curve] for curve in curves}
    yield Panel(task, metric, by_k, "k", ks)
    yield Panel(task, metric, by_tokens, "prompt tokens")

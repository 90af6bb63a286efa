"""Annotators by budgets by retrievers, with the time that each takes to choose."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from kshot.analysis.contrasts import Question, by_retriever, contrasted, mean_tables, which_retriever
from kshot.analysis.study import Call, Findings, Study
from kshot.errors import KshotError
from kshot.evaluation.api import numbered, under_budget
from kshot.evaluation.runner import Runner, Variant
from kshot.evaluation.trials import plan
from kshot.lists import each_once, grouped
from kshot.models.base import Model
from kshot.reporting.blocks import Mark, Panel, Table
from kshot.reporting.figures import with_interval
from kshot.results.comparison import Performance, against_first, ranked
from kshot.selection.registry import resolve_annotator

_UNNAMED = "default"
_STAGES = ("annotation", "selection")


class BudgetStudy(Study):
    title = "Annotators and budgets"
    method = "Each annotator chooses afresh for each budget, and every retriever searches only the rows that it chose."

    def __init__(self, call: Call) -> None:
        if not call.each("budget"):
            raise KshotError(
                "This analysis needs the numbers of rows to label. Give some, as in --budget 18 --budget 100."
            )
        budgets = [call.settings(budget=each, annotator=None).annotation.budget or 0 for each in call.each("budget")]
        each_once("budget", budgets)
        specs = call.each("annotator")
        names = [each.name for each in numbered([resolve_annotator(spec) for spec in specs], specs)]
        each_once("annotator", names or [_UNNAMED])
        whole = {"budget": None, "annotator": None, "draws": None}
        self.grid, self.models = call.grid(**whole), [call.settings(**whole).model]
        self._grids = {
            (name, budget): under_budget(self.grid, call.settings(budget=budget, annotator=spec))
            for name, spec in (zip(names, specs, strict=True) if specs else [(_UNNAMED, None)])
            for budget in sorted(budgets)
        }

    def cells(self, runner: Runner, model: Model) -> Iterator[Variant]:
        for (annotator, budget), grid in self._grids.items():
            trials = runner.plan(grid, model)
            if not model.meter.dry:
                # Whoever comes first pays for loading and embedding, so the time is that of choosing once more.
                for trial, again in zip(trials, plan(grid, model), strict=True):
                    trial.annotation.seconds, trial.selection.seconds = (
                        again.annotation.seconds,
                        again.selection.seconds,
                    )
            yield Variant(trials, f"{annotator}@{budget}", {"annotator": annotator, "budget": budget})

    @staticmethod
    def findings(performances: Sequence[Performance]) -> Findings:
        sweeps = by_retriever(performances)
        shown = [performance for sweep in sweeps for performance in sweep]
        with_demos = [performance for performance in ranked(shown) if performance.demos]
        curves = grouped(
            with_demos, lambda performance: (performance.task, performance.retriever, _annotator(performance))
        ).values()
        annotators = against_first(with_demos, lambda performance: (performance.retriever, _budget(performance)))
        ends = [(curve[-1], curve[0]) for curve in curves if curve[1:]]
        found = contrasted(
            "annotator@budget",
            Question("Annotators", "Annotators against the first", annotators),
            which_retriever(performances),
            Question("A larger budget", "The largest budget against the smallest", ends),
        )
        return Findings(
            tables=[*mean_tables(shown), _scores(shown), *found.tables],
            conclusions=found.verdicts,
            panels=[_panel(sweep) for sweep in sweeps],
            caption="Scores against the number of labelled rows, with 95% intervals.",
            comparisons=found.comparisons,
            means=found.means,
            details={"costs": [_cost(performance) for performance in shown]},
        )


def _annotator(performance: Performance) -> str:
    return str(performance.facts["annotator"])


def _budget(performance: Performance) -> int:
    return int(performance.facts["budget"])


def _cost(performance: Performance) -> dict[str, Any]:
    costs = [
        record.result.cost.model_dump(
            include={f"{stage}_{what}" for stage in _STAGES for what in ("seconds", "tokens")}
        )
        for record in performance.records
    ]
    means = {key: fmean(cost[key] for cost in costs) for key in costs[0]}
    return {
        "task": performance.task,
        "retriever": performance.retriever,
        "cell": performance.cell,
        **performance.facts,
        **means,
    }


def _scores(performances: Sequence[Performance]) -> Table:
    def row(performance: Performance) -> list[str]:
        cost, annotation = _cost(performance), performance.result.method.annotation
        assert annotation is not None
        annotator = {"named": _annotator(performance), "own": "its own", "default": annotation.annotator}[
            annotation.origin
        ]
        return [
            *(performance.task, performance.name, annotator, performance.metric, f"{_budget(performance):,}"),
            with_interval(performance.estimate),
            *(f"{cost[stage + '_seconds']:.3f}" for stage in _STAGES),
            f"{cost['annotation_tokens'] + cost['selection_tokens']:,.0f}",
        ]

    headers = ["task", "retriever", "annotator", "metric", "budget", "score", "annotating", "retrieving", "tokens"]
    note = (
        "annotating, retrieving: seconds for all rows, timed on a second pass with the embeddings and the model's "
        "answers in the cache, so that no method pays for coming first. tokens: what the two asked of the model."
    )
    return Table(headers, [*map(row, performances)], 4, "Scores and the cost of choosing", note)


def _panel(sweep: Sequence[Performance]) -> Panel:
    curves = grouped(sweep, _annotator)
    series = {
        name: [Mark(_budget(performance), performance.estimate) for performance in curve]
        for name, curve in curves.items()
    }
    budgets = sorted({_budget(performance) for performance in sweep})
    return Panel(f"{sweep[0].task}, {sweep[0].name}", sweep[0].metric, series, "labelled rows", budgets)

"""The same selections on several language models."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kshot.analysis import agreement
from kshot.analysis.contrasts import contrasted, mean_tables, which_retriever
from kshot.analysis.study import Call, Findings, Study, two_or_more
from kshot.errors import KshotError
from kshot.evaluation.runner import Runner, Variant
from kshot.evaluation.trials import Trial, rebuilt
from kshot.models.base import Model
from kshot.results import facts
from kshot.results.comparison import Performance


class Transfer(Study):
    title = "The same selections on several models"
    method = "Each retriever selects once, with the first model if it asks one. Every model is shown those selections."

    def __init__(self, call: Call) -> None:
        given = [call.settings(model=model) for model in call.each("model")]
        self.models = [each.model for each in given]
        two_or_more("model", [each.model for each in self.models], "Repeat --model.")
        if self.models[0].revision:
            raise KshotError("A --revision belongs to one model. Leave it out, or give a folder that holds it.")
        self.grid = call.grid(model=self.models[0].model)
        self._origins = {
            (each.model.model, task.name): facts.origin(spec, each)
            for each in given
            for task, spec in zip(self.grid.tasks, call.tasks, strict=True)
        }
        self._selected: list[Trial] = []

    def cells(self, runner: Runner, model: Model) -> Iterator[Variant]:
        name = model.identity.name
        if self._selected:
            moved = (replace(trial, origin=self._origins[name, trial.task.name]) for trial in self._selected)
            trials = [rebuilt(trial, model, self.grid.settings) for trial in moved]
        else:
            trials = self._selected = runner.plan(self.grid, model)
        yield Variant(trials, name, {"model": name})

    @staticmethod
    def findings(performances: Sequence[Performance]) -> Findings:
        found, correlations = contrasted("model", which_retriever(performances)), agreement.correlations(performances)
        return Findings(
            tables=[
                *mean_tables(performances),
                *agreement.score_tables(performances),
                *found.tables,
                agreement.correlation_table("model", correlations),
            ],
            conclusions=[*found.verdicts, *agreement.remarks("model", correlations), *_asked(performances)],
            panels=list(agreement.score_panels(performances)),
            caption="Scores of the same selections under each model, with 95% intervals.",
            comparisons=found.comparisons,
            means=found.means,
            details={**correlations, "selected_with": performances[0].cell},
        )


def _asked(performances: Sequence[Performance]) -> Iterator[str]:
    asking = [each for each in performances if each.result.cost.selection_tokens or each.result.cost.annotation_tokens]
    first = performances[0].cell
    if names := ", ".join(dict.fromkeys(each.retriever for each in asking)):
        yield f"For {names}, {first} was asked in order to choose. A run of another model would choose anew."

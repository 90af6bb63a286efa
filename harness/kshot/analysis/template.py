"""The same selections in other words: each of a task's templates, or several system prompts or instructions."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from kshot.analysis import agreement
from kshot.analysis.contrasts import Question, contrasted, mean_tables, which_retriever
from kshot.analysis.study import Call, Findings, Study, two_or_more
from kshot.data.files import Files
from kshot.data.registry import find_definition
from kshot.data.task import Task
from kshot.errors import KshotError
from kshot.evaluation.runner import Runner, Variant
from kshot.evaluation.trials import Grid, rebuilt
from kshot.lists import grouped
from kshot.loading.tasks import load_tasks
from kshot.models.base import Model
from kshot.reporting.blocks import Table
from kshot.results.comparison import Performance, against_first
from kshot.settings import PromptSettings

TEXTS = ("system", "instruction")
_WHERE_ROWS_LIE = {"file", "folder", "train", "test", "id", "config", "revision", "data_dir", "url", "sha256", "reader"}


class Wording(NamedTuple):
    """One cell of one task."""

    task: Task
    settings: PromptSettings
    label: str
    texts: dict[str, str]  # of those among TEXTS that are swept


class Templates(Study):
    title = "The same selections in several templates"
    method = (
        "Each retriever selects in a task's first template, once for each system prompt or instruction. "
        "The same pool rows are then shown in the other templates."
    )

    def __init__(self, call: Call) -> None:
        self._texts = {name: _texts(name, call.each(name)) for name in TEXTS if len(call.each(name)) > 1}
        if (named := call.each("template")) and (len(named) > 1 or not self._texts):
            two_or_more("template", named, "Repeat --template, or leave it out to take all.")
        names = [named or [None] if self._texts else _templates(spec, named) for spec in call.tasks]
        firsts = {name: next(iter(call.each(name)), None) for name in ("template", *TEXTS)}
        self._grids: list[tuple[Grid, dict[str, list[Wording]]]] = []
        for chosen in product(*self._texts.values()):
            texts = dict(zip(self._texts, chosen, strict=True))
            worded = _worded(call, firsts | texts)
            grid = worded.grid()
            wordings = {
                task.name: list(self._wordings_of(task, replace(worded, tasks=[spec]), own, texts))
                for task, spec, own in zip(grid.tasks, worded.tasks, names, strict=True)
            }
            self._grids.append((grid, wordings))
        self.grid, self.models = self._grids[0][0], [worded.settings().model]

    def _wordings_of(
        self, first: Task, call: Call, templates: Sequence[str | None], texts: dict[str, str]
    ) -> Iterator[Wording]:
        words = [f"{name}-{self._texts[name].index(text) + 1}" for name, text in texts.items()]
        for at, template in enumerate(templates):
            task, settings = first, call.settings(template=template)
            if at:
                (task,) = load_tasks(call.tasks, settings.data, trusted=settings.model.trust_remote_code)
                _check_pairing(first, task, settings.prompt.allow_overlap)
            yield Wording(task, settings.prompt, " ".join([task.template_name] * (len(templates) > 1) + words), texts)

    def cells(self, runner: Runner, model: Model) -> Iterator[Variant]:
        for grid, wordings in self._grids:
            planned = runner.plan(replace(grid, opened=self.grid.opened), model)
            # By task first: a name may be one task's first template and another's second.
            for name, trials in grouped(planned, lambda trial: trial.task.name).items():
                for at, (task, settings, label, texts) in enumerate(wordings[name]):
                    shown = [rebuilt(trial, model, settings, task=task) for trial in trials] if at else trials
                    yield Variant(shown, label, {"template": task.template_name, **texts})

    @staticmethod
    def findings(performances: Sequence[Performance]) -> Findings:
        pairs = against_first(performances, lambda each: each.retriever)
        templates = Question("Templates", "Templates against the first", pairs)
        found = contrasted("template", templates, which_retriever(performances))
        correlations = agreement.correlations(performances)
        swept = {name: dict.fromkeys(p.facts[name] for p in performances if name in p.facts) for name in TEXTS}
        texts = [[f"{name}-{at}", text or "(none)"] for name, each in swept.items() for at, text in enumerate(each, 1)]
        return Findings(
            tables=[
                Table(["name", "text"], texts, 2, "What the templates differ in"),
                *mean_tables(performances),
                *agreement.score_tables(performances),
                *found.tables,
                agreement.correlation_table("template", correlations),
            ],
            conclusions=[*found.verdicts, *agreement.remarks("template", correlations)],
            panels=list(agreement.score_panels(performances)),
            caption="Scores of the same selections in each template, with 95% intervals.",
            comparisons=found.comparisons,
            means=found.means,
            details=correlations,
        )


def _texts(name: str, given: Sequence[Any]) -> list[str]:
    texts = [text or "" for text in given]
    two_or_more(f"{name} text", texts, "")
    return texts


def _worded(call: Call, texts: Mapping[str, str | None]) -> Call:
    """A system prompt is a setting, and an instruction is part of the task."""
    options, tasks = {**call.options, **texts}, call.tasks
    if (instruction := options.pop("instruction", None)) is not None:
        if not all(isinstance(spec, Files) for spec in tasks):
            raise KshotError("--instruction is for your own files. For a named task, repeat --system or --template.")
        tasks = [replace(spec, instruction=instruction) for spec in tasks]
    return replace(call, tasks=tasks, options=options)


def _templates(spec: Any, named: Sequence[str]) -> Sequence[str | None]:
    if isinstance(spec, Files):
        raise KshotError(
            "Your own files have only one template, so there is nothing to compare. "
            "Repeat --instruction or --system, or give -t a task's YAML file with two or more `templates`."
        )
    definition = find_definition(os.fspath(spec))
    if len(definition.templates) < 2:
        raise KshotError(
            f"The task {definition.name} has only one template, so there is nothing to compare. Repeat --system, take "
            "a task with several (see `kshot list tasks --json`), or copy its YAML file and add to its `templates`."
        )
    return named or list(definition.templates)


def _check_pairing(first: Task, other: Task, allow_overlap: bool) -> None:
    both = f"The templates {first.template_name} and {other.template_name} of {first.name}"
    if _rows_of(first) != _rows_of(other):
        raise KshotError(
            f"{both} do not have the same rows and answers in the {first.source} data, so they can neither share "
            "selections nor be paired. Give --data on which they do, or compare them with `kshot run --template`."
        )
    if not allow_overlap and any(twins - first.twins.get(id_, frozenset()) for id_, twins in other.twins.items()):
        raise KshotError(
            f"{both} show different parts of a row, and in the second some rows could be their own demonstrations. "
            f"Give --template {other.template_name} first, or add --allow-overlap."
        )


def _rows_of(task: Task) -> tuple[object, ...]:
    """All that says which rows a task has, apart from the words in which its template shows them."""

    def answer(choices: Sequence[str], references: Sequence[str]) -> object:
        if task.definition.kind == "classification":
            return choices.index(references[0])
        return None if choices else references  # a template may show options by their letters

    return (
        task.source,
        task.definition.sources_of(task.template)[task.source].model_dump(include=_WHERE_ROWS_LIE),
        [(demo.id, answer(demo.choices, [demo.target])) for demo in task.pool],
        [(row.place, answer(row.query.choices, row.references)) for row in task.rows],
    )

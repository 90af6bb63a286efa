"""Plans a grid: a trial for each task, method and seed, with every row's demonstrations and prompt."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from kshot.data.metric import Outcome, Paid
from kshot.data.task import Task
from kshot.errors import KshotError
from kshot.evaluation.ceilings import Oracle
from kshot.evaluation.chooser import Chooser
from kshot.evaluation.controls import Controls
from kshot.io.progress import progress
from kshot.models.base import Answer, Model, Request
from kshot.models.cache import Spent
from kshot.models.meter import Charge, Usage
from kshot.models.server.chat_apis import prefer_chat
from kshot.models.server.fields import cap_of
from kshot.pipeline import Pipeline
from kshot.plugin import Demo, Retriever
from kshot.plugin.protocols import Ridge
from kshot.predictor import Guess
from kshot.prompting.builder import Built, PromptBuilder
from kshot.prompting.reader import Reader, rule_for
from kshot.results import facts
from kshot.results.records import Conditions, MethodFacts, Origin, ProtocolFacts, TaskFacts, pipeline_of
from kshot.selection.annotation import Stage
from kshot.selection.method import Method
from kshot.selection.resources import OpenEncoders, Resources
from kshot.settings import PromptSettings


@dataclass(frozen=True)
class Grid:
    """Every task is run with every method under every seed. Under a budget, `stages` has each method's, by name."""

    tasks: Sequence[Task]
    methods: Sequence[Method[Retriever] | Oracle]
    seeds: Sequence[int]
    settings: PromptSettings
    opened: OpenEncoders
    stages: Mapping[str, Stage] = field(default_factory=dict)
    origins: Mapping[str, Origin] = field(default_factory=dict)  # by the task's name
    ridge: Ridge = "chosen"


@dataclass(frozen=True)
class Trial:
    """One cell of the grid, ready for the model. `ranked` and `built` follow the task's rows."""

    task: Task
    task_facts: TaskFacts
    protocol: ProtocolFacts
    method: MethodFacts
    seed: int
    ranked: list[list[Demo]]
    built: list[Built]
    selection: Spent
    annotation: Spent
    origin: Origin | None
    controls: Controls
    reader: Reader
    may_reason: bool  # unless the user has set the cap on a reply
    selected_under: Conditions | None = None

    @property
    def pipeline(self) -> Pipeline:
        return pipeline_of(self.protocol, self.method, self.seed)

    def part(self, start: int, stop: int) -> "Trial":
        """The trial on some of its rows."""
        task = replace(self.task, rows=self.task.rows[start:stop])
        ranked, built = self.ranked[start:stop], self.built[start:stop]
        about = self.task_facts.model_copy(update=facts.row_facts(task))  # a large pool is slow to hash
        return replace(self, task=task, task_facts=about, ranked=ranked, built=built)

    def guesses(self) -> list[dict[str, Guess]]:
        """For each row, what each control answers."""
        rows = zip(self.task.rows, self.ranked, self.built, strict=True)
        return [
            self.controls.guesses(row.query, self.method, ranked[: len(built.demos)]) for row, ranked, built in rows
        ]

    def outcomes(self, answers: Iterable[str]) -> list[Outcome]:
        """Of answers to its rows, or to the first of them."""
        rows = zip(self.task.rows, answers, strict=False)
        return [Outcome(answer, row.references, row.query.text) for row, answer in rows]

    def usage(self, answers: Mapping[Request, Answer], model: Model) -> Usage:
        """Of the selection and every row. A request that has no answer yet counts with the most that it may use."""
        rows = (model.usage(request, answers.get(request)) for request in requests([self]))
        return Usage.total([self.selection.usage, *rows])

    def grading(self, controls: bool = True) -> list[Charge]:
        """For each row, the most that served judges take: for the model's answer and, with `controls`, for theirs."""
        charges = [Charge()] * len(self.built)
        for metric in self.task.metrics:
            if not isinstance(metric, Paid) or (fee := metric.fee) is None:
                continue
            guesses = self.guesses() if controls and metric is self.task.metrics[0] else [{}] * len(charges)
            for position, gold in enumerate(self.outcomes(row.references[0] for row in self.task.rows)):
                answers = 1 + len({guess.label for guess in guesses[position].values()})
                charges[position] = charges[position].plus(Charge(answers, cost=answers * fee(gold)))
        return charges


def plan(grid: Grid, model: Model) -> list[Trial]:
    """In a dry run, methods that ask the model get only answers that are cached."""
    builders = [_builder(task, model, grid.settings) for task in grid.tasks]
    trials = []
    for task, builder in zip(grid.tasks, builders, strict=True):
        chooser, about = Chooser(task, builder, grid.opened, model, grid.ridge), facts.task_facts(task)
        origin, controls = grid.origins.get(task.name), dict[int, Controls]()
        for method in grid.methods:
            stage = grid.stages.get(method.name)
            protocol = facts.protocol_facts(task, model, builder, grid.settings, stage.budget if stage else None)
            for seed, draw in product(grid.seeds, stage.draws if stage else [None]):
                pool = chooser.pool(stage, seed, draw)
                ranked, used, spent = chooser.select(method, pool, seed)
                if id(pool.task) not in controls:
                    controls[id(pool.task)] = Controls(
                        pool.task, chooser.context(0, Resources(grid.opened)), protocol.allow_overlap
                    )
                trial = Trial(
                    task=pool.task,
                    task_facts=about,
                    protocol=protocol,
                    method=used,
                    seed=seed,
                    ranked=ranked,
                    built=_build(builder, task, ranked, seed),
                    selection=spent,
                    annotation=pool.spent,
                    origin=origin,
                    controls=controls[id(pool.task)],
                    reader=builder.reader,
                    may_reason=_may_reason(task, grid.settings, model),
                )
                trials.append(trial)
    return trials


def rebuilt(
    trial: Trial, model: Model, settings: PromptSettings, shuffle: int | None = None, task: Task | None = None
) -> Trial:
    """A planned trial's selection in other prompts.

    `shuffle` takes the place of the trial's seed in a random order. `task` has the same rows in another template.
    """
    under = Conditions(task=trial.task_facts, protocol=trial.protocol)
    trial = _moved(trial, task) if task else trial
    task = trial.task
    builder = _builder(task, model, settings)
    protocol = facts.protocol_facts(task, model, builder, settings, trial.protocol.budget)
    built = _build(builder, task, trial.ranked, trial.seed if shuffle is None else shuffle)
    asked_the_model = trial.selection.tokens or trial.annotation.tokens
    carried = trial.task_facts != under.task or (asked_the_model and protocol != under.protocol)
    return replace(
        trial,
        protocol=protocol,
        built=built,
        reader=builder.reader,
        may_reason=_may_reason(task, settings, model),
        selected_under=under if carried else None,
    )


def requests(trials: Sequence[Trial]) -> Iterator[Request]:
    return (request for trial in trials for built in trial.built for request in built.requests)


def spent_on_choosing(trials: Sequence[Trial]) -> Spent:
    """The requests of all selections and annotations. One that several trials share counts once."""
    stages = {spent for trial in trials for spent in (trial.selection, trial.annotation)}
    return Spent(computed=sum(stage.computed for stage in stages), cached=sum(stage.cached for stage in stages))


def _may_reason(task: Task, settings: PromptSettings, model: Model) -> bool:
    return not (settings.max_new_tokens or task.capped_by_user or cap_of(model.request))


def _builder(task: Task, model: Model, settings: PromptSettings) -> PromptBuilder:
    if task.template.conversation == "turns" or task.definition.tools or "tools" in model.request:
        prefer_chat(model.settings)
    settings = replace(settings, reading=rule_for(settings.reading, task.pool))
    return PromptBuilder(task.definition, task.template, model.tokenizer, settings)


def _moved(trial: Trial, task: Task) -> Trial:
    """The trial with each of its rows as `task` has it. One ceiling demonstrates the evaluation rows themselves."""
    by_id = {demo.id: demo for demo in (*task.pool, *(row.answered() for row in task.rows))}
    return replace(
        trial,
        task=replace(task, pool=[by_id[demo.id] for demo in trial.task.pool]),
        task_facts=facts.task_facts(task),
        ranked=[[by_id[demo.id] for demo in demos] for demos in trial.ranked],
    )


def _build(builder: PromptBuilder, task: Task, ranked: Sequence[Sequence[Demo]], seed: int) -> list[Built]:
    built = []
    with progress(f"Building prompts for {task.name}", len(task.rows)) as advance:
        for row, demos in zip(task.rows, ranked, strict=True):
            try:
                built.append(builder.build(row.query, demos, seed))
            except KshotError as error:
                raise KshotError(f"{row.place}: {error}") from error
            advance(1)
    return built

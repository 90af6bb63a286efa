"""The one evaluator. `plan` selects and builds every prompt, the model answers, and `judge` meets the gold answers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from operator import ne

from kshot.data.metric import Outcome, Paid
from kshot.data.task import Row, Task
from kshot.errors import KshotError
from kshot.evaluation.controls import Controls
from kshot.io.progress import progress
from kshot.models.base import Answer, Dialect, Model, Reply, Request, Scoring, receipt_of
from kshot.models.cache import Spent
from kshot.models.embedders import SERVED
from kshot.models.meter import Charge, Usage
from kshot.models.server.fields import cap_of
from kshot.models.server.tokenizer import estimate
from kshot.plugin import Demo, Retriever
from kshot.prompting.asking import Asker, Question
from kshot.prompting.builder import Built, PromptBuilder
from kshot.prompting.prediction import Prediction, predict, vote
from kshot.prompting.reader import FAULTS, Reader, rule_for
from kshot.results import facts, row_scores
from kshot.results.controls import VOTE, outcomes_of_controls
from kshot.results.records import (
    FORMAT,
    Conditions,
    Cost,
    Counts,
    MethodFacts,
    Origin,
    ProtocolFacts,
    Record,
    Result,
    Sample,
    TaskFacts,
    Text,
    prompt_hash,
)
from kshot.selection.annotation import Stage
from kshot.selection.ceilings import Oracle
from kshot.selection.chooser import Chooser
from kshot.selection.method import Method
from kshot.selection.resources import OpenEncoders
from kshot.settings import PromptSettings
from kshot.stats import statistics
from kshot.stats.comparison import outcomes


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
    cross_fit: bool = True


@dataclass(frozen=True)
class Trial:
    """One cell of the grid, ready for the model. The two lists follow the task's rows."""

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


def plan(grid: Grid, model: Model) -> list[Trial]:
    """In a dry run, methods that ask the model get only answers that are cached."""
    builders = [_builder(task, model, grid.settings) for task in grid.tasks]
    trials = []
    for task, builder in zip(grid.tasks, builders, strict=True):
        chooser, about = Chooser(task, builder, grid.opened, model), facts.task_facts(task)
        may_reason = not (grid.settings.max_new_tokens or task.capped_by_user or cap_of(model.request))
        origin, controls = grid.origins.get(task.name), dict[int, Controls]()
        for method in grid.methods:
            stage = grid.stages.get(method.name)
            protocol = facts.protocol_facts(task, model, builder, grid.settings, stage.budget if stage else None)
            for seed, draw in product(grid.seeds, stage.draws if stage else [None]):
                pool = chooser.pool(stage, seed, draw)
                ranked, used, spent = chooser.select(method, pool, seed, grid.cross_fit)
                built = _build(builder, task, ranked, seed)
                shared = controls.setdefault(id(pool.task), Controls(pool.task, grid.opened, protocol.allow_overlap))
                chosen = protocol, used, seed, ranked, built, spent, pool.spent
                trials.append(Trial(pool.task, about, *chosen, origin, shared, builder.reader, may_reason))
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
        trial, protocol=protocol, built=built, reader=builder.reader, selected_under=under if carried else None
    )


def requests(trials: Sequence[Trial]) -> Iterator[Request]:
    return (request for trial in trials for built in trial.built for request in built.requests)


def asker(trials: Sequence[Trial], model: Model, spent: Spent | None = None) -> Asker:
    """What answers the trials' `requests`."""
    questions = {
        request: Question(trial.reader, row.query.choices, built.room(trial.protocol.max_tokens) * trial.may_reason)
        for trial in trials
        for row, built in zip(trial.task.rows, trial.built, strict=True)
        for request in built.requests
    }
    return Asker(model, questions, spent)


def spent_on_choosing(trials: Sequence[Trial]) -> Spent:
    """The requests of all selections and annotations. One that several trials share counts once."""
    stages = {spent for trial in trials for spent in (trial.selection, trial.annotation)}
    return Spent(computed=sum(each.computed for each in stages), cached=sum(each.cached for each in stages))


def judge(trial: Trial, answers: Mapping[Request, Answer], model: Model) -> Record:
    task, scoring = trial.task, trial.protocol.scoring
    by_row = [[answers[request] for request in built.requests] for built in trial.built]
    predictions = [
        predict(scoring, row.query.choices, own, trial.reader) for row, own in zip(task.rows, by_row, strict=True)
    ]
    replies = [_reply(own[0], prediction) for own, prediction in zip(by_row, predictions, strict=True)]
    texts = [_text(*parts, scoring, model) for parts in zip(task.rows, trial.built, replies, strict=True)]
    samples = [_sample(trial, at, *parts) for at, parts in enumerate(zip(texts, predictions, strict=True))]
    predicted, controls = outcomes(samples, texts), outcomes_of_controls(samples, texts)
    control_scores = {name: statistics.score(task.metrics[0], each) for name, each in controls.items()}
    named = (receipt_of(own[0]).model for own in by_row)
    result = Result(
        format=FORMAT,
        task=trial.task_facts,
        protocol=trial.protocol.model_copy(update={"answered_by": next(filter(None, named), None)}),
        method=trial.method,
        seed=trial.seed,
        metrics={metric.name: statistics.score(metric, predicted) for metric in task.metrics},
        vote=control_scores.pop(VOTE, None),
        controls=control_scores,
        metric_facts=row_scores.metric_facts(task.metrics),
        counts=_counts(trial, predictions, [own[0] for own in by_row], model),
        cost=_cost(trial, answers, model),
        environment=facts.environment(model),
        selected_under=trial.selected_under,
        dialect=_dialect(own[0] for own in by_row),
        reasoned=any(isinstance(own[0], Reply) and own[0].room > 0 for own in by_row),
    )
    return Record(result, row_scores.with_scores(samples, task.metrics, predicted), texts, trial.origin)


def usage(trial: Trial, answers: Mapping[Request, Answer], model: Model) -> Usage:
    """Of the selection and every row. A request that has no answer yet counts with the most that it may use."""
    rows = (model.usage(request, answers.get(request)) for request in requests([trial]))
    return Usage.total([trial.selection.usage, *rows])


def encoding(trial: Trial, model: Model) -> Charge | None:
    """What a served encoder takes for the trial's queries, by estimate."""
    if not (served := sum(name.startswith(SERVED) for name in trial.method.encoders)):
        return None
    usage = Usage(served * sum(estimate(row.query.text) for row in trial.task.rows), estimated=True)
    return Charge.of(usage, model.meter.encoder_prices, len(trial.task.rows))


def grading(trial: Trial) -> list[Charge]:
    """For each row, the most that served judges take: for the model's answer, and for the controls'."""
    judges = [metric for metric in trial.task.metrics if isinstance(metric, Paid) and metric.fee]
    charges = [Charge()] * len(trial.built)
    for position, (row, ranked, built) in enumerate(
        zip(trial.task.rows, trial.ranked, trial.built, strict=True) if judges else ()
    ):
        controls = set(trial.controls.of(row, trial.method, ranked, built.demos).values())
        voted = trial.task.definition.kind == "classification" and bool(built.demos)
        for metric in judges:
            answers = 1 + (len(controls) + voted if metric is trial.task.metrics[0] else 0)
            answers = min(answers, len(row.query.choices) or answers)
            fee = metric.fee(Outcome(row.references[0], row.references, row.query.text)) if metric.fee else 0
            charges[position] = charges[position].plus(Charge(answers, cost=answers * fee))
    return charges


def _builder(task: Task, model: Model, settings: PromptSettings) -> PromptBuilder:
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


def _dialect(answers: Iterable[Answer]) -> Dialect | None:
    """A server's wishes are learnt one by one, so the dialect with the most of them is the latest."""
    dialects = {dialect for answer in answers if (dialect := receipt_of(answer).dialect)}
    return max(sorted(dialects), key=lambda dialect: sum(map(ne, dialect, Dialect(schema=True))), default=None)


def _reply(answer: Answer, prediction: Prediction) -> str | None:
    return str(answer) if isinstance(answer, str) and answer.strip() != prediction.output else None


def _text(row: Row, built: Built, reply: str | None, scoring: str, model: Model) -> Text:
    asked = built.recorded(scoring)
    return Text(
        id=row.query.id,
        place=row.place,
        input=row.query.text,
        references=list(row.references),
        labels=list(row.query.choices),
        demo_targets=[demo.target for demo in built.demos],
        prompts=[model.tokenizer.render(request.prompt) for request in asked],
        continuations=[choice for request in asked if isinstance(request, Scoring) for choice in request.choices],
        demo_inputs=[demo.text for demo in built.demos],
        reply=reply,
    )


def _sample(trial: Trial, at: int, text: Text, prediction: Prediction) -> Sample:
    task, ranked, built = trial.task, trial.ranked[at], trial.built[at]
    shown = ranked[: len(built.demos)]
    return Sample(
        id=text.id,
        demos=[demo.id for demo in built.demos],
        prompt_hash=prompt_hash(text.prompts),
        tokens=built.tokens,
        choice=prediction.choice,
        output=prediction.output,
        logprobs=[score.logprob for score in prediction.scores],
        choice_tokens=[score.tokens for score in prediction.scores],
        vote=vote(text.labels, shown) if task.definition.kind == "classification" else None,
        unit=task.units[text.id],
        controls=trial.controls.of(task.rows[at], trial.method, ranked, built.demos),
        fault=prediction.fault,
    )


def _cost(trial: Trial, answers: Mapping[Request, Answer], model: Model) -> Cost:
    return Cost(
        tokens=sum(built.tokens for built in trial.built),
        selection_seconds=trial.selection.seconds,
        selection_tokens=trial.selection.tokens,
        annotation_seconds=trial.annotation.seconds,
        annotation_tokens=trial.annotation.tokens,
        usage=usage(trial, answers, model) if model.is_metered else None,
        prices=model.prices,
        encoding=encoding(trial, model),
    )


def _counts(trial: Trial, predictions: Sequence[Prediction], answers: Sequence[Answer], model: Model) -> Counts:
    """`answers` are those to each row's first request."""
    return Counts(
        mean_demos=sum(len(built.demos) for built in trial.built) / len(trial.built),
        demos_dropped=sum(len(built.demos) < len(each) for built, each in zip(trial.built, trial.ranked, strict=True)),
        inputs_cut=sum(built.inputs_cut > 0 for built in trial.built),
        also_in_pool=len(trial.task.twins),
        tied=sum(each.tied for each in predictions),
        no_label_named=sum(each.choice is None for each in predictions) if trial.task.rows[0].query.choices else 0,
        **{fault: sum(each.fault == fault for each in predictions) for fault in FAULTS},
        prompts_shortened=sum(map(model.was_shortened, (built.requests[0] for built in trial.built), answers)),
        one_label=facts.one_label(trial.task, (built.demos for built in trial.built)),
    )

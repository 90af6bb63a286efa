"""The one evaluator: it has a trial's requests answered, reads the answers, and makes the record."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import ne

from kshot.data.task import Row
from kshot.evaluation.trials import Trial
from kshot.models.base import Answer, Dialect, Model, Reply, Request, Scoring, receipt_of
from kshot.models.cache import Spent
from kshot.models.embedders import SERVED
from kshot.models.meter import Charge, Usage
from kshot.models.server.tokenizer import estimate
from kshot.plugin import Demo
from kshot.predictor import COPY, VOTE, Guess
from kshot.prompting.asking import Asker, Expected
from kshot.prompting.builder import Built
from kshot.prompting.prediction import Prediction, predict
from kshot.prompting.reader import FAULTS
from kshot.results import facts, row_scores
from kshot.results.comparison import outcomes
from kshot.results.records import Cost, Counts, Record, Result, Sample, Text, prompt_hash
from kshot.results.row_scores import control_outcomes
from kshot.stats.scores import score


def asker(trials: Sequence[Trial], model: Model, spent: Spent | None = None) -> Asker:
    """What answers the trials' requests."""
    expectations = {
        request: Expected(trial.reader, row.query.choices, built.room(trial.protocol.max_tokens) * trial.may_reason)
        for trial in trials
        for row, built in zip(trial.task.rows, trial.built, strict=True)
        for request in built.requests
    }
    return Asker(model, expectations, spent)


def predictions_of(trial: Trial, answers: Mapping[Request, Answer]) -> list[Prediction]:
    return [
        predict(trial.protocol.scoring, row.query, [answers[request] for request in built.requests], trial.reader)
        for row, built in zip(trial.task.rows, trial.built, strict=True)
    ]


def record_of(trial: Trial, answers: Mapping[Request, Answer], model: Model) -> Record:
    task, predictions = trial.task, predictions_of(trial, answers)
    replies = [answers[built.requests[0]] for built in trial.built]
    rows = list(zip(task.rows, trial.built, predictions, strict=True))
    texts = [_text(trial, model, *row, reply) for row, reply in zip(rows, replies, strict=True)]
    samples = [
        _sample(trial, *row, text, guesses) for row, text, guesses in zip(rows, texts, trial.guesses(), strict=True)
    ]
    predicted = outcomes(samples, texts)
    controls = control_outcomes(samples, predicted, [text.labels or text.demo_targets for text in texts])
    control_scores = {name: score(task.metrics[0], guessed) for name, guessed in controls.items()}
    answered_by = next(filter(None, (receipt_of(reply).model for reply in replies)), None)
    result = Result(
        task=trial.task_facts,
        protocol=trial.protocol.model_copy(update={"answered_by": answered_by}),
        method=trial.method,
        seed=trial.seed,
        metrics={metric.name: score(metric, predicted) for metric in task.metrics},
        vote=control_scores.pop(VOTE, None),
        controls=control_scores,
        metric_facts=row_scores.metric_facts(task.metrics),
        counts=_counts(trial, predictions, replies, model),
        cost=_cost(trial, answers, model),
        environment=facts.environment(model),
        selected_under=trial.selected_under,
        dialect=_dialect(replies),
        reasoned=any(isinstance(reply, Reply) and reply.room > 0 for reply in replies),
    )
    return Record(result, row_scores.with_scores(samples, task.metrics, predicted), texts, trial.origin)


def encoding(trial: Trial, model: Model) -> Charge:
    """What served encoders take for the trial's queries, by estimate."""
    served = [name for name in trial.method.encoders if name.startswith(SERVED)]
    tokens = sum(estimate(row.query.text) for row in trial.task.rows for _ in served)
    return Charge.of(Usage(tokens), model.meter.encoder_prices)


def _dialect(answers: Iterable[Answer]) -> Dialect | None:
    """A server's wishes are learnt one by one, so the dialect with the most of them is the latest."""
    dialects = {dialect for answer in answers if (dialect := receipt_of(answer).dialect)}
    return max(sorted(dialects), key=lambda dialect: sum(map(ne, dialect, Dialect(schema=True))), default=None)


def _text(trial: Trial, model: Model, row: Row, built: Built, prediction: Prediction, reply: Answer) -> Text:
    asked = built.recorded(trial.protocol.scoring)
    return text_of(
        row,
        built.demos,
        prompts=[model.tokenizer.render(request.prompt) for request in asked],
        continuations=[choice for request in asked if isinstance(request, Scoring) for choice in request.choices],
        reply=str(reply) if isinstance(reply, str) and reply.strip() != prediction.output else None,
    )


def text_of(
    row: Row, demos: Sequence[Demo], prompts: list[str], continuations: list[str], reply: str | None = None
) -> Text:
    return Text(
        id=row.query.id,
        place=row.place,
        input=row.query.text,
        references=list(row.references),
        labels=list(row.query.choices),
        demo_targets=[demo.target for demo in demos],
        prompts=prompts,
        continuations=continuations,
        demo_inputs=[demo.text for demo in demos],
        reply=reply,
    )


def _sample(
    trial: Trial, row: Row, built: Built, prediction: Prediction, text: Text, guesses: Mapping[str, Guess]
) -> Sample:
    if text.labels:
        positions = {control: text.labels.index(guess.label) for control, guess in guesses.items()}
    else:  # of the copied demonstration, which is last or first unless the order is random
        copied = [position for position, target in enumerate(text.demo_targets) if target == guesses[COPY].label]
        positions = {COPY: copied[-1 if trial.protocol.order == "best-last" else 0]} if copied else {}
    return Sample(
        id=text.id,
        demos=[demo.id for demo in built.demos],
        prompt_hash=prompt_hash(text.prompts),
        tokens=built.tokens,
        choice=prediction.choice,
        output=prediction.output,
        logprobs=[choice.logprob for choice in prediction.scores],
        choice_tokens=[choice.tokens for choice in prediction.scores],
        vote=positions.pop(VOTE, None),
        unit=trial.task.units[row.query.id],
        controls=positions,
        confidences={
            control: round(guess.confidence, 4) for control, guess in guesses.items() if trial.controls.classifies
        },
        guessed={control: guess.label for control, guess in guesses.items() if not text.labels and control != COPY},
        fault=prediction.fault,
    )


def _cost(trial: Trial, answers: Mapping[Request, Answer], model: Model) -> Cost:
    encoded = encoding(trial, model)
    return Cost(
        tokens=sum(built.tokens for built in trial.built),
        selection_seconds=trial.selection.seconds,
        selection_tokens=trial.selection.tokens,
        annotation_seconds=trial.annotation.seconds,
        annotation_tokens=trial.annotation.tokens,
        usage=trial.usage(answers, model) if model.is_metered else None,
        prices=model.prices,
        encoder_tokens=encoded.usage.input,
        encoder_cost=encoded.cost,
    )


def _counts(trial: Trial, predictions: Sequence[Prediction], replies: Sequence[Answer], model: Model) -> Counts:
    """`replies` are the answers to each row's first request."""
    shown, faults = [built.demos for built in trial.built], Counter(prediction.fault for prediction in predictions)
    unlabelled = sum(prediction.choice is None for prediction in predictions)
    return Counts(
        mean_demos=sum(map(len, shown)) / len(shown),
        demos_dropped=sum(len(demos) < len(ranked) for demos, ranked in zip(shown, trial.ranked, strict=True)),
        inputs_cut=sum(built.inputs_cut > 0 for built in trial.built),
        also_in_pool=len(trial.task.twins),
        tied=sum(prediction.tied for prediction in predictions),
        no_label_named=unlabelled if trial.task.rows[0].query.choices else 0,
        **{fault: faults[fault] for fault in FAULTS},
        prompts_shortened=sum(map(model.was_shortened, (built.requests[0] for built in trial.built), replies)),
        one_label=facts.one_label(trial.task, shown),
    )

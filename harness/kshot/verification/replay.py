"""The second level: every prompt is built again from its ids, and the model answers a sample of them again."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from random import Random
from typing import cast

from kshot.data.task import Task
from kshot.models.base import Answer, Dialect, Generation, Model, Request
from kshot.prompting.asking import Expected, needs_room, with_room
from kshot.prompting.builder import Built, PromptBuilder
from kshot.prompting.prediction import Prediction, predict
from kshot.results.facts import protocol_facts
from kshot.results.records import Sample, Textless, prompt_hash
from kshot.verification.consistency import by_row, demos_of

# Per token. Other hardware and other batches round differently, and in half precision by far more.
_EXACT, _ROUGH = 1e-3, 0.25
_OUTPUTS_THAT_MAY_DIFFER = 0.5  # the share, in half precision, where rounding turns greedy decoding aside


def replay(record: Textless, task: Task, model: Model, rows: int, random: Random) -> Iterator[str]:
    """For a consistent record. The cache is not used: on the machine of the run it would only repeat the claim."""
    protocol, settings = record.result.protocol, record.result.pipeline.prompt
    builder = PromptBuilder(task.definition, task.template, model.tokenizer, replace(settings, order="best-first"))
    ours = protocol_facts(task, model, builder, settings, protocol.budget)
    # A folder's name depends on where it is seen from, and its revision stands for its files.
    if changed := [
        (name, value)
        for name, value in ours
        if name not in ("model", "answered_by") and value != getattr(protocol, name)
    ]:
        name, value = changed[0]
        yield f"protocol.{name} is {getattr(protocol, name)}, and here it is {value}"
        return

    pool = {demo.id: demo for demo in task.pool}
    built = [
        (row, sample, builder.build(row.query, demos_of(row, sample, pool)))
        for row, sample in zip(task.rows, record.samples, strict=True)
    ]
    yield from by_row({sample.id: _wrong_prompt(sample, each, builder.scoring, model) for _, sample, each in built})

    drawn = [built[at] for at in sorted(random.sample(range(len(built)), min(rows, len(built))))]
    expectations = {
        request: Expected(builder.reader, row.query.choices, prompt.room(builder.budget) * record.result.reasoned)
        for row, _, prompt in drawn
        for request in prompt.requests
    }
    answers = _answers(model, expectations, record.result.dialect)
    if protocol.answered_by and model.answered_by not in (None, protocol.answered_by):
        yield f"it was answered by {protocol.answered_by}, and the server now has {model.answered_by}"
        return
    exact = protocol.dtype == "float32"
    faults = {}
    for row, sample, each in drawn:
        own = [answers[request] for request in each.requests]
        prediction = predict(builder.scoring, row.query, own, builder.reader)
        faults[sample.id] = _wrong_answer(sample, prediction, _EXACT if exact else _ROUGH)
    differing = sum(map(bool, faults.values()))
    if exact or builder.scoring != "generation" or differing > _OUTPUTS_THAT_MAY_DIFFER * len(drawn):
        yield from by_row(faults)


def _answers(model: Model, expectations: Mapping[Request, Expected], dialect: Dialect | None) -> dict[Request, Answer]:
    """Asked as the run asked: with a schema only if it sent one, and with room where a reply needs that."""

    def ask(sent: Mapping[Request, Request]) -> dict[Request, Answer]:
        originals = list(sent)
        return {originals[position]: answer for part in model.answer(list(sent.values())) for position, answer in part}

    def as_sent(request: Request) -> Request:
        unheld = isinstance(request, Generation) and not (dialect and dialect.schema)
        return replace(cast("Generation", request), labels=()) if unheld else request

    answers = ask({request: as_sent(request) for request in expectations})
    cut = [request for request, answer in answers.items() if needs_room(request, answer, expectations[request], model)]
    return answers | (
        ask({request: with_room(as_sent(request), expectations[request].room) for request in cut}) if cut else {}
    )


def _wrong_prompt(sample: Sample, built: Built, scoring: str, model: Model) -> str | None:
    prompts = [model.tokenizer.render(each.prompt) for each in built.recorded(scoring)]
    if (prompt_hash(prompts), built.tokens) != (sample.prompt_hash, sample.tokens):
        return "the prompt is not the one that its demonstrations give"
    return None


def _wrong_answer(sample: Sample, ours: Prediction, tolerance: float) -> str | None:
    if sample.output != ours.output:
        return "the model writes another output"
    if sample.fault != ours.fault == "refused":
        return "the server refuses the prompt"
    for logprob, tokens, score in zip(sample.logprobs, sample.choice_tokens, ours.scores, strict=False):
        if tokens != score.tokens or not abs(logprob - score.logprob) <= tolerance * tokens:
            return "the model gives other log-probabilities"
    if ours.values and sample.choice is not None:
        slack = 2 * tolerance * max(sample.choice_tokens)
        return "the model predicts otherwise" if max(ours.values) - ours.values[sample.choice] > slack else None
    return None

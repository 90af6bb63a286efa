"""Asks a selector's language model, on a server or on this machine, and reads its answers as the run did."""

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import lru_cache, partial
from typing import Any, NamedTuple

from kshot.errors import KshotError, unknown
from kshot.models.base import Model
from kshot.models.meter import CapReached, Meter, Usage, running_meter
from kshot.models.server.fields import cap_of
from kshot.pipeline import Pipeline
from kshot.plugin import Query
from kshot.predictor import Guess
from kshot.selector import counting, inputs
from kshot.selector.index import Index
from kshot.selector.inputs import Input
from kshot.selector.prompts import Prompt, Prompter
from kshot.selector.recipe import Recipe
from kshot.settings import ModelSettings


class Answer(NamedTuple):
    """`asked` says whether the model was. `confidence` is the predictor's in its own guess, which decided that.

    `label` is None where the model was the only one to answer, and its reply held none.
    """

    label: str | None
    confidence: float
    asked: bool


class ModelFailed(KshotError):
    """The language model gave no reply. The input is not to blame."""


class Trace(NamedTuple):
    """An answer with how it came about. `prompt` is None, and `usage` empty, unless the model was asked."""

    answer: Answer
    query: Query
    prompt: Prompt | None = None
    usage: Usage = Usage()


class Backend:
    """Opens the model for each call. A local one is loaded once, and takes one call at a time."""

    def __init__(self) -> None:
        self._local: dict[ModelSettings, Model] = {}
        self._lock = threading.Lock()
        self._prompter_for = lru_cache(1)(lambda settings: Prompter(*counting.capture(settings)))

    def traces(
        self, index: Index, prompter: Prompter, texts: Sequence[Input], cache: bool, options: Mapping[str, Any]
    ) -> list[Trace]:
        """A selector that knows no model, and is given none, answers with its predictor."""
        recipe, pipeline, queries = index.recipe, index.pipeline, inputs.queries(index.recipe, texts)
        # Now, so that a bad option does not wait for the first unsure input.
        settings = model_settings(recipe, options) if pipeline.has_model(options) else None
        if settings and pipeline.threshold is None and not index.labels:
            guesses = [Guess("", 0.0)] * len(queries)
        else:
            guesses = index.predict(queries, partial(prompter.shown, index, queries))
        traces = [Trace(Answer(*guess, asked=False), query) for guess, query in zip(guesses, queries, strict=True)]
        if settings and (unsure := [row for row, guess in enumerate(guesses) if pipeline.asks(guess)]):
            prompts = self._prompts(index, prompter, settings, [queries[row] for row in unsure])
            for row, prompt, (reply, usage) in zip(
                unsure, prompts, self._replies(recipe, settings, cache, prompts), strict=True
            ):
                answer = Answer(pipeline.answer(guesses[row], reply) or None, guesses[row].confidence, asked=True)
                traces[row] = Trace(answer, queries[row], prompt, usage)
        return traces

    def _prompts(self, index: Index, prompter: Prompter, settings: ModelSettings, queries: list[Query]) -> list[Prompt]:
        """As the run built them. Where none has, they are built for the model that is asked."""
        recipe, served = index.recipe, settings.base_url is not None
        if recipe.pipeline.model is None:
            for_it = recipe.for_a_model(index.bundle.pool, writes=served)
            return self._prompter_for(settings).build(index, queries, recipe=for_it)
        if settings.chat != recipe.counting.chat:
            prompter = self._prompter_for(settings)
        # Few servers score labels, and none in a chat.
        writes = served and (settings.chat or not recipe.counting.server)
        return prompter.build(index, queries, whole=False, scoring="generation" if writes else None)

    def _replies(
        self, recipe: Recipe, settings: ModelSettings, cache: bool, prompts: Sequence[Prompt]
    ) -> list[tuple[str, Usage]]:
        try:
            if settings.base_url is not None:
                from kshot.models.server.model import ServerModel

                call = recipe.pipeline.model if recipe.counting.server else None
                return _asked(ServerModel(settings, call.dialect if call else None), recipe.pipeline, cache, prompts)

            from kshot.models.local import LocalModel

            with self._lock:
                if settings not in self._local:
                    self._local = {settings: LocalModel(settings)}
                return _asked(self._local[settings], recipe.pipeline, cache, prompts)
        except CapReached:
            raise
        except KshotError as error:
            raise ModelFailed(str(error)) from error


def model_settings(recipe: Recipe, options: Mapping[str, Any]) -> ModelSettings:
    """The run's, with the caller's changes. A server's address is never stored, so it must be among them."""
    given = {name: value for name, value in options.items() if value is not None}
    if stray := next((name for name in given if name not in {field.name for field in fields(ModelSettings)}), None):
        raise unknown("option", stray, [field.name for field in fields(ModelSettings)])
    if (call := recipe.pipeline.model) is None:
        if "model" not in given:
            raise KshotError("This selector comes from no run, and so knows no model to ask. Name one with --model.")
        given.setdefault("chat", True if "base_url" in given else None)
        return ModelSettings(**given)
    if recipe.counting.server and "base_url" not in given:
        raise KshotError(
            f"This selector asks {call.name} on a server, whose address it does not hold. Give --base-url."
        )
    stored: dict[str, Any] = {"model": call.name, "chat": recipe.counting.chat}
    if "base_url" in given:  # a request's credentials are not stored either, and may be given again
        changes = ModelSettings(call.name, base_url="", request=given.pop("request", None)).request
        stored["request"] = call.request | json.loads(changes or "{}")
    elif "model" not in given:
        stored |= {"model": call.path or call.name, "revision": call.revision, "dtype": call.dtype}
    return ModelSettings(**stored | given)


def _asked(model: Model, pipeline: Pipeline, cache: bool, prompts: Sequence[Prompt]) -> list[tuple[str, Usage]]:
    """For each prompt, the answer in its reply or "", and the tokens that it took."""
    from kshot.prompting.asking import Asker, Expected  # which a selector that asks no model starts sooner without
    from kshot.prompting.prediction import predict

    model.keeps_answers, model.meter = cache, running_meter() or Meter(model.settings)
    if pipeline.model and pipeline.model.reasoned:
        model.reasoning = "needs room"
    expected = {
        request: Expected(builder.reader, query.choices, 0 if cap_of(model.request) else built.room(builder.budget))
        for builder, query, built in prompts
        for request in built.requests
    }
    answers, replies = Asker(model, expected).answer(expected), []
    for builder, query, built in prompts:
        prediction = predict(builder.scoring, query, [answers[request] for request in built.requests], builder.reader)
        usage = Usage.total(model.usage(request, answers[request]) for request in built.requests)
        replies.append((prediction.answer(query.choices), usage))
    if cache:
        model.meter.log()
    return replies

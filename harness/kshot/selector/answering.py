"""Asks a selector's language model, on a server or on this machine, and reads its answers as the run did."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

from kshot.errors import KshotError, unknown
from kshot.models.base import Model
from kshot.models.meter import Meter
from kshot.models.server.fields import cap_of
from kshot.pipeline import Pipeline
from kshot.plugin import Query
from kshot.prompting.asking import Asker, Expected
from kshot.prompting.builder import Built, PromptBuilder
from kshot.prompting.prediction import predict
from kshot.selector.recipe import Recipe
from kshot.settings import ModelSettings


class Answer(NamedTuple):
    """`asked` says whether the model was. `confidence` is the predictor's in its own guess, which decided that.

    `label` is None where the model was the only one to answer, and its reply held none.
    """

    label: str | None
    confidence: float
    asked: bool


class Backend:
    """Opens the model for each call of `Selector.answer`. A local one is loaded once, and takes one call at a time."""

    def __init__(self) -> None:
        self._local: dict[ModelSettings, Model] = {}
        self._lock = threading.Lock()

    def replies(
        self,
        recipe: Recipe,
        options: Mapping[str, Any],
        cache: bool,
        build: Callable[[], tuple[PromptBuilder, list[tuple[Query, Built]]]],
    ) -> list[str]:
        """The answer in each reply, or "" where it has none."""
        settings = model_settings(recipe, options)
        if settings.base_url is not None:
            from kshot.models.server.model import ServerModel

            call = recipe.pipeline.model if recipe.counting.server else None
            return _asked(ServerModel(settings, call.dialect if call else None), recipe.pipeline, cache, *build())

        from kshot.models.local import LocalModel

        with self._lock:
            if settings not in self._local:
                self._local = {settings: LocalModel(settings)}
            model = self._local[settings]
            model.meter = Meter(settings)
            return _asked(model, recipe.pipeline, cache, *build())


def model_settings(recipe: Recipe, options: Mapping[str, Any]) -> ModelSettings:
    """The run's, with the caller's changes. A server's address is never stored, so it must be among them."""
    given = {name: value for name, value in options.items() if value is not None}
    if stray := next((name for name in given if name not in {field.name for field in fields(ModelSettings)}), None):
        raise unknown("option", stray, [field.name for field in fields(ModelSettings)])
    stored: dict[str, Any] = {"chat": recipe.counting.chat}
    if (call := recipe.pipeline.model) is None:
        if "model" not in given:
            raise KshotError("This selector comes from no run, and so knows no model to ask. Name one with --model.")
        return ModelSettings(**stored | given)
    if recipe.counting.server and "base_url" not in given:
        raise KshotError(
            f"This selector asks {call.name} on a server, whose address it does not hold. Give --base-url."
        )
    stored["model"] = call.name
    if "base_url" in given:  # a request's credentials are not stored either, and may be given again
        changes = ModelSettings(call.name, base_url="", request=given.pop("request", None)).request
        stored["request"] = call.request | json.loads(changes or "{}")
    elif "model" not in given:
        stored |= {"model": call.path or call.name, "revision": call.revision, "dtype": call.dtype}
    return ModelSettings(**stored | given)


def _asked(
    model: Model, pipeline: Pipeline, cache: bool, builder: PromptBuilder, rows: Sequence[tuple[Query, Built]]
) -> list[str]:
    model.keeps_answers = cache
    if pipeline.model and pipeline.model.reasoned:
        model.reasoning = "needs room"
    expected = {
        request: Expected(builder.reader, query.choices, 0 if cap_of(model.request) else built.room(builder.budget))
        for query, built in rows
        for request in built.requests
    }
    answers = Asker(model, expected).answer(expected)
    if cache:
        model.meter.log()
    return [
        predict(
            builder.scoring, query.choices, [answers[request] for request in built.requests], builder.reader
        ).answer(query.choices)
        for query, built in rows
    ]

"""The prompts of one state of a selector, as its run built them."""

import copy
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, cast

from kshot.errors import KshotError
from kshot.models.base import Generation, Tokenizer
from kshot.models.conversation import with_tools_as_text
from kshot.models.server.fields import decoding_fields, with_changes
from kshot.models.server.messages import as_sent
from kshot.plugin import Demo, Query
from kshot.prompting.builder import Built, PromptBuilder
from kshot.selector import counting, inputs
from kshot.selector.folder import FileBytes
from kshot.selector.index import Index
from kshot.selector.inputs import Input
from kshot.selector.recipe import Counting, Recipe
from kshot.settings import whole_number


class Prompt(NamedTuple):
    builder: PromptBuilder
    query: Query
    built: Built

    def text(self) -> str:
        """As the model sees it."""
        return self.builder.tokenizer.render(self.built.requests[0].prompt)


class Prompter:
    """Threads select at once, and take turns only to count tokens, since a fast tokenizer is not safe otherwise."""

    def __init__(self, tokens: Counting, files: FileBytes) -> None:
        self._counting, self._files, self._lock = tokens, files, threading.RLock()

    def build(
        self,
        index: Index,
        texts: Sequence[Input],
        k: int | None = None,
        whole: bool = True,
        scoring: str | None = None,
        recipe: Recipe | None = None,
    ) -> list[Prompt]:
        """By `recipe`, or else the index's. Unless the `whole` prompt is wanted, its demonstrations are enough."""
        recipe = recipe or index.recipe
        queries = [inputs.with_options(recipe, text) for text in texts]
        ranked = select(index, queries, k)
        with self._lock:
            builder = self._builder(recipe)
            if whole and builder.scoring == "channel":
                raise KshotError(
                    "Under --scoring channel the model reads a label and scores the input, so no prompt asks for an "
                    "answer. Use `select` or `examples`, or export a run with another --scoring."
                )
            builder = builder.with_scoring(scoring) if scoring else builder
            rows = zip(queries, ranked, strict=True)
            return [Prompt(builder, query, builder.build(query, demos, index.pipeline.seed)) for query, demos in rows]

    def render(self, prompt: Prompt) -> str:
        with self._lock:
            return prompt.text()

    def shown(self, index: Index, queries: Sequence[Query]) -> list[list[Demo]]:
        """The demonstrations that fit the prompt, which are those that vote. If none does, all of them vote."""
        selected, shown = select(index, queries, None), []
        with self._lock:
            builder = self._builder(index.recipe)
            for query, ranked in zip(queries, selected, strict=True):
                try:
                    shown.append(ranked[: len(builder.build(query, ranked, index.pipeline.seed).demos)] or ranked)
                except KshotError:  # the input is too long for the language model, which is not asked
                    shown.append(ranked)
        return shown

    def request(self, index: Index, text: Input, k: int | None) -> dict[str, Any]:
        if (model := index.pipeline.model) is None:
            raise KshotError("This selector comes from no run, and so knows no model to ask. Use `messages`.")
        ((builder, _, built),) = self.build(index, [text], k, scoring="generation")
        asked = cast("Generation", built.requests[0])
        asked = asked if model.dialect.tools else with_tools_as_text(asked)
        if model.reasoned:
            asked = replace(asked, max_new_tokens=asked.max_new_tokens + built.room(builder.budget))
        if isinstance(asked.prompt, str):
            prompt: dict[str, Any] = {"prompt": asked.prompt}
        else:
            prompt = {"messages": as_sent(asked.prompt)}
        fields = with_changes(decoding_fields(asked, model.request, model.dialect), copy.deepcopy(model.request))
        return {"model": model.name, **prompt, **fields}

    def _builder(self, recipe: Recipe) -> PromptBuilder:
        """A builder remembers every text that it has cut, so none is kept."""
        return PromptBuilder(recipe.task, recipe.template, self._tokenizer, recipe.pipeline.prompt)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return counting.restore(self._counting, self._files)


def select(index: Index, queries: Sequence[Query], k: int | None) -> list[list[Demo]]:
    return index.select(queries, index.pipeline.prompt.k if k is None else whole_number("k", k, 0))

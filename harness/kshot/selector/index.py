"""One state of a selector's pool, indexed. It never changes, so that copies of a selector can share it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from kshot.data.task import row_key
from kshot.errors import KshotError
from kshot.lists import grouped
from kshot.models.vectors import VectorCache
from kshot.plugin import Context, Demo, Query, Retriever
from kshot.plugin.protocols import LASTING
from kshot.predictor import CLASSIFIER, COPY, MAJORITY, VOTE, WITH_ENCODER, Guess, Predictor, answers_recur, commonest
from kshot.prompting.label_list import descriptions_of
from kshot.selection.method import Method
from kshot.selection.retrieval import ask, indexed
from kshot.selector.bundle import Bundle
from kshot.selector.inputs import Parser
from kshot.selector.models import PinnedModels, uncached
from kshot.selector.recipe import Recipe

_MOST_STALE = 0.25
QueryOrDemo = TypeVar("QueryOrDemo", Query, Demo)


class Index:
    """`recipe` is that of the bundle, with any labels that added rows have brought."""

    def __init__(
        self,
        bundle: Bundle,
        method: Method[Retriever],
        models: PinnedModels,
        source: VectorCache,
        fits: Mapping[str, Any] = {},
        turns: AbstractContextManager[Any] | None = None,
    ) -> None:
        self.recipe = recipe = bundle.recipe.with_labels_of(bundle.pool)
        self.pipeline, labels = recipe.pipeline, recipe.choices
        pool = [replace(demo, choices=labels) if labels and demo.choices != labels else demo for demo in bundle.pool]
        self.labels = tuple(dict.fromkeys(demo.target for demo in pool)) if recipe.labelled else labels
        self._method, self._models, self._fits = method, models, dict(fits)
        self._has_traces = False
        # A retriever's calls take turns unless its own class says that they need not.
        self._turns = turns or (nullcontext() if vars(type(method.make())).get("thread_safe") else threading.RLock())
        arrays, task = dict(bundle.arrays), recipe.task
        descriptions = descriptions_of(task, self.pipeline.prompt.label_descriptions or task.descriptions or None)
        context = Context(
            task.name,
            task.instruction,
            self.pipeline.seed,
            models,
            arrays,
            answers=task.answers,
            labels=task.described(recipe.template, descriptions) or dict.fromkeys(self.labels, ""),
            ridge=self.pipeline.ridge,
            _fits=self._fits,
        )
        with models.vectors.keeping(bundle.vectors, source) as vectors:
            with self._turns:
                self._retriever = indexed(method, context, [self._with_labels(demo) for demo in pool])
            self._predictor = Predictor(pool, context, task.abstains_with(recipe.template))
            if self.pipeline.control == WITH_ENCODER and self.pipeline.encoder is None:  # then the retriever's, if any
                encoder = next(iter(models.opened), None)
                self.pipeline = self.pipeline.predicting_by(WITH_ENCODER if encoder else CLASSIFIER, encoder)
                bundle = replace(bundle, recipe=bundle.recipe.model_copy(update={"pipeline": self.pipeline}))
            self.bundle = replace(bundle, pool=pool, vectors=vectors, arrays=arrays)
            if self.pipeline.encoder:
                models.encoder(self.pipeline.encoder)
            if self.pipeline.encoder or any(name.startswith(LASTING) for name in arrays):  # its vectors are at hand now
                self._fit_predictor()
        self._positions = grouped(range(len(pool)), lambda position: self._key(pool[position]))
        added = set(recipe.added) if self.pipeline.prompt.allow_overlap else ()
        self._corrections = {self._key(demo): demo for demo in pool if demo.id in added}

    def changed(self, pool: list[Demo], recipe: Recipe, anew: bool = False) -> "Index":
        """With another pool. The fit is updated or, once a quarter of the rows have changed, made anew."""
        stale = recipe.stale + len({demo.id for demo in pool} ^ {demo.id for demo in self.bundle.pool})
        anew = anew or stale > _MOST_STALE * len(pool) or self.pipeline.ridge == "fixed"
        lasting = {
            name: array for name, array in dict(self.bundle.arrays).items() if name.startswith(LASTING) and not anew
        }
        recipe = recipe.model_copy(update={"stale": 0 if anew else stale})
        bundle = replace(self.bundle, recipe=recipe, pool=pool, arrays=lasting)
        index = Index(bundle, self._method, self._models, uncached, {} if anew else self._fits, self._turns)
        index._has_traces = bool(lasting) and (self._has_traces or len(pool) < len(self.bundle.pool))
        return index

    def for_saving(self) -> "Index":
        """With its predictor, and with nothing that a removed row has shaped, such as the counts of its words."""
        index = self.changed(self.bundle.pool, self.bundle.recipe, anew=True) if self._has_traces else self
        index._fit_predictor()
        return index

    def _fit_predictor(self) -> None:
        """Now, and not for the first query, so that it is saved too. Where answers never recur, it is seldom wanted."""
        wanted = self.labels or self.pipeline.threshold is not None or answers_recur(self.bundle.pool)
        if wanted and self.pipeline.control != MAJORITY and self.recipe.task.kind != "multiple-choice":
            self._predictor.classifier(self.pipeline.encoder)

    def select(self, queries: Sequence[Query], k: int) -> list[list[Demo]]:
        """A correction comes first, in place of the earlier rows for its input."""
        if not k:
            return [[] for _ in queries]
        keys = [self._key(query) for query in queries]
        hidden = self._corrections if self.pipeline.prompt.allow_overlap else self._positions
        barred = {
            query.id: frozenset(self._positions[key]) for query, key in zip(queries, keys, strict=True) if key in hidden
        }
        asked = [self._with_labels(query) for query in queries]
        with self._turns:
            ranked = ask(self.pipeline.retriever, self._retriever, self.bundle.pool, asked, k, barred)
        return [
            [self._corrections[key], *demos][:k] if key in self._corrections else demos
            for key, demos in zip(keys, ranked, strict=True)
        ]

    def predict(self, queries: Sequence[Query], shown: Callable[[], list[list[Demo]]]) -> list[Guess]:
        """`shown` gives the demonstrations of each query's prompt, best first."""
        if self.recipe.task.kind == "multiple-choice":
            raise KshotError("Each multiple-choice input has its own options, so only a model can answer it.")
        control, count = self.pipeline.control, len(queries)
        chances = [{}] * count if control == MAJORITY else self._predictor.chances(queries, self.pipeline.encoder)
        demos = shown() if control in (VOTE, COPY) else [[]] * count
        return [
            self._told(query) or self._predictor.guess(control, estimates, ranked)
            for query, estimates, ranked in zip(queries, chances, demos, strict=True)
        ]

    @cached_property
    def parser(self) -> Parser:
        return Parser(self.recipe, self.bundle.pool)

    def _told(self, query: Query) -> Guess | None:
        """The pool's answer to this very input: its latest correction, or else the commonest."""
        key = self._key(query)
        if key not in self._positions or not self.pipeline.prompt.allow_overlap:
            return None
        if key in self._corrections:
            return Guess(self._corrections[key].target, 1.0)
        return commonest([self.bundle.pool[position] for position in self._positions[key]])

    def _with_labels(self, row: QueryOrDemo) -> QueryOrDemo:
        return replace(row, choices=self.labels) if self.labels and not row.choices else row

    def _key(self, row: Query | Demo) -> str:
        return row_key(row, self.recipe.task.kind)

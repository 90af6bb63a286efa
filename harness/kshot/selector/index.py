"""One state of a selector's pool, indexed. It never changes, so that copies of a selector can share it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from kshot.data.task import row_key
from kshot.lists import grouped
from kshot.models.vectors import VectorCache
from kshot.plugin import Context, Demo, Query, Retriever
from kshot.predictor import CLASSIFIER, COPY, MAJORITY, VOTE, WITH_ENCODER, Guess, Predictor, commonest
from kshot.selection.method import Method
from kshot.selection.retrieval import ask, indexed
from kshot.selector.bundle import Bundle
from kshot.selector.inputs import Parser
from kshot.selector.models import PinnedModels

QueryOrDemo = TypeVar("QueryOrDemo", Query, Demo)


class Index:
    """`recipe` is that of the bundle, with any labels that added rows have brought."""

    def __init__(self, bundle: Bundle, method: Method[Retriever], models: PinnedModels, source: VectorCache) -> None:
        self.recipe = recipe = bundle.recipe.with_labels_of(bundle.pool)
        self.pipeline, labels = recipe.pipeline, recipe.choices
        pool = [replace(demo, choices=labels) if labels and demo.choices != labels else demo for demo in bundle.pool]
        self.labels = tuple(dict.fromkeys(demo.target for demo in pool)) if recipe.labelled else labels
        arrays, task = dict(bundle.arrays), recipe.task
        with models.vectors.keeping(bundle.vectors, source) as vectors:
            context = Context(task.name, task.instruction, self.pipeline.seed, models, arrays, answers=task.answers)
            self._retriever = indexed(method, context, [self._with_labels(demo) for demo in pool])
            self._predictor = Predictor(pool, context)
            if self.pipeline.control in (CLASSIFIER, WITH_ENCODER):  # now, so that it is saved
                self._predictor.classifier(self.pipeline.encoder)
        self.bundle = replace(bundle, pool=pool, vectors=vectors, arrays=dict(arrays))
        self._positions = grouped(range(len(pool)), lambda position: self._key(pool[position]))
        added = set(recipe.added) if self.pipeline.prompt.allow_overlap else ()
        self._corrections = {self._key(demo): demo for demo in pool if demo.id in added}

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
        ranked = ask(self.pipeline.retriever, self._retriever, self.bundle.pool, asked, k, barred)
        return [
            [self._corrections[key], *demos][:k] if key in self._corrections else demos
            for key, demos in zip(keys, ranked, strict=True)
        ]

    def predict(self, queries: Sequence[Query], shown: Callable[[], list[list[Demo]]]) -> list[Guess]:
        """`shown` gives the demonstrations of each query's prompt, best first."""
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

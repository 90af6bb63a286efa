"""One state of a selector's pool, indexed. It never changes, so that copies of a selector can share it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from numpy.typing import NDArray

from kshot.data.task import row_key
from kshot.lists import grouped
from kshot.models.vectors import VectorCache
from kshot.plugin import Context, Demo, Query, Retriever
from kshot.selection.method import Method
from kshot.selection.retrieval import ask, indexed
from kshot.selector.bundle import Bundle
from kshot.selector.models import PinnedModels
from kshot.selector.parsing import Parser
from kshot.selector.predicting import Guess, Guesser
from kshot.selector.recipe import Recipe

Row = TypeVar("Row", Query, Demo)


def context_of(recipe: Recipe, models: PinnedModels, kept: dict[str, NDArray[Any]] | None = None) -> Context:
    task = recipe.task
    return Context(task.name, task.instruction, recipe.seed, models, kept, answers=task.answers, rules=recipe.rules)


class Index:
    """`recipe` is that of the bundle, with any labels that added rows have brought."""

    def __init__(self, bundle: Bundle, method: Method[Retriever], models: PinnedModels, source: VectorCache) -> None:
        self.recipe = recipe = bundle.recipe.with_labels_of(bundle.pool)
        labels = recipe.choices
        pool = [replace(demo, choices=labels) if labels and demo.choices != labels else demo for demo in bundle.pool]
        self.labels = tuple(dict.fromkeys(demo.target for demo in pool)) if recipe.labelled else labels
        arrays = dict(bundle.arrays)
        with models.vectors.keeping(bundle.vectors, source) as vectors:
            context = context_of(recipe, models, arrays)
            self._retriever = indexed(method, context, [self._with_labels(demo) for demo in pool])
            self.guesser = Guesser(recipe.predictor, pool, context)
        self.bundle = replace(bundle, pool=pool, vectors=vectors, arrays=dict(arrays))

        self._positions = grouped(range(len(pool)), lambda position: self._key(pool[position]))
        added = set(recipe.added)
        self._latest = {self._key(demo): demo for demo in pool if demo.id in added}

    def select(self, queries: Sequence[Query], k: int) -> list[list[Demo]]:
        if not k:
            return [[] for _ in queries]
        barred = {query.id: self._hidden(query) for query in queries}
        asked = [self._with_labels(query) for query in queries]
        ranked = ask(self.recipe.retriever, self._retriever, self.bundle.pool, asked, k, barred)
        return [self._corrected(query, demos)[:k] for query, demos in zip(queries, ranked, strict=True)]

    def told(self, query: Query) -> Guess | None:
        """The pool's answer to this very input: its latest correction, or else the commonest."""
        key = self._key(query)
        if key not in self._positions or not self.recipe.prompt.allow_overlap:
            return None
        if key in self._latest:
            return Guess(self._latest[key].target, 1.0)
        answers = Counter(self.bundle.pool[position].target for position in self._positions[key])
        answer, count = answers.most_common(1)[0]
        return Guess(answer, count / answers.total())

    @cached_property
    def parser(self) -> Parser:
        return Parser(self.recipe, self.bundle.pool)

    def _with_labels(self, row: Row) -> Row:
        return replace(row, choices=self.labels) if self.labels and not row.choices else row

    def _hidden(self, query: Query) -> frozenset[int]:
        """The rows with the query's input, if a correction overrules them or `fit` was told to hide them."""
        key = self._key(query)
        hidden = not self.recipe.prompt.allow_overlap or (self.recipe.exported and key in self._latest)
        return frozenset(self._positions.get(key, ()) if hidden else ())

    def _corrected(self, query: Query, ranked: list[Demo]) -> list[Demo]:
        """A fitted selector has no run's rows to overrule. It keeps its retriever's ranks, and only breaks a tie."""
        latest = self._latest.get(self._key(query)) if self.recipe.prompt.allow_overlap else None
        if latest and (self.recipe.exported or (ranked and self._key(ranked[0]) == self._key(latest))):
            return [latest, *(demo for demo in ranked if demo != latest)]
        return ranked

    def _key(self, row: Query | Demo) -> str:
        return row_key(row, self.recipe.task.kind)

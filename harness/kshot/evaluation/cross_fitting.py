"""Selects so that a retriever never learns from a query's own row: a pool row that has the query's input.

Leaving that row out of the demonstrations is not enough, since a retriever that has read its answer can pick other rows
that show the same. So such rows are watched. If no answer of theirs is read, one index serves all queries. Otherwise
the queries that have own rows are dealt into folds, and each fold gets an index of the pool without its own rows.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from typing import Any, NamedTuple

from kshot.plugin import Context, Demo, Query, Retriever
from kshot.selection.method import Method
from kshot.selection.retrieval import ask, indexed

_FOLDS = 10  # at most, and as few as leave each index about nine tenths of the pool


class Selection(NamedTuple):
    ranked: list[list[Demo]]  # for each query, best first
    folds: int = 0


def select(
    method: Method[Retriever],
    context: Context,
    pool: Sequence[Demo],
    queries: Sequence[Query],
    k: int,
    own_rows: Mapping[str, frozenset[int]],
) -> Selection:
    """`own_rows` has their positions by the query's id."""
    if k == 0:
        return Selection([[] for _ in queries])
    read: set[str] = set()
    own = frozenset[int]().union(*own_rows.values())
    watched = [_Watched(demo, read) if position in own else demo for position, demo in enumerate(pool)]
    whole = indexed(method, context, watched)
    asked = [query for query in queries if not (read and query.id in own_rows)]
    ranked = dict(zip((query.id for query in asked), ask(method.name, whole, pool, asked, k, own_rows), strict=True))
    del whole  # so that two indexes are never in memory together

    parts = list(folds(pool, queries, own_rows)) if read else []
    for rest, asked in parts:
        found = ask(method.name, indexed(method, context, rest), rest, asked, k, {}) if rest else [[] for _ in asked]
        ranked |= zip((query.id for query in asked), found, strict=True)
    return Selection([ranked[query.id] for query in queries], len(parts))


def folds(
    pool: Sequence[Demo], queries: Sequence[Query], own_rows: Mapping[str, frozenset[int]]
) -> Iterator[tuple[list[Demo], list[Query]]]:
    """The queries that have own rows, in folds. Each fold comes with the pool less the own rows of its queries."""
    inputs = sorted(set(own_rows.values()), key=min)  # dealt in turn, so a file sorted by label is split evenly
    count = min(len(inputs), math.ceil(_FOLDS * sum(map(len, inputs)) / len(pool)))
    for fold in range(count):
        left_out = set[int]().union(*inputs[fold::count])
        rest = [demo for position, demo in enumerate(pool) if position not in left_out]
        yield rest, [query for query in queries if left_out.intersection(own_rows.get(query.id, ()))]


class _Watched(Demo):
    """Passes for the row itself, and notes when its answer is read, hashed, compared or pickled."""

    __slots__ = ("_read",)
    _read: set[str]

    def __init__(self, demo: Demo, read: set[str]) -> None:
        super().__init__(*astuple(demo))
        object.__setattr__(self, "_read", read)

    def __getattribute__(self, name: str) -> Any:
        if name in ("target", "rationale"):
            self._read.add(self.id)
        return Demo if name == "__class__" else super().__getattribute__(name)

    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        return Demo, (self.id, self.text, self.target, self.choices, self.rationale)

"""A fixed set that a server can cache, followed by a few rows that are retrieved for the query.

The retrieved rows rank first, so in the default order they stand last, after a start that all prompts share.
"""

from collections.abc import Sequence

from kshot.plugin import Context, Demo, Query, installed_retriever, whole
from kshot.retrievers.fixed import Fixed


class Mixed:
    """A few retrieved rows, after a fixed set that fills the rest of k."""

    def __init__(self, retriever: str = "bm25", retrieved: int = 4) -> None:
        self._retriever, self._retrieved = installed_retriever(retriever), whole("retrieved", retrieved)
        self._fixed = Fixed()

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        self._size = len(pool)
        self._fixed.index(pool, context)
        self._retriever.index(pool, context)

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        retrieved = min(self._retrieved, k)
        fixed = self._fixed.select(queries, k - retrieved)
        ranked = self._retriever.select(queries, min(k, self._size))
        chosen = []
        for shared, found in zip(fixed, ranked, strict=True):
            others = [int(row) for row in found if row not in shared]
            chosen.append([*others[:retrieved], *shared])
        return chosen

"""Maximal marginal relevance (Carbonell and Goldstein, 1998; for demonstrations, Ye et al., 2023).

Start with the nearest row, and then add the row j with the largest

    w * cos(q, j) - (1 - w) * max_{a in A} cos(a, j)
"""

from collections.abc import Sequence

import numpy as np

from kshot.plugin import DEFAULT_ENCODER, Context, Demo, Floats, Query, between
from kshot.retrievers.embedding import Prompted
from kshot.retrievers.greedy import best


class MMR:
    """Rows that are near the query and far from each other."""

    def __init__(
        self,
        encoder: str = DEFAULT_ENCODER,
        w: float = 0.5,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
    ) -> None:
        self._embedding, self._w = Prompted(encoder, query_prefix, document_prefix), between("w", w, 0, 1)

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        self._context = context
        self._V = self._embedding.of([demo.text for demo in pool], context).astype(np.float64)

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        if not (count := min(k, len(self._V))):
            return [[] for _ in queries]
        Q = self._embedding.of_queries([query.text for query in queries], self._context)
        return [self._choose(self._V @ q, count) for q in Q]

    def _choose(self, relevance: Floats, count: int) -> list[int]:
        chosen, redundancy = [int(best(relevance)[0])], np.full(len(relevance), -np.inf)
        while len(chosen) < count:
            redundancy = np.maximum(redundancy, self._V @ self._V[chosen[-1]])
            gains = self._w * relevance - (1 - self._w) * redundancy
            gains[chosen] = -np.inf
            tied = best(gains)  # every row, once a copy of the query is chosen at w = 0.5, so the nearest goes first
            chosen.append(int(tied[best(relevance[tied])[0]]))
        return chosen

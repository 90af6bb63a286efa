"""Reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009) of BM25 and dense retrieval:

    score(d) = (1 - w) / (60 + d's rank by BM25) + w / (60 + d's rank by cosine)

Ranks start at 1. A list adds nothing for a row that is below its first `depth`.
"""

from collections import defaultdict
from collections.abc import Sequence

from kshot.plugin import DEFAULT_ENCODER, Context, Demo, Query, between, top, whole
from kshot.retrievers.bm25 import BM25
from kshot.retrievers.sbert import SBERT

_DAMPING = 60


class Hybrid:
    """The rows that rank high both by their words and by their meaning."""

    nested = thread_safe = True

    def __init__(
        self,
        encoder: str = DEFAULT_ENCODER,
        w: float = 0.5,
        depth: int = 100,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
    ) -> None:
        self._w, self._depth = between("w", w, 0, 1), whole("depth", depth)
        self._lexical, self._dense = BM25(), SBERT(encoder, query_prefix=query_prefix, document_prefix=document_prefix)

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        self._lexical.index(pool, context)
        self._dense.index(pool, context)

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        depth = max(self._depth, k)
        lists = zip(queries, self._dense.select(queries, depth), strict=True)
        return [self._fuse(self._matches(query, depth), nearest)[:k] for query, nearest in lists]

    def _matches(self, query: Query, depth: int) -> list[int]:
        """Without the rows that share no word with the query, whose order means nothing."""
        scores = self._lexical.scores(query.text)
        return [at for at in top(scores, depth).tolist() if scores[at] > 0]

    def _fuse(self, matches: list[int], nearest: list[int]) -> list[int]:
        """A tie goes to the nearer row."""
        scores = defaultdict[int, float](float)
        for ranking, weight in ((nearest, self._w), (matches, 1 - self._w)):
            for rank, at in enumerate(ranking, 1):
                scores[at] += weight / (_DAMPING + rank)
        return sorted(scores, key=lambda at: -scores[at])

"""Set-BSR (Gupta, Gardner and Singh, 2023): the BERTScore recall of a whole set A of rows,

    mean over the query's tokens x of  max over the tokens z of the rows in A of  cos(x, z)

This is facility location with the query's tokens to cover. When no row adds to it, the coverage is cleared.
"""

from collections.abc import Sequence

import numpy as np

from kshot.plugin import DEFAULT_ENCODER, Context, Demo, Floats, NearestNeighbours, Query, progress, whole
from kshot.retrievers.greedy import FacilityLocation, greedy, kernel

_NO_GAIN = 1e-6  # per token; equal tokens that were encoded in different batches differ by less


class SetBSR:
    """Rows that together cover the query's tokens."""

    def __init__(
        self, encoder: str = DEFAULT_ENCODER, shortlist: int = 100, shortlist_encoder: str | None = None
    ) -> None:
        self._name, self._shortlist_name = encoder, shortlist_encoder or encoder
        self._shortlist = whole("shortlist", shortlist)

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        self._texts = [demo.text for demo in pool]
        self._tokens, self._embed = context.encoder(self._name), context.embedding(self._shortlist_name, "query")
        self._neighbours = NearestNeighbours(context.embedding(self._shortlist_name, "document")(self._texts))

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        if not k or not self._texts:
            return [[] for _ in queries]
        texts, selected = [query.text for query in queries], []
        shortlists = self._neighbours.search(self._embed(texts), max(k, self._shortlist))
        with progress("Covering the queries' tokens", len(queries)) as advance:
            for text, nearest in zip(texts, shortlists, strict=True):
                x, *rows = self._tokens.token_vectors([text, *(self._texts[at] for at in nearest)])
                # (1 + cos) / 2 ranks sets as the cosine does, and lets 0 stand for a token that is not covered.
                S = np.stack([kernel(x, z).max(axis=1, initial=0) for z in rows], axis=1)
                selected.append([nearest[j] for j in _cover(S, k)])
                advance(1)
        return selected


def _cover(S: Floats, k: int) -> list[int]:
    """S has a row per token of the query, and a column per candidate."""
    chosen: list[int] = []
    recall = FacilityLocation(S)
    while len(chosen) < min(k, S.shape[1]):
        if np.delete(recall.gains(), chosen).max() <= _NO_GAIN * len(S):
            recall = FacilityLocation(S)
        chosen += greedy(recall, 1, chosen)
    return chosen

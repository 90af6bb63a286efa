"""Vote-k and fast vote-k (Su et al., 2023). Every row v votes for its nearest neighbours, and

    score(u) = sum over the unchosen voters v of u of 10^(-t_v)        t_v = the chosen rows that v voted for

Fast vote-k adds the best row each time. Vote-k does so for the first m. It then sorts the others from the least to the
most confident, cuts the first 90% into one bucket per row still to choose, and takes the best row of each.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from kshot.plugin import DEFAULT_ENCODER, Context, Floats, Labels, Query, Vectors, log, whole
from kshot.retrievers.annotators.base import Embedded, features, neighbours
from kshot.retrievers.annotators.least_confidence import least_confident_first, opening
from kshot.retrievers.greedy import best, greedy

_UNCERTAIN_SHARE = 0.9


class _Votes:
    def __init__(self, vectors: Vectors, count: int, A: Sequence[int]) -> None:
        n = len(vectors)
        if n <= count + 1:
            log.warning(
                "With neighbours=%d each of the %d rows votes for all others, so the votes tie and the first rows win. "
                "Give the annotator a smaller neighbours.",
                *(count, n),
            )
        nearest, _ = neighbours(features(vectors), count)
        ballots = nearest.ravel(), np.repeat(np.arange(n), nearest.shape[1])
        self._voters = csr_array((np.ones(nearest.size), ballots), shape=(n, n))  # row u holds u's voters
        self._weights = np.ones(n)
        for j in A:
            self.add(j)

    def gains(self) -> Floats:
        """The scores' logarithms. Late scores are tiny, and would all pass for ties."""
        gains: Floats = np.log(self._voters @ self._weights + np.finfo(np.float64).tiny)
        return gains

    def add(self, j: int) -> None:
        self._weights[self._voters.indices[self._voters.indptr[j] : self._voters.indptr[j + 1]]] /= 10
        self._weights[j] = 0


class FastVoteK(Embedded):
    """Rows that are neighbours of many rows that no chosen row is near yet."""

    def __init__(self, encoder: str = DEFAULT_ENCODER, neighbours: int = 150, sample: int = 10_000) -> None:
        super().__init__(encoder)
        self._neighbours, self._size = whole("neighbours", neighbours), whole("sample", sample)

    def choose(self, items: Sequence[Query], budget: int, labels: Labels, context: Context) -> list[int]:
        rows, known = self._working_set("votes", items, budget, labels.known, self._size, context)
        votes = _Votes(self._embed(items, rows, context), self._neighbours, known)
        return [rows[j] for j in greedy(votes, budget, known)]


class VoteK(Embedded):
    """Rows with many votes, spread over the levels of the language model's confidence."""

    def __init__(
        self, encoder: str = DEFAULT_ENCODER, neighbours: int = 150, first: int = 10, sample: int = 3_000
    ) -> None:
        super().__init__(encoder)
        self._neighbours, self._size = whole("neighbours", neighbours), whole("sample", sample)
        self._first = whole("first", first)

    def choose(self, items: Sequence[Query], budget: int, labels: Labels, context: Context) -> list[int]:
        rows, known = self._working_set("votes and confidence", items, budget, labels.known, self._size, context)
        vectors = self._embed(items, rows, context)
        votes = _Votes(vectors, self._neighbours, known)
        chosen = greedy(votes, opening(self._first, len(known), budget), known)
        if left := budget - len(chosen):
            order = least_confident_first(items, rows, vectors, known + chosen, labels, context)
            for bucket in map(np.sort, np.array_split(order[: max(left, int(_UNCERTAIN_SHARE * len(order)))], left)):
                chosen.append(int(bucket[best(votes.gains()[bucket])[0]]))
                votes.add(chosen[-1])
        return [rows[j] for j in chosen]

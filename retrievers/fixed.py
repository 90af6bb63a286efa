"""One set of demonstrations for all queries, as most applications have, and as a server can cache.

By clusters, the set is that of k-medoids, built greedily: add the row that most raises

    sum over the rows i of  max over the chosen a of  (1 + cos(i, a)) / 2

Either way a larger set extends a smaller one, so a query whose own row is taken out of the set keeps the rest of it.
"""

from collections.abc import Sequence

from kshot.plugin import DEFAULT_ENCODER, Context, Demo, Query, unknown
from kshot.retrievers.greedy import FacilityLocation, greedy, kernel

_WAYS = ("random", "clusters")
_ROWS_CLUSTERED = 2000


class Fixed:
    """The same rows for every query: a seeded draw, or the middles of the pool's clusters."""

    nested = thread_safe = True

    def __init__(self, by: str = "random", encoder: str = DEFAULT_ENCODER) -> None:
        if by not in _WAYS:
            raise unknown("value of by", by, _WAYS)
        self._by, self._name = by, encoder

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        self._drawn = context.rng().sample(range(len(pool)), len(pool))
        if self._by == "clusters":
            self._sample = sorted(self._drawn[:_ROWS_CLUSTERED])
            self._vectors = context.embedding(self._name, "query")([pool[at].text for at in self._sample])
            self._medoids: list[int] = []

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        if self._by == "random":
            return [self._drawn[:k] for _ in queries]
        if len(self._medoids) < min(k, len(self._sample)):
            self._medoids = [self._sample[j] for j in greedy(FacilityLocation(kernel(self._vectors)), k)]
        return [self._medoids[:k] for _ in queries]

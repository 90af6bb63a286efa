"""The random baseline."""

from collections.abc import Sequence

from kshot.plugin import Context, Demo, Query


class Uniform:
    """A seeded uniform draw without replacement, fresh for each query."""

    thread_safe = True

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        self._positions = range(len(pool))
        self._context = context

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        count = min(k, len(self._positions))
        return [self._context.rng(query.id).sample(self._positions, count) for query in queries]

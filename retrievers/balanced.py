"""The random baseline, without the pool's skew towards its common labels."""

from collections.abc import Sequence
from random import Random

from kshot.plugin import Context, Demo, KshotError, Query


class Balanced:
    """A seeded draw, fresh for each query, with the labels in equal shares."""

    thread_safe = True

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        if len({frozenset(demo.choices) for demo in pool}) > 1 or not all(demo.choices for demo in pool):
            raise KshotError(f"balanced needs one label for each row, which {context.task} has not. Try random.")
        self._context = context
        self._rows_with: dict[str, list[int]] = {}
        for position, demo in enumerate(pool):
            self._rows_with.setdefault(demo.target, []).append(position)

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        return [self._draw(self._context.rng(query.id), k) for query in queries]

    def _draw(self, random: Random, k: int) -> list[int]:
        """In rounds. Each takes one more row of every label that has one left, with the labels in a new order."""
        chosen: list[int] = []
        left = [random.sample(rows, min(k, len(rows))) for rows in self._rows_with.values()]
        while left and len(chosen) < k:
            chosen += [rows.pop() for rows in random.sample(left, len(left))]
            left = [rows for rows in left if rows]
        return chosen[:k]

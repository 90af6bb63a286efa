"""The diversity baseline of Su et al. (2023). Start from a random row, and then add the row j with the smallest

sum_{a in A} cos(a, j)
"""

from collections.abc import Sequence

from kshot.plugin import DEFAULT_ENCODER, Context, Floats, Labels, Query
from kshot.retrievers.annotators.base import Embedded, features
from kshot.retrievers.greedy import greedy


class _Distance:
    def __init__(self, phi: Floats, A: list[int]) -> None:
        self._phi, self._sum = phi, phi[A].sum(axis=0)

    def gains(self) -> Floats:
        gains: Floats = self._phi @ -self._sum
        return gains

    def add(self, j: int) -> None:
        self._sum += self._phi[j]


class Diversity(Embedded):
    """Each time, the row that is least like those chosen so far."""

    def __init__(self, encoder: str = DEFAULT_ENCODER) -> None:
        super().__init__(encoder)

    def choose(self, items: Sequence[Query], budget: int, labels: Labels, context: Context) -> list[int]:
        if not budget:
            return []
        first = [] if labels.known else [context.rng("annotator").randrange(len(items))]
        A, phi = [*labels.known, *first], features(self._embed(items, range(len(items)), context))
        return first + greedy(_Distance(phi, A), budget - len(first), A)

"""The random baseline."""

from collections.abc import Sequence

from kshot.plugin import Context, Labels, Query
from kshot.retrievers.annotators.base import others


class UniformAnnotator:
    """A seeded uniform draw without replacement."""

    approximation: str | None = None

    def choose(self, items: Sequence[Query], budget: int, labels: Labels, context: Context) -> list[int]:
        rows = others(len(items), labels.known)
        context.rng("annotator").shuffle(rows)  # so that a larger budget extends a smaller one
        return rows[:budget]

"""The least-confidence baseline of Su et al. (2023).

Start with random rows. Predict the others, with their nearest labelled rows as demonstrations, label those with the
lowest mean token log-probability of the predicted answer, and repeat.
"""

from collections.abc import Sequence

from kshot.plugin import DEFAULT_ENCODER, Context, Labels, NearestNeighbours, Query, Vectors, whole
from kshot.retrievers.annotators.base import Embedded, others


class LeastConfidence(Embedded):
    """In rounds, the rows of which the language model is least sure."""

    def __init__(self, encoder: str = DEFAULT_ENCODER, first: int = 10, step: int = 10, sample: int = 3_000) -> None:
        super().__init__(encoder)
        self._first, self._step, self._size = whole("first", first), whole("step", step), whole("sample", sample)

    def choose(self, items: Sequence[Query], budget: int, labels: Labels, context: Context) -> list[int]:
        rows, known = self._working_set("confidence", items, budget, labels.known, self._size, context)
        vectors, drawn = self._embed(items, rows, context), others(len(rows), known)
        context.rng("annotator").shuffle(drawn)
        chosen = drawn[: opening(self._first, len(known), budget)]
        while left := min(budget, len(drawn)) - len(chosen):
            order = least_confident_first(items, rows, vectors, known + chosen, labels, context)
            chosen += order[: min(self._step, left)]
        return [rows[j] for j in chosen]


def least_confident_first(
    items: Sequence[Query], rows: Sequence[int], vectors: Vectors, A: Sequence[int], labels: Labels, context: Context
) -> list[int]:
    """Predict each of `rows` outside A with its nearest rows of A as demonstrations. This buys A's labels.

    `rows` are positions in `items`, in order, with one vector each. A and the answer are indices into `rows`.
    """
    scorer, labelled = context.scorer(), sorted(A)
    demos, unlabelled = labels.buy([rows[j] for j in labelled]), others(len(rows), A)
    nearest = NearestNeighbours(vectors[labelled]).search(vectors[unlabelled], scorer.k)
    requests = [(items[rows[j]], [demos[at] for at in shots]) for j, shots in zip(unlabelled, nearest, strict=True)]
    confidence = [belief.confidence for belief in scorer.predict(requests)]
    return [j for _, j in sorted(zip(confidence, unlabelled, strict=True))]


def opening(first: int, known: int, budget: int) -> int:
    """How many rows to label before the model is asked: up to `first` with the known ones, but not the whole budget.

    The model needs one demonstration, so a budget of 1 with no known row is spent without it.
    """
    return max(0 if known else min(1, budget), min(first - known, budget - 1))

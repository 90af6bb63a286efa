"""The one way to answer without a language model. A run measures it as its controls, and a selector ships it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from kshot.plugin import Context, Demo, KernelRidge, Query

MAJORITY, CLASSIFIER, WITH_ENCODER, VOTE, COPY = "majority", "classifier", "classifier+encoder", "vote", "copy"
CONTROLS = {  # from the simplest
    MAJORITY: "the pool's commonest label",
    CLASSIFIER: "a classifier fitted to the pool's words",
    WITH_ENCODER: "a classifier fitted to the pool's words and embeddings",
    VOTE: "the commonest label among the demonstrations",
    COPY: "the best demonstration's answer, copied",
}


class Guess(NamedTuple):
    """`confidence` is from 0 to 1. It ranks guesses by how often they are right, and is not a probability."""

    label: str
    confidence: float


def commonest(rows: Sequence[Demo]) -> Guess:
    """The commonest answer, with its share. Of tied answers the first wins."""
    answer, count = Counter(row.target for row in rows).most_common(1)[0]
    return Guess(answer, count / len(rows))


class Predictor:
    """Guesses from one pool. Its classifier is kernel ridge regression, on words and, with an encoder, embeddings."""

    def __init__(self, pool: Sequence[Demo], context: Context) -> None:
        self._pool, self._context = pool, context
        self.classifier = cache(self._fit)

    @cached_property
    def majority(self) -> Guess:
        return commonest(self._pool)

    def chances(self, queries: Sequence[Query], encoder: str | None) -> list[dict[str, float]]:
        """For each query, the classifier's estimate for each of the pool's answers."""
        classifier = self.classifier(encoder)
        estimates = classifier.estimates([query.text for query in queries])
        return [dict(zip(classifier.features, estimate.p.tolist(), strict=True)) for estimate in estimates]

    def guess(self, control: str, chances: Mapping[str, float], demos: Sequence[Demo]) -> Guess:
        """`demos` are those of the query's prompt, best first. Without any, the classifier answers for a vote."""
        if control == MAJORITY:
            return self.majority
        if control in (CLASSIFIER, WITH_ENCODER) or not demos:
            label = max(chances, key=lambda label: round(chances[label], 6), default=self.majority.label)
            return Guess(label, chances.get(label, 0))
        label = demos[0].target if control == COPY else commonest(demos).label
        # Agreement alone would not do for a confidence: the demonstrations of `fitted` nearly always agree.
        agreement = sum(demo.target == label for demo in demos) / len(demos)
        return Guess(label, (agreement + chances.get(label, 0)) / 2)

    def _fit(self, encoder: str | None) -> KernelRidge:
        texts, answers = [demo.text for demo in self._pool], [[demo.target] for demo in self._pool]
        return KernelRidge(texts, answers, self._context, encoder)

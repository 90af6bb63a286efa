"""The one way to answer without a language model. A run measures it as its controls, and a selector ships it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from kshot.classifier import Classifier
from kshot.plugin import Context, Demo, Query

MAJORITY, CLASSIFIER, WITH_ENCODER, VOTE, COPY = "majority", "classifier", "classifier+encoder", "vote", "copy"
CONTROLS = {  # from the simplest
    MAJORITY: "the pool's commonest label",
    CLASSIFIER: "a classifier fitted to the pool's words",
    WITH_ENCODER: "a classifier fitted to the pool's words and embeddings",
    VOTE: "the commonest label among the demonstrations",
    COPY: "the best demonstration's answer, copied",
}


_RECURRING = 0.25
_LEAST_SURE = 0.5  # of any label, for a predictor that may abstain


class Guess(NamedTuple):
    """`confidence` is the probability that `label` is exactly the right answer."""

    label: str
    confidence: float


def commonest(rows: Sequence[Demo]) -> Guess:
    """The commonest answer, with its share. Of tied answers the first wins."""
    answer, count = Counter(row.target for row in rows).most_common(1)[0]
    return Guess(answer, count / len(rows))


def answers_recur(pool: Sequence[Demo]) -> bool:
    """Whether many rows share their answer with another, so that the pool may well hold a new input's."""
    counts = Counter(demo.target for demo in pool)
    return sum(count for count in counts.values() if count > 1) > _RECURRING * len(pool)


class Predictor:
    """Guesses from one pool. `abstain` is the label for an input that fits no other."""

    def __init__(self, pool: Sequence[Demo], context: Context, abstain: str | None = None) -> None:
        self._pool, self.abstain = pool, abstain
        self.classifier = cache(lambda encoder: Classifier(pool, context, encoder, abstain))

    @cached_property
    def majority(self) -> Guess:
        return commonest(self._pool)

    def chances(self, queries: Sequence[Query], encoder: str | None) -> Iterator[dict[str, float]]:
        return self.classifier(encoder).chances([query.text for query in queries])

    def guess(self, control: str, chances: Mapping[str, float], demos: Sequence[Demo]) -> Guess:
        """`demos` are those of the query's prompt, best first. Without any, the classifier answers for a vote."""
        if control == MAJORITY:
            return self.majority
        if control in (VOTE, COPY) and demos:
            label = demos[0].target if control == COPY else commonest(demos).label
        else:
            label = next(iter(chances), self.majority.label)
            if self.abstain is not None and chances.get(label, 0) < _LEAST_SURE:
                label = self.abstain
        return Guess(label, chances.get(label, 0.0))

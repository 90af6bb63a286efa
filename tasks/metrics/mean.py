"""Metrics that are the mean of a score per row, and the ways for a prediction to equal one of its references."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from kshot.data.metric import RESAMPLES, Outcome, WeightedScore
from kshot.stats.scores import RowMean


@dataclass(frozen=True)
class Mean:
    name: str
    row: Callable[[Outcome], float]
    binary: bool = False
    resamples: int = RESAMPLES

    def scorer(self, outcomes: Sequence[Outcome]) -> WeightedScore:
        return mean_of([self.row(outcome) for outcome in outcomes])


class Once:
    """Scores each distinct row once, however many retrievers, seeds and tests ask, and all new rows in one call."""

    def __init__(self, compute: Callable[[Sequence[Outcome]], Sequence[float]]) -> None:
        self._compute = compute
        self._known: dict[Outcome, float] = {}

    def __call__(self, outcome: Outcome) -> float:
        return self.many([outcome])[0]

    def many(self, outcomes: Sequence[Outcome]) -> list[float]:
        if new := [outcome for outcome in dict.fromkeys(outcomes) if outcome not in self._known]:
            self._known.update(zip(new, self._compute(new), strict=True))
        return [self._known[outcome] for outcome in outcomes]


@dataclass(frozen=True)
class RecordedMean(Mean):
    """A mean of scores that are not kshot's own, and may take time or cost money."""

    row: Once
    facts: Mapping[str, str] = field(default_factory=dict, hash=False)
    fee: Callable[[Outcome], float] | None = None

    def scores(self, outcomes: Sequence[Outcome]) -> list[float]:
        return self.row.many(outcomes)

    def scorer(self, outcomes: Sequence[Outcome]) -> WeightedScore:
        return mean_of(self.scores(outcomes))


def mean_of(scores: Sequence[float]) -> WeightedScore:
    return RowMean(scores)


def exact(outcome: Outcome) -> bool:
    # Predictions arrive stripped, so none could equal a reference with a space at its edge.
    return outcome.prediction.strip() in map(str.strip, outcome.references)


def normalized(outcome: Outcome) -> bool:
    return outcome.prediction.lower().split() in (reference.lower().split() for reference in outcome.references)


def same_slots(outcome: Outcome) -> bool:
    """Whether two dialogue states, written "slot: value, slot: value", hold the same set of pairs."""
    return _pairs(outcome.prediction) in map(_pairs, outcome.references)


def _pairs(state: str) -> set[str]:
    return {" ".join(pair.split()) for pair in state.split(",")} - {""}

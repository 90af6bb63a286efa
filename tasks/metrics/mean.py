"""A metric that is the mean of a score per row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kshot.metric import RESAMPLES, Outcome, Scorer


@dataclass(frozen=True)
class Mean:
    name: str
    row: Callable[[Outcome], float]
    binary: bool = False
    resamples: int = RESAMPLES

    def scorer(self, outcomes: Sequence[Outcome]) -> Scorer:
        return mean_of([self.row(outcome) for outcome in outcomes])


def mean_of(scores: Sequence[float]) -> Scorer:
    values = np.array(scores, dtype=np.float64)
    return lambda weights: weights @ values / weights.sum(axis=1)

"""From outcomes to a value for each row, which is all that the statistics read and all that a submission keeps."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from kshot.data.metric import Metric, Outcome, WeightedScore
from kshot.errors import KshotError
from kshot.plugin import Floats

Units = NDArray[np.intp]

DIGITS = 10  # sums taken in another order differ beyond these
_BATCH = 2**15  # weights held at once; more would fall out of the processor's cache and run slower


@dataclass(frozen=True, eq=False)
class Scores:
    """One method on one task. `values` has a line for each replicate, a seed or a draw, whose mean is its score."""

    values: Floats
    units: Units  # of each row, numbered from 0; rows of one unit are not independent
    annotations: tuple[Hashable, ...] = ()  # under a label budget, what tells each replicate's from the others'
    margins: tuple[float, float] | None = None  # of the interval, below and above, where the metric knows better
    withheld: str | None = None  # why no interval can be trusted

    @classmethod
    def of(cls, values: Sequence[float] | Floats, units: Sequence[Hashable] | None = None) -> Self:
        """Of one replicate. Without `units`, each row is its own."""
        return cls(np.array([values], dtype=np.float64), numbered(range(len(values)) if units is None else units))

    @property
    def rows(self) -> Floats:
        """Each row's mean over the replicates."""
        return np.asarray(self.values.mean(axis=0).round(DIGITS))


class RowMean:
    """The scorer of a metric that is a mean of the rows' own values."""

    def __init__(self, values: Sequence[float]) -> None:
        self.values = np.array(values, dtype=np.float64)

    def __call__(self, weights: Floats) -> Floats:
        return np.asarray(weights @ self.values / weights.sum(axis=1))


@runtime_checkable
class Bounded(Protocol):
    """A metric whose uncertainty does not show in how its rows vary."""

    def margins(self, outcomes: Sequence[Outcome], weight: float) -> tuple[float, float] | str:
        """How far the 95% interval reaches below and above the score, or why there is none. A row counts `weight`."""


def score(metric: Metric, outcomes: Sequence[Outcome]) -> float:
    if not outcomes:
        raise KshotError("There are no rows to score. Evaluate at least one.")
    return float(metric.scorer(outcomes)(np.ones((1, len(outcomes))))[0])


def scored(metric: Metric, outcomes: Sequence[Outcome], units: Sequence[Hashable] | None = None) -> Scores:
    """A row's value is its own score or, for a metric such as corpus BLEU, the jackknife's pseudo-value."""
    numbers, scorer = numbered(range(len(outcomes)) if units is None else units), metric.scorer(outcomes)
    if isinstance(scorer, RowMean):
        values = scorer.values
    elif len(outcomes) <= metric.resamples:
        values = pseudo_values(scorer, len(outcomes))
    else:
        values = _grouped_pseudo_values(scorer, numbers, metric.resamples)
    own = None
    if isinstance(metric, Bounded):
        own = metric.margins(outcomes, effective_sizes(numbers).sum() / len(outcomes))
    margins, withheld = (None, own) if isinstance(own, str) else (own, None)
    return Scores(values.round(DIGITS)[None], numbers, margins=margins, withheld=withheld)


def joined(replicates: Sequence[Scores], annotations: Sequence[Hashable] = ()) -> Scores:
    if len({len(each.units) for each in replicates}) > 1:
        raise KshotError("Cannot join runs with different rows. Run them on the same data, with the same --limit.")
    margins = [each.margins for each in replicates if each.margins]
    below, above = np.mean(margins or [(0, 0)], axis=0).round(DIGITS).tolist()
    return Scores(
        np.vstack([each.values for each in replicates]),
        replicates[0].units,
        tuple(annotations),
        (below, above) if margins else None,
        next((each.withheld for each in replicates if each.withheld), None),
    )


def numbered(units: Sequence[Hashable]) -> Units:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(unit, len(numbers)) for unit in units], dtype=np.intp)


def effective_sizes(units: Units) -> Floats:
    """The units' sizes, scaled so that their sum, like that of their squares, is Kish's effective number of rows."""
    sizes = np.bincount(units).astype(np.float64)
    return np.asarray(sizes * sizes.sum() / (sizes @ sizes))


def unit_means(values: Floats, units: Units) -> Floats:
    return np.asarray((np.bincount(units, values) / np.bincount(units)).round(DIGITS))


def pseudo_values(scorer: WeightedScore, n: int) -> Floats:
    """The score, plus how much each row moves it."""
    return _jackknife(scorer, np.arange(n))


def batch_sizes(total: int, n: int) -> Iterator[int]:
    size = max(1, _BATCH // n)
    return (min(size, total - start) for start in range(0, total, size))


def _grouped_pseudo_values(scorer: WeightedScore, units: Units, count: int) -> Floats:
    """Leaves out `count` sets of units in turn. A set's value is spread, so that rows vary as much as single ones."""
    count = min(count, units.max() + 1)
    values, whole = _jackknife(scorer, units % count), scorer(np.ones((1, len(units))))
    spread = (values - whole)[units % count] * np.sqrt((units.max() + 1) / count)
    return np.asarray(whole + spread - spread.mean())


def _jackknife(scorer: WeightedScore, parts: Units) -> Floats:
    count, whole, without = parts.max() + 1, scorer(np.ones((1, len(parts)))), np.empty(0)
    if count == 1:
        return whole
    for size in batch_sizes(count, len(parts)):
        left_out = np.arange(len(without), len(without) + size)[:, None]
        without = np.append(without, scorer((parts != left_out).astype(np.float64)))
    return np.asarray(whole + (count - 1) * (without.mean() - without))

"""Every interval and every p that kshot shows. They are over units of rows, and under a budget over annotations too.

Several tasks count once each, whatever their sizes, and are taken as given.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, sqrt
from statistics import fmean
from typing import NamedTuple

import numpy as np

from kshot.errors import KshotError
from kshot.lists import listed
from kshot.plugin import Floats
from kshot.stats import intervals
from kshot.stats.draws import Luck
from kshot.stats.intervals import Interval, UnitValues
from kshot.stats.permutation import sign_flip_p, student_p
from kshot.stats.scores import Scores, Units, effective_sizes, unit_means

SIGNIFICANT = 0.05
ONE_ANNOTATION = "each annotator chose only once, and luck alone can set two annotations far apart. Add --draws 5"


@dataclass(frozen=True, slots=True)
class Estimate:
    """An interval that is `withheld`, for that reason, is the whole scale."""

    score: float
    low: float
    high: float
    withheld: str | None = None


@dataclass(frozen=True, slots=True)
class Difference:
    """A test that is `withheld`, for that reason, has p = 1 and the whole scale for its interval."""

    difference: float
    low: float
    high: float
    p: float
    withheld: str | None = None

    @property
    def significant(self) -> bool:
        return self.p < SIGNIFICANT


def estimate(scores: Scores | Sequence[Scores]) -> Estimate:
    """The mean over the replicates, and over the tasks if there are several, with a 95% interval."""
    tasks: list[Scores] = listed(scores)
    samples = [_sample(each.rows, each.units) for each in tasks]
    mean = fmean(each.mean for each in samples)
    if withheld := next((each.withheld for each in tasks if each.withheld), None):
        return Estimate(mean, 0.0, 1.0, withheld)
    if len(tasks) > 1:
        least = [(max(each.margins or [0]) / intervals.Z) ** 2 for each in tasks]
        interval = intervals.padded(samples, (0, 1), added=2, least=least)
    elif margins := tasks[0].margins:
        interval = mean - margins[0], mean + margins[1]
    else:
        interval = (intervals.of_shares if _right_or_wrong(tasks) else intervals.of_values)(samples[0])
    luck = Luck.over_tasks([Luck.of(each.values, each.units, each.annotations) for each in tasks])
    return Estimate(mean, *_widened(mean, interval, luck, least=0))


def compare(ours: Scores | Sequence[Scores], theirs: Scores | Sequence[Scores]) -> Difference:
    """Our mean minus theirs, with a 95% interval and a two-sided p, paired by row and task by task."""
    tasks = [_gaps(*pair) for pair in zip(listed(ours), listed(theirs), strict=True)]
    samples = [each.sample for each in tasks]
    mean = fmean(each.mean for each in samples)
    if (lucks := [each.luck for each in tasks if each.luck is not None]) != [each.luck for each in tasks]:
        return Difference(mean, -1.0, 1.0, 1.0, ONE_ANNOTATION)
    if len(tasks) > 1 or _right_or_wrong([*listed(ours), *listed(theirs)]):
        interval = intervals.padded(samples, (-1, 1), added=1)
    else:
        interval = intervals.of_gaps(samples[0])
    below, above = np.linalg.norm([each.unseen for each in tasks], axis=0) / len(tasks)
    interval = mean - hypot(max(mean - interval[0], 0), below), mean + hypot(max(interval[1] - mean, 0), above)
    luck = Luck.over_tasks(lucks)
    p = sign_flip_p(np.concatenate([each.values * each.sizes / each.n for each in samples]))
    if any(each.margins for each in (*listed(ours), *listed(theirs))):
        p = max(
            p,
            student_p(
                mean, np.concatenate([(each.values - each.mean) * each.sizes / each.n for each in samples]) / len(tasks)
            ),
        )
    return Difference(mean, *_widened(mean, interval, luck, least=-1), luck.p(mean, p))


def holm(ps: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment of p-values, in the order given."""
    order = np.argsort(ps)
    adjusted = np.empty(len(ps))
    adjusted[order] = np.maximum.accumulate(np.asarray(ps)[order] * np.arange(len(ps), 0, -1))
    return [min(float(p), 1.0) for p in adjusted]


class _Gaps(NamedTuple):
    sample: UnitValues
    unseen: Interval  # margins that a metric has beyond what its rows show
    luck: Luck | None  # None if it cannot be known


def _gaps(ours: Scores, theirs: Scores) -> _Gaps:
    """One side may have several rounds of the other's replicates, as a mean over shuffles has."""
    (a, rows), (b, their_rows) = ours.values.shape, theirs.values.shape
    if rows != their_rows:
        remedy = "Run them on the same data, with the same --limit."
        raise KshotError(f"Cannot pair a run of {rows} rows with one of {their_rows}. {remedy}")
    if (count := max(a, b)) % min(a, b):
        raise KshotError(f"Cannot pair {a} seeds or draws with {b}. Run both with the same ones.")
    units = min(ours.units, theirs.units, key=np.max)  # a partial record may not know its own
    sample = _sample(ours.rows - theirs.rows, units)
    (our_below, our_above), (their_below, their_above) = _unseen(ours), _unseen(theirs)
    unseen = hypot(our_below, their_above), hypot(our_above, their_below)

    sides = [each.annotations * (count // len(each.values)) for each in (ours, theirs) if each.annotations]
    distinct = sorted(len(set(side)) for side in sides)
    rivals = len(set(sides)) == 2
    if rivals and distinct == [1, 1]:
        return _Gaps(sample, unseen, None)
    gaps = np.resize(ours.values, (count, rows)) - np.resize(theirs.values, (count, rows))
    return _Gaps(
        sample, unseen, Luck.of(gaps, units, list(zip(*sides, strict=True)), alone=rivals and distinct[0] == 1)
    )


def _unseen(scores: Scores) -> Interval:
    sample = _sample(scores.rows, scores.units)
    shown = intervals.Z**2 * sample.squares_about(sample.mean) / sample.n**2
    below, above = (sqrt(max(side**2 - shown, 0)) for side in scores.margins or (0, 0))
    return below, above


def _sample(values: Floats, units: Units) -> UnitValues:
    if not len(values):
        raise KshotError("There are no rows to score. Evaluate at least one.")
    return UnitValues(unit_means(values, units), effective_sizes(units))


def _right_or_wrong(scores: Sequence[Scores]) -> bool:
    return all(np.isin(each.values, (0, 1)).all() for each in scores)


def _widened(mean: float, interval: Interval, luck: Luck, least: float) -> Interval:
    """By the annotations' luck. It holds the mean, and stays on the scale."""
    below, above = (hypot(max(side, 0), luck.margin()) for side in (mean - interval[0], interval[1] - mean))
    return min(max(mean - below, least), mean), max(min(mean + above, 1.0), mean)

"""95% intervals for the mean of a sample of units. `sizes` are the units' effective sizes: all 1 for single rows."""

from collections.abc import Sequence
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np
from scipy import stats

from kshot.plugin import Floats
from kshot.stats.scores import batch_sizes

Z = float(stats.norm.ppf(0.975))
TIE = 1e-12  # sums taken in another order differ by rounding
_BOOTSTRAPS = 2000
_FEW = 10  # fewer units than this cannot show how much units vary

Interval = tuple[float, float]


class UnitValues(NamedTuple):
    values: Floats
    sizes: Floats

    @property
    def n(self) -> float:
        return float(self.sizes.sum())

    @property
    def mean(self) -> float:
        return float(self.sizes @ self.values) / self.n

    def squares_about(self, centre: float) -> float:
        return float(np.sum((self.sizes * (self.values - centre)) ** 2))


def wilson(share: float, n: float) -> Interval:
    """Wilson's score interval. scipy's takes whole counts only."""
    centre = (n * share + Z**2 / 2) / (n + Z**2)
    half = Z * sqrt(n * share * (1 - share) + Z**2 / 4) / (n + Z**2)
    return (centre - half if share > 0 else 0.0), (centre + half if share < 1 else 1.0)


def of_shares(sample: UnitValues) -> Interval:
    """Wilson's, for as many right-or-wrong rows as would vary as little as these means over seeds and units."""
    n, mean = sample.n, min(max(sample.mean, 0), 1)
    if (most := mean * (1 - mean)) > TIE:
        # The z² further rows, as variable as rows can be, keep a small sample from looking steadier than it is.
        n *= (n + Z**2) * most / (sample.squares_about(mean) + Z**2 * most)
    return wilson(mean, n)


def of_values(sample: UnitValues) -> Interval:
    low, high = _bootstrap(sample)
    if sample.n < _FEW or min(high - low, low, 1 - high) < TIE:
        # The units say too little about their spread. No mean of values in [0, 1] varies more than a proportion does.
        widest = wilson(min(max(sample.mean, 0), 1), sample.n)
        low, high = min(low, widest[0]), max(high, widest[1])
    return low, high


def of_gaps(sample: UnitValues) -> Interval:
    (low, high), mean = _bootstrap(sample), sample.mean
    if min(int(np.count_nonzero(sample.values)), sample.n) < _FEW or min(high - low, abs(low), abs(high)) < TIE:
        # The units say too little about their spread, so allow for unseen ones with a gap of -1 or 1.
        unseen = 1 - 0.025 ** (1 / sample.n)  # the share that a sample of this size can miss altogether
        low, high = mean - hypot(mean - low, unseen * (1 + mean)), mean + hypot(high - mean, unseen * (1 - mean))
    return low, high


def padded(samples: Sequence[UnitValues], ends: Interval, added: float, least: Sequence[float] = ()) -> Interval:
    """For the mean of several samples' means: Wald's, after `added` rows at each end are shared among them.

    Rows that all agree need them (Price and Bonett). `least` has a floor for each sample's variance.
    """
    each, centres, variances = added / len(samples), [], []
    for sample in samples:
        n = sample.n + 2 * each
        centres.append(centre := (sample.n * sample.mean + each * sum(ends)) / n)
        variances.append((sample.squares_about(centre) + each * sum((end - centre) ** 2 for end in ends)) / n**2)
    half = Z * sqrt(np.maximum(variances, least or 0).sum()) / len(samples)
    return float(np.mean(centres)) - half, float(np.mean(centres)) + half


def _bootstrap(sample: UnitValues) -> Interval:
    """The span of the percentile interval and Efron's BCa, with Student's t in place of the normal quantile.

    BCa alone covers too seldom on few units, where an outlier passes for skew. scipy's finds the acceleration by a
    jackknife, whose time is quadratic in the units; a sixth of the resamples' skewness is the same to first order.
    """
    random, count, observed = np.random.default_rng(0), len(sample.values), sample.mean
    totals, n = sample.values * sample.sizes, max(sample.n, 2)
    draws = (random.integers(count, size=(size, count)) for size in batch_sizes(_BOOTSTRAPS, count))
    means = np.concatenate([totals[drawn].sum(axis=1) / sample.sizes[drawn].sum(axis=1) for drawn in draws])
    if np.ptp(means) < TIE:
        return observed, observed
    below = (np.sum(means < observed - TIE) + np.sum(means <= observed + TIE) + 1) / (2 * len(means) + 2)
    bias = stats.norm.ppf(below)
    acceleration = np.mean(((means - means.mean()) / means.std()) ** 3) / 6
    plain = stats.t.ppf([0.025, 0.975], n - 1) * sqrt(n / (n - 1))
    corrected = bias + (bias + plain) / np.maximum(1 - acceleration * (bias + plain), TIE)
    ends = np.append(np.quantile(means, stats.norm.cdf([*plain, *corrected])), observed)
    return float(ends.min()), float(ends.max())

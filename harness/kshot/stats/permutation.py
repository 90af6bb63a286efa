"""The paired tests of a sum."""

import numpy as np
from scipy import stats

from kshot.data.metric import RESAMPLES
from kshot.plugin import Floats
from kshot.stats.intervals import TIE
from kshot.stats.scores import batch_sizes

_ENOUGH = 200  # flips as extreme as the data, after which p is known to about 7% of itself


def sign_flip_p(gaps: Floats) -> float:
    """The share of flips of the signs under which the sum is as far from 0. With gaps of one size it is McNemar's."""
    gaps = gaps[gaps != 0]
    if not (n := len(gaps)):
        return 1.0
    if np.ptp(np.abs(gaps)) == 0:
        return float(stats.binomtest(int(np.sum(gaps > 0)), n).pvalue)
    terms = gaps / n
    if 2**n <= RESAMPLES:
        flips = np.arange(2**n)[:, None] >> np.arange(n) & 1
        return float(np.mean(_as_extreme(flips.astype(np.float64), terms)))
    return min(_sampled(terms), _bound(terms))


def student_p(total: float, residuals: Floats) -> float:
    """For pseudo-values, of which a few may hold all the variance. Those few are the degrees of freedom."""
    if (variance := float(residuals @ residuals)) < TIE**2:
        return 0.0
    return float(2 * stats.t.sf(abs(total) / variance**0.5, variance**2 / np.sum(residuals**4)))


def _as_extreme(flips: Floats, terms: Floats) -> Floats:
    return np.asarray(np.abs((1.0 - 2 * flips) @ terms) >= abs(terms.sum()) - TIE)


def _sampled(terms: Floats) -> float:
    """Besag and Clifford's sequential test, in which only a small p costs all the resamples."""
    random, tried, extreme = np.random.default_rng(1), 0, 0
    for size in batch_sizes(RESAMPLES - 1, len(terms)):
        flips = random.integers(2, size=(size, len(terms)), dtype=np.bool_).astype(np.float64)
        hits = np.flatnonzero(_as_extreme(flips, terms))
        if extreme + len(hits) >= _ENOUGH:
            return _ENOUGH / (tried + int(hits[_ENOUGH - extreme - 1]) + 1)
        tried, extreme = tried + size, extreme + len(hits)
    return (extreme + 1) / (tried + 1)


def _bound(terms: Floats) -> float:
    """Chernoff's bound on the exact p. It reaches below what sampling can, as a correction for many tests needs."""
    rates = np.geomspace(1, 100, 20) * abs(terms.sum()) / (terms @ terms)
    logs = [np.sum(np.logaddexp(rate * terms, -rate * terms) - np.log(2)) - rate * abs(terms.sum()) for rate in rates]
    return float(2 * np.exp(min(logs)))

"""Scores as every table shows them: out of 100, to one decimal."""

from kshot.results.statistics import Difference, Estimate

SIGNIFICANT = 0.05


def points(score: float) -> str:
    return f"{100 * score:.1f}"


def with_interval(score: Estimate) -> str:
    return f"{points(score.score)} [{points(score.low)}, {points(score.high)}]"


def difference(gain: Difference) -> str:
    return f"{100 * gain.difference:+.1f} [{100 * gain.low:+.1f}, {100 * gain.high:+.1f}]"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"

"""The luck of an annotation. It is shared by all rows, so only several annotations can show it.

Rows and annotations are crossed random effects. The margin from the rows and that from the annotations are added in
squares, less the noise that both of them hold.
"""

from collections.abc import Hashable, Sequence
from math import log, sqrt
from typing import NamedTuple, Self

import numpy as np
from scipy import optimize, stats

from kshot.lists import grouped
from kshot.plugin import Floats
from kshot.stats.scores import Units, effective_sizes, unit_means

_LEAST_P = 1e-300


class Luck(NamedTuple):
    variance: float = 0  # of the mean, judged by how the annotations' scores differ
    freedom: float = 1  # its degrees of
    noise: float = 0  # the part of `variance` that the rows' own interval already has

    @classmethod
    def of(cls, values: Floats, units: Units, annotations: Sequence[Hashable], alone: bool = False) -> Self:
        """`values` has a line for each of `annotations`. `alone` adds the luck of one more, which is not repeated."""
        lines = grouped(range(len(annotations)), annotations.__getitem__).values()
        if (count := len(lines)) < 2:
            return cls()
        sizes = effective_sizes(units)
        table = np.array([unit_means(values[at].mean(axis=0), units) for at in lines])
        scores = table @ sizes / sizes.sum()
        residuals = (table - table.mean(axis=0) - (scores - scores.mean())[:, None]) * sizes
        noise = np.sum(residuals**2) / (count - 1) / (sizes.sum() * max(sizes.sum() - 1, 1))
        share = 1 / count + alone
        return cls(float(scores.var(ddof=1)) * share, count - 1, float(noise) * share)

    @classmethod
    def over_tasks(cls, tasks: Sequence["Luck"]) -> Self:
        """Of their mean. Each task has annotations of its own; the degrees of freedom are Satterthwaite's."""
        if not (total := sum(each.variance for each in tasks)):
            return cls()
        freedom = total**2 / sum(each.variance**2 / each.freedom for each in tasks)
        return cls(total / len(tasks) ** 2, freedom, sum(each.noise for each in tasks) / len(tasks) ** 2)

    def margin(self, level: float = 0.05) -> float:
        if not self.variance:
            return 0
        t, z = stats.t.isf(level / 2, self.freedom), stats.norm.isf(level / 2)
        return sqrt(max(min(t, 1e100) ** 2 * self.variance - z**2 * self.noise, 0))

    def p(self, difference: float, rows_p: float) -> float:
        """The level at which the margin of the rows, which alone give `rows_p`, and this one just reach 0."""
        if not self.variance or rows_p == 1:
            return rows_p
        rows_p = max(rows_p, _LEAST_P)
        error = abs(difference) / stats.norm.isf(rows_p / 2)

        def beyond(log_level: float) -> float:
            level = np.exp(log_level)
            return float(np.hypot(stats.norm.isf(level / 2) * error, self.margin(level)) - abs(difference))

        if not difference or beyond(log(rows_p)) <= 0:
            return rows_p
        return float(np.exp(optimize.brentq(beyond, log(rows_p), 0)))

"""Finds the cheapest candidate within a tolerance of the best, without asking every candidate about every row.

All candidates answer the same rows, a round at a time. After each round, a candidate is eliminated if its paired
interval shows that it will not be chosen. Where the budget cannot pay for all the rest, the least promising are cut
too, so that the number of candidates shrinks as 1 / rows.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, log
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np

from kshot.plugin import Floats
from kshot.stats.intervals import TIE, UnitValues, padded
from kshot.stats.scores import DIGITS, Scores, effective_sizes, unit_means

ROUND, LEAST_ROUND = 20, 5  # rows
_SHARE_OF_THE_GRID, _LEAST_ROWS_EACH = 0.25, 80  # the race's own budget, where the user sets no lower limit
_SAME_COST = 1.1  # costs within this factor of each other count as equal

Status = Literal["chosen", "undecided", "behind", "no better", "cut", "not tried"]
C = TypeVar("C", bound=Hashable)


class Placing(NamedTuple):
    """How many rows a candidate answered, its score on them, and why it went no further."""

    rows: int = 0
    score: float = 0
    status: Status = "not tried"


@dataclass(frozen=True)
class Race(Generic[C]):
    """A race among the keys of `costs`. One that costs 0 needs no model. Under a tight limit the last are not tried.

    `shares` gives, for each candidate, the share of the user's limits that each row's answer is expected to take.
    """

    costs: Mapping[C, float]
    rows: int
    tolerance: float
    shares: Callable[[], Mapping[C, Floats | float]] = dict

    def run(self, ask: Callable[[Sequence[C], int], Mapping[C, Scores]]) -> dict[C, Placing]:
        """`ask` takes some candidates and a number of rows, and gives their scores on the first so many."""
        placings = dict.fromkeys(self.costs, Placing())
        racing, rows = self.first_round()
        while True:
            scores = ask(racing, rows)
            means = {candidate: round(float(scores[candidate].rows.mean()), DIGITS) for candidate in racing}
            margins = {}
            for candidate in racing:
                margin, status = self._margin(candidate, scores, means)
                placings[candidate] = Placing(rows, means[candidate], status if margin < 0 else "cut")
                if margin >= 0:
                    margins[candidate] = margin
            survivors = sorted(margins, key=lambda candidate: -margins[candidate])
            racing, next_rows = self._next_round(survivors, rows, placings)
            if next_rows == rows or len(racing) == 1:
                break
            rows = next_rows
        chosen = self.choice(means)
        for candidate in survivors:
            placings[candidate] = placings[candidate]._replace(status="chosen" if candidate == chosen else "undecided")
        return placings

    def first_round(self) -> tuple[list[C], int]:
        """The candidates that start, and their number of rows."""
        return self._next_round(list(self.costs), 0, {})

    def most_answers(self) -> int:
        """The most that the model may be asked for."""
        prices = [prices.min() for candidate, prices in self._prices().items() if self.costs[candidate]]
        return int(min(len(prices) * self.rows, round(1 / min(prices), 6)))

    def choice(self, means: Mapping[C, float]) -> C:
        """Of the cheapest candidates that are within the tolerance of the best, the best."""
        good = [candidate for candidate, mean in means.items() if mean >= max(means.values()) - self.tolerance - TIE]
        cheapest = min(good, key=self.costs.__getitem__)
        return self._leader({other: means[other] for other in good if not self._is_cheaper(cheapest, other)})

    def _leader(self, means: Mapping[C, float]) -> C:
        in_order = [candidate for candidate in self.costs if candidate in means]
        return min(in_order, key=lambda candidate: (-means[candidate], self.costs[candidate]))

    def _is_cheaper(self, one: C, other: C) -> bool:
        return self.costs[one] * _SAME_COST < self.costs[other]

    def _margin(self, candidate: C, scores: Mapping[C, Scores], means: Mapping[C, float]) -> tuple[float, Status]:
        """A candidate stays in while it may yet displace both the leader and the choice so far.

        Against a dearer rival it must come within the tolerance, and against any other it must lead by that much. The
        margin is by how far the top of its interval clears that. A negative one eliminates it, as the status says.
        """
        chosen = self.choice(means)
        if candidate == chosen:
            return inf, "chosen"
        margins: list[tuple[float, Status]] = []
        for rival in {self._leader(means), chosen} - {candidate}:
            ours = scores[candidate]
            gaps = UnitValues(unit_means(ours.rows - scores[rival].rows, ours.units), effective_sizes(ours.units))
            _, top = padded([gaps], (-1, 1), added=0.5)
            needed = -self.tolerance if self._is_cheaper(candidate, rival) else self.tolerance
            margins.append((top - needed, "behind" if top < 0 else "no better"))
        return min(margins)

    def _next_round(self, survivors: Sequence[C], done: int, placings: Mapping[C, Placing]) -> tuple[list[C], int]:
        """As many survivors as the budget allows, from the most promising, and the row that they go on to."""
        prices, rows = self._prices(), min(self.rows, done + ROUND)
        left = 1 + TIE - sum(prices[candidate][: placing.rows].sum() for candidate, placing in placings.items())
        paid = [candidate for candidate in survivors if self.costs[candidate]]
        free = [candidate for candidate in survivors if not self.costs[candidate]]
        usual_price = np.mean([prices[candidate] for candidate, cost in self.costs.items() if cost])
        last_row = min(self.rows, 1 / (4 * usual_price))  # two finalists may take half of the budget

        def this_round() -> float:
            return float(sum(prices[candidate][done:rows].sum() for candidate in (*paid, *free)))

        def all_rounds() -> float:
            later_rows = rows * log(max(last_row / rows, 1))
            return this_round() * (1 + later_rows / (rows - done))

        while done < ROUND and rows - done > LEAST_ROUND and all_rounds() > left:
            rows -= 1
        while len(paid) > 2 and rows > done and all_rounds() > left:
            paid.pop()
        while rows > done and this_round() > left:
            rows -= 1
        return [candidate for candidate in survivors if candidate in (*paid, *free)], rows

    def _prices(self) -> dict[C, Floats]:
        """For each candidate and row, the share of the budget that the answer takes."""
        rows_each = max(_SHARE_OF_THE_GRID * self.rows, _LEAST_ROWS_EACH)
        answers = max(rows_each * sum(map(bool, self.costs.values())), 2 * self.rows)
        shares = self.shares()
        return {
            candidate: np.maximum(shares.get(candidate, 0), np.full(self.rows, bool(cost) / answers))
            for candidate, cost in self.costs.items()
        }

"""Finds the cheapest option within a tolerance of the best, without asking every candidate about every row.

A candidate is a prompt for a model, whose answers cost requests. Its options are the ways to use them: for every row,
or in a cascade. All candidates answer the same rows, a round at a time. After each round, a candidate is eliminated if
the paired intervals show that none of its options will be chosen. Where the budget cannot pay for all the rest, the
least promising are cut too, so that the number of candidates shrinks as 1 / rows. In the first rounds, the neighbours
of the best candidates join.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, log
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from kshot.plugin import Floats
from kshot.stats.intervals import TIE, UnitValues, padded
from kshot.stats.scores import DIGITS, Scores, effective_sizes, unit_means

ROUND, LEAST_ROUND = 20, 5  # rows
# The race's own budget, where the user sets no lower limit: so many rows for each of at most so many candidates.
_SHARE_OF_THE_ROWS, _LEAST_ROWS_EACH, _MOST_PAID_FOR = 0.18, 80, 20
_JOINING_ROWS, _FOR_JOINING = 3 * ROUND, 0.6  # candidates join up to this row, and this share of the budget
_FOLDS = 10
_SAME_COST = 1.1  # costs within this factor of each other count as equal

Status = Literal["chosen", "undecided", "behind", "no better", "cut", "too slow", "too long", "not tried"]
C = TypeVar("C", bound=Hashable)


class Priced(Protocol):
    @property
    def scores(self) -> Scores: ...

    @property
    def cost(self) -> float: ...


P = TypeVar("P", bound=Priced)


class _Part(NamedTuple):
    scores: Scores
    cost: float


class Placing(NamedTuple):
    """How many rows a candidate answered, the position of its most promising option, and why it went no further."""

    rows: int = 0
    option: int = 0
    status: Status = "not tried"


def mean(option: Priced) -> float:
    return round(float(option.scores.rows.mean()), DIGITS)


def leader(options: Sequence[P]) -> P:
    """The best. Of equals, the cheapest, and then the first."""
    return min(options, key=lambda option: (-mean(option), option.cost))


def choice(options: Sequence[P], tolerance: float) -> P:
    """Of the cheapest options that are within the tolerance of the best, the best."""
    least = mean(leader(options)) - tolerance - TIE
    good = [option for option in options if mean(option) >= least]
    cheapest = min(good, key=lambda option: option.cost)
    return leader([option for option in good if not is_cheaper(cheapest, option)])


def out_of_fold(options: Sequence[Priced], tolerance: float) -> list[int]:
    """For each row, the position of the option that is chosen without that row's fold."""
    folds = options[0].scores.units % _FOLDS
    positions = {}
    for fold in np.unique(folds):
        rest = folds != fold if folds.any() else folds == 0
        others = [_Part(Scores.of(option.scores.rows[rest]), option.cost) for option in options]
        positions[fold] = others.index(choice(others, tolerance))
    return [positions[fold] for fold in folds]


def is_cheaper(one: Priced, other: Priced) -> bool:
    return one.cost * _SAME_COST < other.cost


@dataclass(frozen=True)
class Race(Generic[C]):
    """Under a tight limit the last of the `starters` are not tried. Those that are `free` ask no model.

    `size` counts all the candidates that may join. `shares` gives, for some candidates, the share of the user's limits
    that each row's answer is expected to take. `neighbours` takes the survivors, and gives those that may join.
    """

    starters: Sequence[C]
    size: int
    rows: int
    tolerance: float
    free: Sequence[C] = ()
    shares: Callable[[Sequence[C]], Mapping[C, Floats | float]] = lambda _: {}
    neighbours: Callable[[Sequence[C]], Iterable[C]] = lambda _: ()

    def run(self, ask: Callable[[Sequence[C], int], Mapping[C, Sequence[Priced] | Status]]) -> dict[C, Placing]:
        """`ask` gives some candidates' options on the first so many rows or, for one that cannot ship, its status."""
        placings = dict.fromkeys([*self.starters, *self.free], Placing())
        (racing, rows), stage = self.first_round(), 0
        while True:
            survivors = self._survivors(ask(racing, rows), rows, placings)
            racing, next_rows = self._next_round(survivors, rows, placings)
            ended = next_rows == rows or len(racing) < 2
            if (
                rows <= _JOINING_ROWS
                and stage < rows // ROUND + 3 * ended
                and (new := self._joining(survivors, rows, placings))
            ):
                racing, stage = [*survivors, *new], stage + 1
            elif ended:
                return placings | {other: placings[other]._replace(status="undecided") for other in survivors[1:]}
            else:
                rows = next_rows

    def first_round(self) -> tuple[list[C], int]:
        """The candidates that start, and their number of rows."""
        return self._next_round([*self.starters, *self.free], 0, {})

    def most_answers(self) -> int:
        """The most that the model may be asked for."""
        least = min(prices.min() for prices in self._prices(self.starters).values())
        return int(min(self.size * self.rows, round(1 / least, 6)))

    def _survivors(
        self, found: Mapping[C, Sequence[Priced] | Status], rows: int, placings: dict[C, Placing]
    ) -> list[C]:
        """Notes the placings. The choice so far comes first, then the most promising of those that may displace it."""
        racing = {
            candidate: own
            for candidate in (*placings, *found)
            if not isinstance(own := found.get(candidate, "cut"), str)
        }
        placings |= {candidate: Placing(rows, 0, own) for candidate, own in found.items() if isinstance(own, str)}
        options, margins = [option for own in racing.values() for option in own], {}
        if not options:
            return []
        best, chosen = leader(options), choice(options, self.tolerance)
        for candidate, own in racing.items():
            (margin, status), position = max(
                (self._margin(option, best, chosen), -place) for place, option in enumerate(own)
            )
            placings[candidate] = Placing(rows, -position, status if margin < 0 or margin == inf else "cut")
            if margin >= 0:
                margins[candidate] = margin
        return sorted(margins, key=lambda candidate: -margins[candidate])

    def _margin(self, option: Priced, best: Priced, chosen: Priced) -> tuple[float, Status]:
        """An option stays in while it may yet displace both the leader and the choice so far.

        Against a dearer rival it must come within the tolerance, and against any other it must lead by that much. The
        margin is by how far the top of its interval clears that. A negative one eliminates it, as the status says.
        """
        if option is chosen:
            return inf, "chosen"
        margins: list[tuple[float, Status]] = []
        for rival in (rival for rival in (best, chosen) if rival is not option):
            ours = option.scores
            gaps = UnitValues(unit_means(ours.rows - rival.scores.rows, ours.units), effective_sizes(ours.units))
            _, top = padded([gaps], (-1, 1), added=0.5)
            needed = -self.tolerance if is_cheaper(option, rival) else self.tolerance
            margins.append((top - needed, "behind" if top < 0 else "no better"))
        return min(margins)

    def _joining(self, survivors: Sequence[C], rows: int, placings: Mapping[C, Placing]) -> list[C]:
        """The neighbours of the best that are new, as far as the budget pays for the rows that they have missed."""
        left, joining = self._left(placings) - (1 - _FOR_JOINING), []
        for candidate in self.neighbours(survivors):
            if not placings.get(candidate, Placing()).rows and candidate not in joining:
                left -= self._prices([candidate])[candidate][:rows].sum()
                if left < 0:
                    break
                joining.append(candidate)
        return joining

    def _next_round(self, survivors: Sequence[C], done: int, placings: Mapping[C, Placing]) -> tuple[list[C], int]:
        """As many survivors as the budget allows, from the most promising, and the row that they go on to."""
        prices, rows, left = self._prices(survivors), min(self.rows, done + ROUND), self._left(placings)
        paid = [candidate for candidate in survivors if candidate not in self.free]
        free = [candidate for candidate in survivors if candidate in self.free]
        usual_price = np.mean([prices[candidate] for candidate in paid] or 1)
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

    def _left(self, placings: Mapping[C, Placing]) -> float:
        prices = self._prices([candidate for candidate, placing in placings.items() if placing.rows])
        return 1 + TIE - float(sum(own[: placings[candidate].rows].sum() for candidate, own in prices.items()))

    def _prices(self, candidates: Sequence[C]) -> dict[C, Floats]:
        """For each candidate and row, the share of the budget that the answer takes."""
        rows_each = max(_SHARE_OF_THE_ROWS * self.rows, _LEAST_ROWS_EACH)
        answers, shares = max(rows_each * min(self.size, _MOST_PAID_FOR), 2 * self.rows), self.shares(candidates)
        return {
            candidate: np.maximum(shares.get(candidate, 0), np.full(self.rows, (candidate not in self.free) / answers))
            for candidate in candidates
        }

"""Plans --max-requests and --max-spend, so that a tuning ends within them and is not stopped by them.

An answer from the cache counts as if it were computed. So a tuning that is repeated or resumed takes the same course.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from kshot.evaluation.trials import Trial
from kshot.models.base import Model
from kshot.models.meter import Meter, Usage
from kshot.plugin import Floats
from kshot.prompting.builder import REASONING_TOKENS
from kshot.stats.intervals import TIE

_PLANNED_SPEND = 0.95  # of the limit, since only a server's reply says what it cost
_LONGER_REPLIES = 1.5  # than any candidate's so far, which are allowed for where no answer is left to correct by
_NOTHING = 1e-30  # stands for a limit of 0


@dataclass(frozen=True)
class Needs:
    """The most that each of some rows takes of a model."""

    model: Model
    requests: Floats
    money: Floats  # for the tokens read, and for those written
    fees: Floats  # of a judge

    @classmethod
    def of(cls, trial: Trial, model: Model, asks_model: bool = True, controls: bool = False) -> Self:
        """With `controls`, a judge grades their answers too."""
        asked, grading = [built.requests if asks_model else () for built in trial.built], trial.grading(controls)
        usages = [Usage.total(map(model.usage, requests if model.prices else ())) for requests in asked]
        return cls(
            model,
            np.array([len(requests) + charge.requests for requests, charge in zip(asked, grading, strict=True)], float),
            np.array([_money(model, usage) for usage in usages], float),
            np.array([charge.cost for charge in grading], float),
        )

    def after(self, paid: int) -> Self:
        """With nothing for the first so many rows."""
        due = np.arange(len(self.requests)) >= paid
        return replace(self, requests=self.requests * due, money=self.money * due[:, None], fees=self.fees * due)


@dataclass
class _Experience:
    """The money for a model's answers so far, for the tokens read and for those written."""

    estimated: Floats = field(default_factory=lambda: np.zeros(2))
    counted: Floats = field(default_factory=lambda: np.zeros(2))
    highest_ratio: Floats = field(default_factory=lambda: np.zeros(2))  # of the two, by any candidate in any round


class Budget:
    """A share is that of the tighter limit, from 0 to 1."""

    def __init__(self, meter: Meter) -> None:
        self._meter, self._known = meter, defaultdict[Model, _Experience](_Experience)
        self._max_requests, self._max_spend = meter.settings.max_requests, meter.settings.max_spend

    @property
    def is_limited(self) -> bool:
        return self._max_requests is not None or self._max_spend is not None

    def learn(self, needs: Needs, rows: slice, counted: Usage) -> None:
        """What the answers for some rows have taken."""
        known, estimated, money = self._known[needs.model], needs.money[rows].sum(axis=0), _money(needs.model, counted)
        known.estimated += estimated
        known.counted += money
        known.highest_ratio = np.maximum(known.highest_ratio, money / np.maximum(estimated, _NOTHING))

    def costs(self, needs: Needs, at_most: bool = False) -> Floats:
        """Each row's. Estimates are scaled as the answers so far suggest or, `at_most`, as the dearest of them do."""
        known = self._known[needs.model]
        scale = np.divide(known.counted, known.estimated, out=np.ones(2), where=known.estimated > 0)
        if at_most and known.estimated.any():
            read, written = known.highest_ratio
            scale = np.array([read, max(written, min(1, _LONGER_REPLIES * written))])
        return np.asarray(needs.money @ scale + needs.fees)

    def shares(self, needs: Needs, at_most: bool = False) -> Floats:
        return self.share(needs.requests, self.costs(needs, at_most))

    def used(self) -> float:
        """By every call so far, also those of an encoder and those that were made twice."""
        return float(self.share(self._meter.job.requests, self._meter.job.cost))

    def rows_within(self, needs: list[Needs]) -> int:
        """How many rows the rest pays for. The meter sends no request whose estimate would not fit."""

        def dearest(need: Needs) -> float:
            room = Usage(0, REASONING_TOKENS if need.model.reasoning == "needs room" else 0)
            return float(self.share(0, need.money.sum(axis=1) + _money(need.model, room).sum() + need.fees).max())

        in_flight = max(map(dearest, needs))
        shares = np.sum([self.shares(need, at_most=True) for need in needs], axis=0)
        return int(np.sum(self.used() + shares.cumsum() + in_flight <= 1 + TIE))

    def share(self, requests: Floats | float, costs: Floats | float) -> Floats:
        most_requests = np.inf if self._max_requests is None else self._max_requests or _NOTHING
        most_spend = np.inf if self._max_spend is None else _PLANNED_SPEND * self._max_spend or _NOTHING
        return np.asarray(np.maximum(np.divide(requests, most_requests), np.divide(costs, most_spend)))


def _money(model: Model, usage: Usage) -> Floats:
    return np.array(model.prices.parts(usage) if model.prices else (0.0, 0.0))

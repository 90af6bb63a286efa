"""Plans --max-requests and --max-spend, so that a tuning ends within them and is not stopped by them.

An answer from the cache counts as if it were computed. So a tuning that is repeated or resumed takes the same course.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kshot.evaluation.trials import Trial
from kshot.models.base import Model
from kshot.models.meter import Usage
from kshot.plugin import Floats
from kshot.prompting.builder import REASONING_TOKENS
from kshot.stats.intervals import TIE

_PLANNED_SPEND = 0.95  # of the limit, since only a server's reply says what it cost
_LONGER_REPLIES = 1.5  # than any candidate's so far, which are allowed for where no answer is left to correct by
_NOTHING = 1e-30  # stands for a limit of 0


@dataclass(frozen=True)
class Needs:
    """The most that each of some rows takes. Tokens are estimated only if there are prices."""

    requests: Floats
    tokens: Floats  # read and written
    fees: Floats  # of a judge

    @classmethod
    def of(cls, trial: Trial, model: Model, asks_model: bool = True, controls: bool = False) -> Self:
        """With `controls`, a judge grades their answers too."""
        asked, grading = [built.requests if asks_model else () for built in trial.built], trial.grading(controls)
        usages = [Usage.total(map(model.usage, requests if model.prices else ())) for requests in asked]
        return cls(
            np.array([len(requests) + charge.requests for requests, charge in zip(asked, grading, strict=True)], float),
            np.array([(usage.input, usage.output) for usage in usages], float),
            np.array([charge.cost for charge in grading], float),
        )


class Budget:
    """A share is that of the tighter limit, from 0 to 1."""

    def __init__(self, model: Model) -> None:
        self._model, self._meter, self._prices = model, model.meter, np.array(model.prices or (0, 0)) / 1e6
        self._max_requests, self._max_spend = model.settings.max_requests, model.settings.max_spend
        self._estimated, self._counted = np.zeros(2), np.zeros(2)  # tokens read and written, of the answers so far
        self._highest_ratio = np.zeros(2)  # of counted to estimated tokens, by any candidate in any round

    @property
    def is_limited(self) -> bool:
        return self._max_requests is not None or self._max_spend is not None

    def learn(self, estimated: Floats, counted: Usage) -> None:
        """The tokens that a candidate's answers were thought to take, and those that they took."""
        tokens = np.array([counted.input, counted.output])
        self._estimated += estimated
        self._counted += tokens
        self._highest_ratio = np.maximum(self._highest_ratio, tokens / np.maximum(estimated, 1))

    def costs(self, needs: Needs, at_most: bool = False) -> Floats:
        """Each row's. Estimates are scaled as the answers so far suggest or, `at_most`, as the dearest of them do."""
        scale = np.divide(self._counted, self._estimated, out=np.ones(2), where=self._estimated > 0)
        if at_most and self._estimated.any():
            read, written = self._highest_ratio
            scale = np.array([read, max(written, min(1, _LONGER_REPLIES * written))])
        return np.asarray(needs.tokens * scale @ self._prices + needs.fees)

    def shares(self, needs: Needs, at_most: bool = False) -> Floats:
        return self.share(needs.requests, self.costs(needs, at_most))

    def used(self) -> float:
        """By every call so far, also those of an encoder and those that were made twice."""
        return float(self.share(self._meter.job.requests, self._meter.job.cost))

    def rows_within(self, needs: list[Needs]) -> int:
        """How many rows the rest pays for. The meter sends no request whose estimate would not fit."""
        room = (0, REASONING_TOKENS if self._model.reasoning == "needs room" else 0)
        in_flight = max(self.share(0, (need.tokens + room) @ self._prices + need.fees).max() for need in needs)
        shares = np.sum([self.shares(need, at_most=True) for need in needs], axis=0)
        return int(np.sum(self.used() + shares.cumsum() + in_flight <= 1 + TIE))

    def share(self, requests: Floats | float, costs: Floats | float) -> Floats:
        most_requests = np.inf if self._max_requests is None else self._max_requests or _NOTHING
        most_spend = np.inf if self._max_spend is None else _PLANNED_SPEND * self._max_spend or _NOTHING
        return np.asarray(np.maximum(np.divide(requests, most_requests), np.divide(costs, most_spend)))

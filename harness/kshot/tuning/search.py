"""The race of one tuning: its candidates, what they may cost, and what each round asks of the models."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import zip_longest

import numpy as np

from kshot.errors import KshotError, log
from kshot.evaluation.trials import requests
from kshot.models.base import Generation, Model
from kshot.models.meter import Usage
from kshot.plugin import Floats
from kshot.reporting.figures import points
from kshot.tuning.asking import Asking
from kshot.tuning.budget import Budget, Needs
from kshot.tuning.candidates import Candidate, Cascades, Option, scores_of
from kshot.tuning.grid import Point, Space
from kshot.tuning.model_free import ModelFree, Way, thresholds
from kshot.tuning.planner import Planner
from kshot.tuning.race import LEAST_ROUND, Placing, Race, Status, leader, mean
from kshot.tuning.stored import Described

Entrant = Candidate | Way

_MOST_FOR_MEASURING = 0.4  # of the user's limits
_ROWS_BETWEEN_LINES = 100
_PILOT_ROWS = 2


class Search:
    """`measuring` is what zero-shot takes on the rows that will measure the winner."""

    def __init__(
        self,
        space: Space,
        planner: Planner,
        models: Sequence[Model],
        free: ModelFree,
        asking: Asking,
        budget: Budget,
        measuring: Needs,
        tolerance: float,
        max_latency: float | None,
    ) -> None:
        self._space, self._planner, self._models, self._asking = space, planner, models, asking
        self._budget, self._measuring, self._max_latency = budget, measuring, max_latency
        self._by_prompts: dict[object, Candidate] = {}
        self.candidate, self.needs = cache(self._candidate), cache(self._needs)
        self.options: dict[Entrant, list[Option]] = {}  # as of each one's last round
        self._guesses = free.best.guesses(planner) if free.best else []
        self.cascades = None
        if free.classifier:
            guesses = free.classifier.guesses(planner)
            self.cascades = Cascades(free.classifier, guesses, thresholds([guess.confidence for guess in guesses]))
        self.starters = list(dict.fromkeys(map(self.candidate, space.starters())))
        self.race = Race[Entrant](
            self.starters,
            len(space.points),
            len(planner.task.rows),
            tolerance,
            [free.best] if free.best else [],
            self._shares,
            self._neighbours,
        )
        self._rows: dict[Entrant, int] = {}  # that are paid for
        self._logged = 0, 0
        self._check_the_limit()

    def run(self) -> dict[Entrant, Placing]:
        self._pilot()
        placings = self.race.run(self._ask)
        if not any(placing.status == "chosen" for placing in placings.values()):
            raise KshotError(
                f"No candidate answers within --max-latency {self._max_latency}. Raise it, or try a faster model."
            )
        return placings

    def _candidate(self, point: Point) -> Candidate:
        """Points whose prompts are all the same are one candidate."""
        trial = self._planner.trial(point)
        key = point.model, tuple(requests([trial]))
        return self._by_prompts.setdefault(key, Candidate(point, trial, self._models[point.model]))

    def _needs(self, entrant: Entrant) -> Needs:
        if isinstance(entrant, Way):  # whose answers a judge may have to grade
            return Needs.of(self.starters[0].trial, self._models[0], asks_model=False)
        return Needs.of(entrant.trial, entrant.model)

    def _neighbours(self, survivors: Sequence[Entrant]) -> Iterator[Candidate]:
        """Of the choice so far, of the candidate that scores best, and of the best that shows demonstrations."""
        tried = {entrant: own[0] for entrant, own in self.options.items() if isinstance(entrant, Candidate)}
        most = max((len(candidate.replies) for candidate in tried), default=0)
        ranked = sorted(
            tried, key=lambda entrant: (len(entrant.replies) < most, -mean(tried[entrant]), tried[entrant].cost)
        )
        few_shot = [candidate for candidate in ranked if candidate.point.k]
        centres = [
            entrant
            for entrant in dict.fromkeys([*survivors[:1], *ranked[:1], *few_shot[:1]])
            if isinstance(entrant, Candidate)
        ]
        for nearest in zip_longest(*(self._space.neighbours(centre.point) for centre in centres)):
            yield from (self.candidate(point) for point in nearest if point)

    def _pilot(self) -> None:
        """A model that reasons costs many times the estimate, which a plan for spend must know before it starts."""
        if not self._budget.is_limited:
            return
        for model in self._models:
            first = next((candidate for candidate in self.starters if candidate.model is model), None)
            if first and model.is_served and _writes(first) and first.trial.may_reason:
                self._advance([first], min(_PILOT_ROWS, self.race.rows), learning=False)
                if model.reasoning == "needs room":
                    self._budget.learn(self.needs(first), slice(_PILOT_ROWS), Usage.total(first.usages))
                    del self._rows[first]
                    self._check_the_limit()

    def _ask(self, entrants: Sequence[Entrant], rows: int) -> dict[Entrant, Sequence[Option] | Status]:
        candidates, first = [entrant for entrant in entrants if isinstance(entrant, Candidate)], not self.options
        if first and rows > LEAST_ROUND and _writes(candidates[0]):  # so that little is paid if nothing works
            self._advance(candidates, LEAST_ROUND)
            self._asking.check_replies(candidates, tolerated=LEAST_ROUND - 1)
        self._advance(candidates, rows)
        if first:
            self._asking.check_replies(candidates, tolerated=rows / 2)
        self._rows |= dict.fromkeys(entrants, rows)
        found = {entrant: self._options(entrant, rows) for entrant in entrants}
        self._log([option for own in found.values() if not isinstance(own, str) for option in own], len(entrants), rows)
        return found

    def _advance(self, candidates: Sequence[Candidate], rows: int, learning: bool = True) -> None:
        done = {candidate: len(candidate.replies) for candidate in candidates}
        self._asking.advance([candidate for candidate in candidates if candidate not in self._asking.too_long], rows)
        for candidate, start in done.items():
            self._rows[candidate] = len(candidate.replies)
            if learning and candidate.usages[start:]:
                self._budget.learn(self.needs(candidate), slice(start, rows), Usage.total(candidate.usages[start:]))

    def _options(self, entrant: Entrant, rows: int) -> Sequence[Option] | Status:
        if isinstance(entrant, Way):
            trial = self._planner.trial(entrant.point) if entrant.point else self.starters[0].trial
            answers = [guess.label for guess in self._guesses[:rows]]
            self.options[entrant] = [Option(entrant.added_to(trial.pipeline, 0), answers, scores_of(trial, answers))]
        elif entrant in self._asking.too_long:
            return "too long"
        else:
            self.options[entrant] = entrant.options(self.cascades)
            if self._max_latency is not None and entrant.latency and entrant.latency.p95 > self._max_latency:
                return "too slow"
        return self.options[entrant]

    def _log(self, options: Sequence[Option], candidates: int, rows: int) -> None:
        if options and (now := (candidates, rows // _ROWS_BETWEEN_LINES)) != self._logged:
            self._logged, best = now, leader(options)
            name = Described.of(best.pipeline, best.share).name if best.share else "using no model"
            ahead = f"{name} leads with {points(mean(best))}"
            log.info(f"Row {rows} of at most {self.race.rows}: {candidates} candidates are in, and {ahead}.")

    def _check_the_limit(self) -> None:
        if self.race.first_round()[1] < min(LEAST_ROUND, self.race.rows):
            raise KshotError(
                f"The limit is too low to try even two candidates on {LEAST_ROUND} rows and then measure one. "
                "Raise --max-requests or --max-spend. Without them, --dry-run says what a tuning takes at most."
            )

    def _shares(self, entrants: Sequence[Entrant]) -> Mapping[Entrant, Floats]:
        """The race may use what the calls outside it, and measuring zero-shot and a dear candidate, leave."""
        budget = self._budget
        if not budget.is_limited:
            return {}
        dearest = max(budget.shares(self.needs(candidate), at_most=True).mean() for candidate in self.starters)
        for_a_row = dearest + budget.shares(self._measuring, at_most=True).mean()
        for_measuring = min(_MOST_FOR_MEASURING, for_a_row * len(self._measuring.requests))
        planned = sum(budget.shares(self.needs(entrant))[:rows].sum() for entrant, rows in self._rows.items())
        for_the_race = (1 - for_measuring) * max(1 - max(budget.used() - planned, 0), np.finfo(float).eps)
        return {entrant: budget.shares(self.needs(entrant)) / for_the_race for entrant in entrants}


def _writes(candidate: Candidate) -> bool:
    return isinstance(candidate.trial.built[0].requests[0], Generation)

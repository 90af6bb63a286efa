"""One tuning from start to end: plan the candidates, race them, and measure the choice beside its rivals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kshot.data.metric import Floats, Outcome
from kshot.errors import KshotError, log
from kshot.evaluation import evaluator
from kshot.evaluation.evaluator import Grid, Trial
from kshot.evaluation.runner import Cell, Runner
from kshot.models.base import Model
from kshot.models.meter import Usage
from kshot.reporting.figures import points
from kshot.results.cost import cost_of
from kshot.results.replies import about_replies
from kshot.settings import ModelSettings
from kshot.stats.comparison import Performance, compared, outcomes
from kshot.stats.scores import Scores, scored
from kshot.tuning import field
from kshot.tuning.limits import Limits
from kshot.tuning.outlook import Outlook
from kshot.tuning.race import LEAST_ROUND, Lap, Race
from kshot.tuning.rows import Division
from kshot.tuning.stored import Candidate, Measured, Raced, Rows, TuningFile

_MOST_FOR_MEASURING = 0.4  # of the user's limits
_ROWS_BETWEEN_LINES = 100


class Tuned(NamedTuple):
    stored: TuningFile
    performances: list[Performance]  # of the model on the held-out rows, zero-shot first
    shipped: Performance  # the one of them that the selector is made of


class Tuner:
    """Candidates are positions in `_trials`, of which zero-shot is the first. The model-free one comes after them."""

    def __init__(
        self, grid: Grid, rows: Division, ks: Sequence[int], tolerance: float, settings: ModelSettings, model: Model
    ) -> None:
        self._grid, self._rows, self._model = grid, rows, model
        self._runner, self._limits = Runner(), Limits(settings, model)
        self._metric = rows.race.metrics[0]
        raced = replace(rows.race, metrics=[self._metric])
        self._trials = field.planned(replace(grid, tasks=[raced]), ks, model)
        self._zero_shot = self._held_out(0)  # now, so that a row which is too long is found before any is paid for
        self._free = field.best_model_free(self._trials)
        self._outcomes: list[Sequence[Outcome]] = [[] for _ in self._trials]
        self._outcomes += [self._free.outcomes] if self._free else []

        self._needs = np.array([self._limits.needs(trial) for trial in self._trials])
        costs = [*map(field.prompt_tokens, self._trials), *([0.0] if self._free else [])]
        self._race = Race(costs, len(raced.rows), tolerance, self._shares_of_the_race)
        self._first_round = self._race.first_round()
        self._still_in = len(costs)
        self._tokens_read = [0.0] * len(costs)  # by a server's own count, where the costs may be estimates
        if self._first_round[1] < min(LEAST_ROUND, len(raced.rows)):
            raise KshotError(
                f"The limit is too low to try even two candidates on {LEAST_ROUND} rows and then measure one. "
                "Raise --max-requests or --max-spend. Without them, --dry-run says what a tuning takes at most."
            )

    def outlook(self) -> Outlook:
        starters, rows = self._first_round
        cells = [self._cell(field.part(self._trials[at], 0, rows)) for at in starters if at < len(self._trials)]
        measuring = min(3, len(self._trials)) * len(self._rows.held_out.rows)
        dearest = self._needs.mean(axis=1).max(axis=0)
        most = (self._race.most_answers() + measuring) * dearest
        most /= max(1, float(self._limits.shares(most)))
        prices = self._model.meter.prices
        return Outlook(
            candidates=[self._candidate(at) for at in range(len(self._race.costs))],
            starting=len(starters),
            rows=self._row_counts(len(self._rows.held_out.rows)),
            first_round=self._runner.forecast([*cells[:1], *cells[:0:-1]], self._model),
            most_requests=round(most[0]),
            most_cost=prices.of(Usage(*most[1:])) if prices else None,
            full_grid_requests=self._full_grid(len(self._rows.held_out.rows)),
        )

    def tune(self) -> Tuned:
        laps = self._race.run(self._ask)
        chosen = [lap.fate for lap in laps].index("chosen")
        few_shot = self._furthest(range(1, len(self._trials)), laps)
        carrier = self._furthest(self._free.carriers, laps) if self._free else None
        shipped = chosen if carrier is None or chosen < len(self._trials) else carrier
        asked = list(dict.fromkeys(at for at in (0, few_shot, shipped) if at is not None))
        trials = {0: self._zero_shot} | {at: self._held_out(at) for at in {*asked, carrier} if at}

        count = max(1, self._limits.rows_within(np.sum([self._limits.needs(trials[at]) for at in asked], axis=0)))
        log.info("Measuring on %s held-out rows.", f"{count:,}")
        trials = {at: field.part(trial, 0, count) for at, trial in trials.items()}
        performances = self._runner.run([self._cell(trials[at]) for at in asked], self._model)
        found = {self._candidate(at): each for at, each in zip(asked, performances, strict=True)}
        used = {self._candidate(at): self._usage(trials[at], found[self._candidate(at)]) for at in asked}
        tokens = {candidate: (usage.input + usage.output) / count for candidate, usage in used.items()}
        candidates = [self._candidate(at, carrier) for at in range(len(laps))]
        if self._free and carrier:
            found[candidates[-1]] = self._without_the_model(trials[carrier], self._free.control)
        requests = self._runner.finish(performances, self._model)
        stored = TuningFile(
            task=self._rows.race.name,
            model=self._model.identity.name,
            metric=self._metric.name,
            tolerance=self._race.tolerance,
            choice=candidates[chosen],
            measured=_measured(found, tokens, candidates[chosen]),
            candidates=[_raced(*each) for each in zip(candidates, self._tokens_read, laps, strict=True)],
            rows=self._row_counts(count),
            requests={"computed": requests["computed"], "cached": requests["cached"]},
            full_grid_requests=self._full_grid(count),
            limited=bool(self._limits),
            cautions=self._runner.cautions,
        )
        return Tuned(stored, performances, performances[asked.index(shipped)])

    def _ask(self, candidates: Sequence[int], rows: int) -> dict[int, Scores]:
        paid = [at for at in candidates if at < len(self._trials)]
        seen = len(self._outcomes[paid[0]])
        cells = [self._cell(field.part(self._trials[at], seen, rows)) for at in paid]
        performances = self._runner.run(cells, self._model)
        if not seen:
            _warn_of_faults(performances)
        self._limits.note(self._needs[paid, seen:rows], performances)
        for at, cell, performance in zip(paid, cells, performances, strict=True):
            (record,) = performance.whole
            self._tokens_read[at] += self._usage(cell.trials[0], performance).input
            self._outcomes[at] = [*self._outcomes[at], *outcomes(record.samples, record.texts)]
        units = list(self._rows.race.units.values())[:rows]
        scores = {at: scored(self._metric, self._outcomes[at][:rows], units) for at in candidates}
        if not seen or len(candidates) < self._still_in or rows // _ROWS_BETWEEN_LINES > seen // _ROWS_BETWEEN_LINES:
            leader = max(scores, key=lambda at: scores[at].rows.mean())
            name = self._candidate(leader).name if leader in paid else "using no model"
            ahead = f"{name} leads with {points(scores[leader].rows.mean())}"
            log.info("Row %d of at most %d: %d candidates are in, and %s.", rows, self._race.rows, len(scores), ahead)
        self._still_in = len(candidates)
        return scores

    def _usage(self, trial: Trial, performance: Performance) -> Usage:
        """A local model's record has none without prices, and its `tokens` include the unused room for answers."""
        (record,) = performance.whole
        rows = zip(trial.built, record.samples, strict=True)
        written = {built.requests[0]: sample.output for built, sample in rows if sample.output is not None}
        return record.result.cost.usage or evaluator.usage(trial, written, self._model)

    def _shares_of_the_race(self) -> Floats:
        """The race may use what measuring zero-shot and the dearest candidate leaves of the limits."""
        each = self._limits.shares(self._needs, at_most=True).mean(axis=1)
        kept = min(_MOST_FOR_MEASURING, (each[0] + each.max()) * len(self._rows.held_out.rows))
        return np.pad(self._limits.shares(self._needs) / (1 - kept), [(0, bool(self._free)), (0, 0)])

    def _furthest(self, among: Sequence[int], laps: Sequence[Lap]) -> int | None:
        """The one that the race would have chosen of these."""
        most = max((laps[at].rows for at in among), default=None)
        last = {at: laps[at].score for at in among if laps[at].rows == most}
        return next((at for at in last if laps[at].fate == "chosen"), self._race.choice(last) if last else None)

    def _held_out(self, at: int) -> Trial:
        """Planned afresh, as `kshot run` would."""
        raced = self._trials[at]
        (method,) = (each for each in self._grid.methods if each.name == raced.method.retriever)
        settings = replace(self._grid.settings, k=raced.protocol.k)
        grid = replace(self._grid, tasks=[self._rows.held_out], methods=[method], settings=settings)
        (trial,) = self._runner.plan(grid, self._model)
        return replace(trial, controls=self._zero_shot.controls) if at else trial

    def _without_the_model(self, trial: Trial, control: str) -> Performance:
        answered = field.control_outcomes(trial).get(control)
        answered = answered or [Outcome("", row.references, row.query.text) for row in trial.task.rows]
        return Performance([], {self._metric.name: scored(self._metric, answered, list(trial.task.units.values()))})

    def _candidate(self, at: int, carrier: int | None = None) -> Candidate:
        if self._free and at == len(self._trials):
            return self._candidate(carrier or self._free.carriers[0]).model_copy(update={"control": self._free.control})
        return Candidate(retriever=self._trials[at].method.retriever, k=self._trials[at].protocol.k)

    def _cell(self, trial: Trial) -> Cell:
        return Cell([trial], f"k={trial.protocol.k}")

    def _row_counts(self, held_out: int) -> Rows:
        race = self._rows.race
        return Rows(pool=len(race.pool), race=len(race.rows), race_from_pool=self._rows.from_pool, held_out=held_out)

    def _full_grid(self, held_out: int) -> int:
        """Every candidate on every row. Candidates share a prompt as often on the held-out rows as on the race's."""
        return round(len(set(evaluator.requests(self._trials))) * (1 + held_out / self._race.rows))


def _faults(performance: Performance) -> int:
    return sum(sample.fault is not None for record in performance.records for sample in record.samples)


def _warn_of_faults(performances: Sequence[Performance]) -> None:
    """Where most replies fail under every candidate, the user may want to stop before the rest is paid for."""
    best = min(reversed(performances), key=_faults)
    if _faults(best) > best.result.task.rows / 2:
        for caution in about_replies(best.whole[0]):
            log.warning("In the first round, %s", caution)


def _raced(candidate: Candidate, tokens: float, lap: Lap) -> Raced:
    score, each = (lap.score, tokens / lap.rows) if lap.rows else (None, None)
    return Raced(**dict(candidate), prompt_tokens=each, rows=lap.rows, score=score, fate=lap.fate)


def _measured(
    found: Mapping[Candidate, Performance], tokens: Mapping[Candidate, float], choice: Candidate
) -> list[Measured]:
    rivals = [each for each in found if each != choice]
    (comparisons,) = compared([(found[choice], found[each]) for each in rivals])
    measured = []
    for candidate, gain in zip([choice, *rivals], [None, *(each.gain for each in comparisons)], strict=True):
        cost = cost_of(found[candidate].records) if candidate.needs_model else None
        measured.append(
            Measured(
                **dict(candidate),
                estimate=found[candidate].estimate,
                tokens_per_query=tokens.get(candidate, 0),
                cost_per_1000_queries=cost.per_1000_queries if cost else 0,
                faulty_replies=_faults(found[candidate]),
                gain=gain,
            )
        )
    return measured

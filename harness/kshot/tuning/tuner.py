"""One tuning from start to end: plan the candidates, race them, and measure the choice beside its rivals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kshot.errors import KshotError, log
from kshot.evaluation import evaluator
from kshot.evaluation.runner import Runner, Variant
from kshot.evaluation.trials import Grid, Trial, requests
from kshot.models.base import Answer, Generation, Model, Request
from kshot.plugin import Floats
from kshot.reporting.figures import points
from kshot.results.cautions import about_replies
from kshot.results.comparison import Performance
from kshot.stats.scores import Scores, scored
from kshot.tasks.metrics import load_metrics
from kshot.tuning import measuring
from kshot.tuning.budget import Budget, Needs
from kshot.tuning.candidates import Candidate, with_the_model, without_the_model
from kshot.tuning.measuring import Finalist
from kshot.tuning.race import LEAST_ROUND, Placing, Race
from kshot.tuning.report import TuningForecast
from kshot.tuning.rows import Division
from kshot.tuning.stored import Described, Raced, RowCounts, TuningFile

_MOST_FOR_MEASURING = 0.4  # of the user's limits
_ROWS_BETWEEN_LINES = 100
_PILOT_ROWS = 2


class Tuned(NamedTuple):
    stored: TuningFile
    performances: list[Performance]  # of the model on the held-out rows, zero-shot first
    choice: Finalist


class Tuner:
    def __init__(self, grid: Grid, rows: Division, ks: Sequence[int], tolerance: float, model: Model) -> None:
        self._grid, self._rows, self._model = grid, rows, model
        self._runner, self._budget, self._metric = Runner(), Budget(model), rows.race.metrics[0]
        self._asking = with_the_model(replace(grid, tasks=[replace(rows.race, metrics=[self._metric])]), ks, model)
        self._zero_shot, self._held_out = self._asking[0], dict[tuple[str, int], Trial]()
        held_out = self._held_out_trial(self._zero_shot)  # now, so that a long row is found before any is paid for
        self._model_free = without_the_model(self._asking)  # they are alike, so only the first races
        racing = [*self._asking, *self._model_free[:1]]
        self._needs = {
            candidate: Needs.of(candidate.trial, model, candidate.pipeline.needs_model) for candidate in racing
        }
        self._measuring_needs = Needs.of(held_out, model, controls=True)
        self._race = Race(
            {candidate: candidate.cost for candidate in racing}, len(rows.race.rows), tolerance, self._shares
        )
        self._answered = dict.fromkeys(racing, 0)  # rows
        self._still_in = len(racing)
        self._check_the_limit()

    def forecast(self) -> TuningForecast:
        starters, rows = self._race.first_round()
        trials = [candidate.trial.part(0, rows) for candidate in starters if candidate.pipeline.needs_model]
        others, held_out = self._model.meter.job, len(self._rows.held_out.rows)  # so far, the calls of an encoder
        # A judge may grade each control's answer beside the model's.
        graded = 1 + max(charge.requests for trial in trials for charge in trial.grading())
        answers = self._race.most_answers() + min(3, len(self._asking)) * held_out * graded
        answers += self._race.rows * (graded > 1)
        most_requests = others.requests + answers * max(needs.requests.mean() for needs in self._needs.values())
        most_cost = others.cost + answers * max(self._budget.costs(needs).mean() for needs in self._needs.values())
        excess = max(1, float(self._budget.share(most_requests, most_cost)))
        return TuningForecast(
            candidates=[Described.of(candidate.pipeline) for candidate in self._race.costs],
            starting=len(starters),
            rows=self._row_counts(held_out),
            first_round=self._runner.forecast([Variant([trials[0], *reversed(trials[1:])])], self._model),
            most_requests=round(most_requests / excess),
            most_cost=most_cost / excess if self._model.prices else None,
            full_grid_requests=self._full_grid(held_out),
        )

    def tune(self) -> Tuned:
        self._pilot()
        placings = self._race.run(self._ask)
        if self._model_free:  # of those that are alike, the one whose demonstrations suit the model best
            source = self._furthest([self._source_of(candidate) for candidate in self._model_free], placings)
            (model_free,) = (candidate for candidate in self._model_free if candidate.trial is source.trial)
            placings[model_free] = placings.pop(self._model_free[0])
        (winner,) = (candidate for candidate, placing in placings.items() if placing.status == "chosen")
        few_shot = [self._furthest(self._asking[1:], placings)] if self._asking[1:] else []
        asked = list(dict.fromkeys([self._zero_shot, *few_shot, self._source_of(winner)]))
        finalists = self._measure(asked, [candidate for candidate in placings if not candidate.pipeline.needs_model])
        choice = measuring.upheld(finalists[winner], list(finalists.values()), self._race.tolerance)

        performances = [finalists[candidate].performance for candidate in asked]
        counted, held_out = self._runner.finish(performances, self._model), len(choice.trial.task.rows)
        stored = TuningFile(
            task=self._rows.race.name,
            model=self._model.identity.name,
            metric=self._metric.name,
            tolerance=self._race.tolerance,
            choice=Described.of(choice.pipeline),
            overruled=None if choice is finalists[winner] else Described.of(winner.pipeline),
            measured=measuring.measured(choice, list(finalists.values())),
            candidates=[
                Raced.after(candidate.pipeline, placing, candidate.tokens_read)
                for candidate, placing in placings.items()
            ],
            rows=self._row_counts(held_out),
            requests={"computed": counted["computed"], "cached": counted["cached"]},
            usage=self._model.meter.bill and self._model.meter.bill._asdict(),
            full_grid_requests=self._full_grid(held_out),
            limited=self._budget.is_limited,
            cautions=self._runner.cautions,
        )
        return Tuned(stored, performances, choice)

    def _pilot(self) -> None:
        """A model that reasons costs many times the estimate, which a plan for spend must know before it starts."""
        trial = self._zero_shot.trial.part(0, _PILOT_ROWS)
        writes = isinstance(trial.built[0].requests[0], Generation)
        if self._budget.is_limited and self._model.is_served and writes and trial.may_reason:
            usage = trial.usage(self._runner.answer([trial], self._model), self._model)
            if self._model.reasoning == "needs room":
                self._budget.learn(self._needs[self._zero_shot].tokens[:_PILOT_ROWS].sum(axis=0), usage)
                self._check_the_limit()
            else:
                self._answered[self._zero_shot] = len(trial.built)

    def _ask(self, candidates: Sequence[Candidate], rows: int) -> dict[Candidate, Scores]:
        asking = [candidate for candidate in candidates if candidate.pipeline.needs_model]
        done = len(asking[0].outcomes)
        if not done and rows > LEAST_ROUND and isinstance(asking[0].trial.built[0].requests[0], Generation):
            self._answer(asking, LEAST_ROUND, tolerated=LEAST_ROUND - 1)  # so that little is paid if nothing works
        self._answer(asking, rows, tolerated=rows / 2 if not done else rows)
        self._answered |= dict.fromkeys(candidates, rows)

        units = list(self._rows.race.units.values())[:rows]
        scores = {candidate: scored(self._metric, candidate.outcomes[:rows], units) for candidate in candidates}
        if not done or len(candidates) < self._still_in or rows // _ROWS_BETWEEN_LINES > done // _ROWS_BETWEEN_LINES:
            leader = max(scores, key=lambda candidate: scores[candidate].rows.mean())
            name = Described.of(leader.pipeline).name if leader in asking else "using no model"
            ahead = f"{name} leads with {points(scores[leader].rows.mean())}"
            log.info(f"Row {rows} of at most {self._race.rows}: {len(scores)} candidates are in, and {ahead}.")
        self._still_in = len(candidates)
        return scores

    def _answer(self, candidates: Sequence[Candidate], rows: int, tolerated: float) -> None:
        """Bring each up to so many rows. If each has more failed replies than are `tolerated`, the tuning stops."""
        done = len(candidates[0].outcomes)
        trials = {candidate: candidate.trial.part(done, rows) for candidate in candidates}
        answers = self._runner.answer(list(trials.values()), self._model)
        for candidate, trial in trials.items():
            predictions, usage = evaluator.predictions_of(trial, answers), trial.usage(answers, self._model)
            given = [
                prediction.answer(row.query.choices)
                for prediction, row in zip(predictions, trial.task.rows, strict=True)
            ]
            candidate.outcomes += trial.outcomes(given)
            candidate.failures += given.count("")
            candidate.tokens_read += usage.input
            self._budget.learn(self._needs[candidate].tokens[done:rows].sum(axis=0), usage)
        best = min(reversed(candidates), key=lambda candidate: candidate.failures)
        if best.failures > tolerated:
            raise self._no_verdict(trials[best], answers)

    def _no_verdict(self, trial: Trial, answers: Mapping[Request, Answer]) -> KshotError:
        unjudged = replace(trial, task=replace(trial.task, metrics=load_metrics("exact-match", None)))
        causes = " ".join(about_replies(evaluator.record_of(unjudged, answers, self._model)))
        return KshotError(
            f"Under every candidate most of the model's replies gave no answer, so there is no verdict. {causes}"
        )

    def _measure(self, asked: Sequence[Candidate], model_free: Sequence[Candidate]) -> dict[Candidate, Finalist]:
        """On as many held-out rows as the limits leave room for."""
        trials = {candidate: self._held_out_trial(candidate) for candidate in (*asked, *model_free)}
        needs = [
            Needs.of(trials[candidate], self._model, candidate in asked, candidate in asked) for candidate in trials
        ]
        count = max(1, self._budget.rows_within(needs))
        log.info(f"Measuring on {count:,} held-out rows.")
        trials = {candidate: trial.part(0, count) for candidate, trial in trials.items()}
        answers = self._runner.answer([trials[candidate] for candidate in asked], self._model)
        finalists = {candidate: Finalist.with_the_model(trials[candidate], answers, self._model) for candidate in asked}
        best = min(reversed(asked), key=lambda candidate: finalists[candidate].failures)
        if finalists[best].failures > count / 2:
            raise self._no_verdict(trials[best], answers)
        for candidate in model_free:
            finalists[candidate] = Finalist.without_the_model(candidate.pipeline, trials[candidate], self._model)
        return finalists

    def _check_the_limit(self) -> None:
        if self._race.first_round()[1] < min(LEAST_ROUND, self._race.rows):
            raise KshotError(
                f"The limit is too low to try even two candidates on {LEAST_ROUND} rows and then measure one. "
                "Raise --max-requests or --max-spend. Without them, --dry-run says what a tuning takes at most."
            )

    def _shares(self) -> dict[Candidate, Floats]:
        """The race may use what the calls outside it, and measuring zero-shot and the dearest candidate, leave."""
        shares = {candidate: self._budget.shares(needs) for candidate, needs in self._needs.items()}
        dearest = max(self._budget.shares(needs, at_most=True).mean() for needs in self._needs.values())
        for_a_row = dearest + self._budget.shares(self._measuring_needs, at_most=True).mean()
        for_measuring = min(_MOST_FOR_MEASURING, for_a_row * len(self._rows.held_out.rows))
        planned = sum(shares[candidate][:rows].sum() for candidate, rows in self._answered.items())
        for_the_race = (1 - for_measuring) * max(1 - max(self._budget.used() - planned, 0), np.finfo(float).eps)
        return {candidate: rows / for_the_race for candidate, rows in shares.items()}

    def _source_of(self, candidate: Candidate) -> Candidate:
        """The candidate that shows the same demonstrations to the model."""
        return next(other for other in self._asking if other.trial is candidate.trial)

    def _furthest(self, among: Sequence[Candidate], placings: Mapping[Candidate, Placing]) -> Candidate:
        """The one that the race would have chosen of these."""
        most = max(placings[candidate].rows for candidate in among)
        last = {candidate: placings[candidate].score for candidate in among if placings[candidate].rows == most}
        return next(
            (candidate for candidate in last if placings[candidate].status == "chosen"), self._race.choice(last)
        )

    def _held_out_trial(self, candidate: Candidate) -> Trial:
        """Planned afresh, as `kshot run` would. All share their controls."""
        name, k = key = candidate.pipeline.retriever, candidate.pipeline.prompt.k
        if key not in self._held_out:
            methods = [method for method in self._grid.methods if method.name == name]
            grid = replace(
                self._grid, tasks=[self._rows.held_out], methods=methods, settings=replace(self._grid.settings, k=k)
            )
            (trial,) = self._runner.plan(grid, self._model)
            self._held_out[key] = replace(trial, controls=next(iter(self._held_out.values()), trial).controls)
        return self._held_out[key]

    def _row_counts(self, held_out: int) -> RowCounts:
        race = self._rows.race
        return RowCounts(
            pool=len(race.pool), race=len(race.rows), race_from_pool=self._rows.from_pool, held_out=held_out
        )

    def _full_grid(self, held_out: int) -> int:
        """Every candidate on every row. Candidates share a prompt as often on the held-out rows as on the race's."""
        distinct = set(requests([candidate.trial for candidate in self._asking]))
        return round(len(distinct) * (1 + held_out / self._race.rows))

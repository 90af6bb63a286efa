"""One tuning from start to end: race the candidates, and measure the choice beside its rivals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from kshot.errors import log
from kshot.evaluation import evaluator
from kshot.evaluation.runner import Runner, Variant
from kshot.evaluation.setups import Setup
from kshot.evaluation.trials import Grid, requests
from kshot.lists import grouped
from kshot.models.base import Model
from kshot.predictor import CLASSIFIER, MAJORITY
from kshot.reporting.report import Forecast
from kshot.results import cautions
from kshot.results.comparison import Performance
from kshot.tuning import measuring
from kshot.tuning.asking import Asking
from kshot.tuning.budget import Budget, Needs
from kshot.tuning.candidates import Candidate, Option, scores_of
from kshot.tuning.grid import KS, ZERO_SHOT, Point, Space
from kshot.tuning.measuring import Finalist
from kshot.tuning.model_free import Way, model_free
from kshot.tuning.planner import Planner
from kshot.tuning.race import Placing, choice, mean
from kshot.tuning.report import TuningForecast
from kshot.tuning.rows import Division
from kshot.tuning.search import Entrant, Search
from kshot.tuning.stored import Described, Raced, RowCounts, TuningFile

UNFIT = ("too slow", "too long")
_MOST_UNDECIDED = 2  # that are measured too, where cross-validation needs the choice's close rivals


class Wishes(NamedTuple):
    """`ks` is empty unless the user gave some. `tolerance` is on the scale of the scores, 0 to 1."""

    ks: Sequence[int]
    tolerance: float
    max_latency: float | None
    own_retrievers: bool
    shipped: int  # rows of the selector


class Tuned(NamedTuple):
    stored: TuningFile
    performances: list[Performance]  # of the models on the rows that measure, zero-shot first
    choice: Finalist


class Tuner:
    """There is a grid for each setup, and a setup names one of the models."""

    def __init__(
        self, setups: Sequence[Setup], grids: Sequence[Grid], models: Sequence[Model], rows: Division, wishes: Wishes
    ) -> None:
        self._models, self._rows, self._wishes = models, rows, wishes
        self._labels = {(setup.model, setup.system): setup.label for setup in setups}
        self._runner, self._budget = Runner(), Budget(models[0].meter)
        self._runner.warn(cautions.about_task(grids[0].tasks[0], grids[0].settings))
        raced = rows.race if rows.cross_validated else replace(rows.race, metrics=rows.race.metrics[:1])
        self._racing = Planner(raced, setups, grids, models, max(wishes.ks or KS))
        self._held_out = self._racing if rows.cross_validated else Planner(rows.held_out, setups, grids, models)
        # Now, so that a long row is found before any is paid for.
        zero_shot = [self._held_out.trial(Point(ZERO_SHOT, 0, model=model)) for model in range(len(models))]
        retrievers = list(dict.fromkeys([ZERO_SHOT, *(method.name for method in grids[0].methods)]))
        self._space = Space(raced, retrievers, wishes.ks, setups, [trial.protocol.list_labels for trial in zero_shot])
        starters = self._space.starters()
        for point in starters:
            self._runner.warn(cautions.about_method(raced.name, self._racing.trial(point).method))
        self._free = model_free(self._racing, starters, wishes.tolerance, larger_encoder=not wishes.own_retrievers)
        self._asking = Asking(self._runner, timed=wishes.max_latency is not None or rows.cross_validated)
        self._asking_again = Asking(self._runner, timed=True)  # on the rows that measure
        needs = Needs.of(zero_shot[0], models[0], controls=True)
        self._search = Search(
            self._space,
            self._racing,
            models,
            self._free,
            self._asking,
            self._budget,
            needs,
            wishes.tolerance,
            wishes.max_latency,
        )

    def forecast(self) -> TuningForecast:
        race, held_out, search = self._search.race, len(self._rows.held_out.rows), self._search
        starters, rows = race.first_round()
        candidates = [entrant for entrant in starters if isinstance(entrant, Candidate)]
        first_round = []
        for model, own in grouped(candidates, lambda candidate: candidate.model).items():
            trials = [candidate.trial.part(0, rows) for candidate in own]
            first_round.append(self._runner.forecast([Variant([trials[0], *reversed(trials[1:])])], model))
        # A judge may grade each control's answer beside the model's.
        graded = 1 + max(
            charge.requests for candidate in candidates for charge in candidate.trial.part(0, rows).grading()
        )
        measured = min(2 + len(self._models) + _MOST_UNDECIDED * self._rows.cross_validated, race.size)
        answers = race.most_answers() + measured * held_out * graded + race.rows * (graded > 1)
        others, needs = self._models[0].meter.job, list(map(search.needs, starters))  # so far, the calls of an encoder
        most_requests = others.requests + answers * max(need.requests.mean() for need in needs)
        most_cost = others.cost + answers * max(self._budget.costs(need).mean() for need in needs)
        excess = max(1, float(self._budget.share(most_requests, most_cost)))
        free = [
            Described.of(way.added_to(candidates[0].trial.pipeline, 0), 0) for way in race.free if isinstance(way, Way)
        ]
        return TuningForecast(
            candidates=[*map(self._described, self._space.points), *free],
            starting=len(starters),
            held_back=len(starters) < len(race.starters) + len(race.free),
            rows=self._row_counts(held_out),
            first_round=Forecast.total(first_round),
            most_requests=round(most_requests / excess),
            most_cost=most_cost / excess if self._models[0].prices else None,
            full_grid_requests=self._full_grid(held_out),
        )

    def tune(self) -> Tuned:
        placings, tolerance = self._search.run(), self._wishes.tolerance
        (winner,) = (entrant for entrant, placing in placings.items() if placing.status == "chosen")
        by_entrant, performances = self._measure(self._to_measure(winner, placings), placings)
        finalists = [finalist for own in by_entrant.values() for finalist in own]
        won = by_entrant[winner][placings[winner].option]
        if self._rows.cross_validated:
            place = finalists.index(choice(finalists, tolerance))
            finalists[place] = self._for_the_whole_pool(finalists[place])
            # A step is from one pipeline to another, so the choice has its own answers there, as the others do.
            frontier = measuring.frontier(finalists[place], finalists)
            finalists[place] = chosen = won = measuring.cross_validated(finalists[place], finalists, tolerance)
        else:
            chosen = measuring.upheld(won, finalists, tolerance)
            frontier = measuring.frontier(chosen, finalists)

        meter, held_out = self._models[0].meter, len(chosen.option.answers)
        computed = self._runner.finish(performances, self._models[0])["computed"]
        distinct = len(self._asking.asked | self._asking_again.asked)
        stored = TuningFile(
            task=self._rows.race.name,
            model=", ".join(dict.fromkeys(model.identity.name for model in self._models)),
            metric=self._rows.race.metrics[0].name,
            tolerance=tolerance,
            choice=chosen.described,
            overruled=None if chosen is won else won.described,
            measured=measuring.measured(chosen, finalists),
            frontier=frontier,
            candidates=[self._raced(entrant, placing) for entrant, placing in placings.items()],
            rows=self._row_counts(held_out),
            requests={"computed": computed, "cached": max(0, distinct - computed)},
            usage=meter.bill and meter.bill._asdict(),
            full_grid_requests=self._full_grid(held_out),
            untried=max(0, len(self._space.points) - sum(isinstance(entrant, Candidate) for entrant in placings)),
            limited=self._budget.is_limited,
            cautions=self._runner.cautions,
        )
        return Tuned(stored, performances, chosen)

    def _for_the_whole_pool(self, chosen: Finalist) -> Finalist:
        """Each fold's classifier has a calibration of its own. The one that ships must ask the model as often."""
        pipeline = chosen.option.pipeline
        if not pipeline.threshold or not (confidences := self._racing.controls.confidences_left_out(pipeline.encoder)):
            return chosen
        threshold = round(np.quantile(confidences, chosen.option.share, method="higher").item(), 4)
        pipeline = pipeline.predicting_by(pipeline.control, pipeline.encoder, threshold)
        return replace(chosen, option=replace(chosen.option, pipeline=pipeline))

    def _to_measure(self, winner: Entrant, placings: Mapping[Entrant, Placing]) -> list[Candidate]:
        """Zero-shot, the best with demonstrations, the best of each other model, and the winner."""
        options = self._search.options
        tried = [
            entrant for entrant in options if isinstance(entrant, Candidate) and placings[entrant].status not in UNFIT
        ]
        tried.sort(
            key=lambda entrant: (-placings[entrant].rows, -max(map(mean, options[entrant])), options[entrant][0].cost)
        )
        own = [winner] if isinstance(winner, Candidate) else []
        first = [*own, *tried, self._search.starters[0]][0].point
        zero_shot = self._search.candidate(Point(ZERO_SHOT, 0, model=first.model, system=first.system))
        few_shot = [candidate for candidate in tried if candidate.point.k][:1]
        by_model = [best for model, (best, *_) in grouped(tried, lambda candidate: candidate.model).items()]
        undecided = [candidate for candidate in tried if placings[candidate].status == "undecided"]
        close = undecided[:_MOST_UNDECIDED] if self._rows.cross_validated else []
        return list(dict.fromkeys([zero_shot, *few_shot, *by_model, *close, *own]))

    def _measure(
        self, raced: Sequence[Candidate], placings: Mapping[Entrant, Placing]
    ) -> tuple[dict[Entrant, list[Finalist]], list[Performance]]:
        """On as many held-out rows as the limits leave room for."""
        same_rows = self._rows.cross_validated
        fresh = [
            Candidate(candidate.point, self._held_out.trial(candidate.point), candidate.model) for candidate in raced
        ]
        needs = [
            Needs.of(candidate.trial, candidate.model, controls=True).after(len(earlier.replies) * same_rows)
            for candidate, earlier in zip(fresh, raced, strict=True)
        ]
        count = max(1, self._budget.rows_within([*needs, Needs.of(fresh[0].trial, self._models[0], asks_model=False)]))
        log.info(f"Measuring on {count:,} {'rows, by cross-validation' if same_rows else 'held-out rows'}.")
        asking = self._asking_again
        asking.advance(fresh, count, droppable=False)
        asking.check_replies(fresh, tolerated=count / 2)

        cascades = self._search.cascades
        if cascades:
            cascades = cascades._replace(guesses=cascades.way.guesses(self._held_out)[:count])
        finalists: dict[Entrant, list[Finalist]] = {}
        performances = []
        for candidate, earlier in zip(fresh, raced, strict=True):
            trial, label = candidate.trial.part(0, count), self._label(candidate.point)
            record = evaluator.record_of(trial, asking.answers[candidate], candidate.model)
            cell = ", ".join(filter(None, [label, f"k={candidate.point.k}", "shortlist" * candidate.point.shortlist]))
            performances.append(Performance.of(record, trial.task.metrics, cell))
            faults = sum(sample.fault is not None for sample in record.samples)
            finalists[earlier] = [
                Finalist(
                    self._with_encoding(option, candidate),
                    trial,
                    label,
                    candidate.latency,
                    faults,
                    option.pipeline.threshold is None,
                )
                for option in candidate.options(cascades)
                if placings.get(earlier, Placing()).status not in UNFIT
            ]
        if way := self._free.best:
            source = (
                self._held_out.trial(way.point)
                if way.point
                else max(fresh, key=lambda candidate: candidate.point.k > 0).trial
            )
            trial, answers = source.part(0, count), [guess.label for guess in way.guesses(self._held_out)[:count]]
            option = Option(way.added_to(trial.pipeline, 0), answers, scores_of(trial, answers), money=0)
            encodes = way.control not in (MAJORITY, CLASSIFIER)
            finalists[way] = [
                Finalist(self._with_encoding(option, replace(fresh[0], trial=source)) if encodes else option, trial)
            ]
        return finalists, performances

    def _with_encoding(self, option: Option, candidate: Candidate) -> Option:
        """With what a served encoder takes for a query."""
        (_, usage, cost), rows = evaluator.encoding(candidate.trial, candidate.model), len(candidate.trial.task.rows)
        priced = option.money is not None and (candidate.model.prices or not usage.input)
        return replace(
            option,
            tokens=option.tokens + usage.input / rows,
            money=(option.money or 0) + cost / rows if priced else None,
        )

    def _raced(self, entrant: Entrant, placing: Placing) -> Raced:
        if entrant not in self._search.options:
            assert isinstance(entrant, Candidate)
            return Raced(
                **dict(self._described(entrant.point)), prompt_tokens=None, rows=0, score=None, fate=placing.status
            )
        option, candidate = (
            self._search.options[entrant][placing.option],
            entrant if isinstance(entrant, Candidate) else None,
        )
        return Raced(
            **dict(Described.of(option.pipeline, option.share, self._label(candidate.point) if candidate else "")),
            prompt_tokens=fmean(usage.input for usage in candidate.usages) if candidate else 0,
            rows=len(option.answers),
            score=mean(option),
            fate=placing.status,
            tokens_per_query=option.tokens,
            cost_per_1000_queries=None if option.money is None else 1000 * option.money,
            latency=candidate.latency if candidate else None,
        )

    def _described(self, point: Point) -> Described:
        name = self._models[point.model].identity.name
        return Described(
            retriever=point.retriever, k=point.k, shortlist=point.shortlist, model=name, setup=self._label(point)
        )

    def _label(self, point: Point) -> str:
        return self._labels[point.model, point.system]

    def _row_counts(self, held_out: int) -> RowCounts:
        race, rows = self._rows.race, self._rows
        return RowCounts(
            pool=len(race.pool),
            race=len(race.rows),
            race_from_pool=rows.from_pool,
            held_out=held_out,
            cross_validated=rows.cross_validated,
            shipped=self._wishes.shipped if self._wishes.shipped > len(race.pool) else None,
        )

    def _full_grid(self, held_out: int) -> int:
        """Every point on every row. Each takes as many requests a row as the starters do, on average."""
        race, starters = self._search.race, self._search.starters
        a_row = fmean(len(set(requests([candidate.trial]))) for candidate in starters) / race.rows
        return round(race.size * a_row * (race.rows + (0 if self._rows.cross_validated else held_out)))

"""The one runner. Runs, analyses, boards and tuning all take their grids through it, to be evaluated or counted."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from statistics import fmean
from typing import Any

from kshot.errors import log
from kshot.evaluation import evaluator
from kshot.evaluation.setups import Setup
from kshot.evaluation.trials import Grid, Trial, plan, requests, spent_on_choosing
from kshot.lists import grouped
from kshot.models.base import Answer, Generation, Model, Request, Scoring
from kshot.models.cache import Spent
from kshot.models.meter import Charge, Prices, Usage
from kshot.reporting.report import Forecast, MethodForecast, Report, TaskForecast
from kshot.results import cautions, storage
from kshot.results.comparison import SETUP, Performance, by_method


@dataclass(frozen=True)
class Variant:
    """Trials whose methods can be compared. In a sweep each has its own `label`, and `facts` for the JSON."""

    trials: Sequence[Trial]
    label: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict)


class Runner:
    """Plans and runs grids. Over all its calls and models, it gives each caution once and counts the requests."""

    def __init__(self) -> None:
        self.cautions: list[str] = []
        self._answering = Spent()
        self._planned: list[Trial] = []

    def plan(self, grid: Grid, model: Model) -> list[Trial]:
        self.warn(caution for task in grid.tasks for caution in cautions.about_task(task, grid.settings))
        trials = plan(grid, model)
        self.warn(caution for trial in trials for caution in cautions.about_method(trial.task.name, trial.method))
        self._planned += trials
        return trials

    def run(self, variants: Sequence[Variant], model: Model) -> list[Performance]:
        """The model gets the requests of all variants at once, so that it can share work."""
        answers, performances = self.answer(_trials(variants), model), []
        for variant in variants:
            for trial in variant.trials:
                record = evaluator.record_of(trial, answers, model)
                performance = Performance.of(record, trial.task.metrics, variant.label)
                performances.append(replace(performance, facts=variant.facts))
        return by_method(performances)

    @property
    def computed(self) -> int:
        """The prompts that the model has answered so far, apart from those that methods asked about."""
        return self._answering.computed

    def answer(self, trials: Sequence[Trial], model: Model) -> dict[Request, Answer]:
        return evaluator.asker(trials, model, self._answering).answer(requests(trials))

    def finish(self, performances: Sequence[Performance], model: Model) -> dict[str, int]:
        """Give the cautions about what was measured, and return the count of requests."""
        self.warn(cautions.about_records(performances))
        choosing, answering = spent_on_choosing(self._planned), self._answering
        spent = Spent(computed=choosing.computed + answering.computed, cached=choosing.cached + answering.cached)
        spent.log_requests()
        model.meter.log()
        return {"computed": spent.computed, "cached": spent.cached}

    def forecast(self, variants: Sequence[Variant], model: Model) -> Forecast:
        """What `run` would compute."""
        return forecast(_trials(variants), model)

    def warn(self, messages: Iterable[str]) -> None:
        for message in messages:
            if message not in self.cautions:
                self.cautions.append(message)
                log.warning("%s", message)


def run_setups(
    setups: Sequence[Setup], grids: Sequence[Grid], models: Sequence[Model], out: str | Path | None
) -> Report:
    """Each setup has its grid. All are planned before any model is asked, so that a mistake costs nothing."""
    folder, runner, performances = checked_folder(out), Runner(), list[Performance]()
    variants = [
        Variant(runner.plan(grid, models[setup.model]), setup.label, {SETUP: setup.label} if setup.label else {})
        for setup, grid in zip(setups, grids, strict=True)
    ]
    for number, model in enumerate(models):
        own = [variant for setup, variant in zip(setups, variants, strict=True) if setup.model == number]
        performances += runner.run(own, model)
        if models[1:]:
            model.release()
    labels = {"setups": [performance.cell for performance in performances for _ in performance.records]}
    report = Report(performances, runner.finish(performances, models[0]), models[0].meter.bill)
    if folder:
        records = [record for performance in performances for record in performance.whole]
        storage.write_run(folder, records, (labels if setups[1:] else {}) | report.to_dict())
        log.info("See the rows with: kshot inspect %s", folder)
    return report


def checked_folder(out: str | Path | None) -> Path | None:
    folder = None if out is None else Path(out).expanduser()
    if folder:
        storage.check_run_folder(folder)
    return folder


def forecast_grids(grids: Sequence[Grid], model: Model) -> Forecast:
    runner = Runner()
    return runner.forecast([Variant(runner.plan(grid, model)) for grid in grids], model)


def _trials(variants: Sequence[Variant]) -> list[Trial]:
    return [trial for variant in variants for trial in variant.trials]


def forecast(trials: Sequence[Trial], model: Model) -> Forecast:
    cached, missing = evaluator.asker(trials, model).look_up(requests(trials))
    prices, encoding = model.prices, model.meter.computed  # nothing else is counted in a dry run
    grading = reduce(Charge.plus, (charge for trial in trials for charge in trial.grading()), Charge())
    model.meter.computed = Charge()  # a further model's forecast must not have it again
    return Forecast(
        tasks=[_task(trial, model) for trial in {trial.task.name: trial for trial in trials}.values()],
        to_compute=len(missing),
        cached=len(cached) + spent_on_choosing(trials).cached,
        tokens=model.tokens_to_compute(missing),
        max_new_tokens=sum(model.usage(request).output for request in missing if isinstance(request, Generation)),
        estimated=model.is_served,
        cost=prices.of(Usage.total(map(model.usage, missing))) + encoding.cost + grading.cost if prices else None,
        encoder_requests=encoding.requests,
        judge_requests=grading.requests,
        texts_per_row=max(
            (len(request.choices) + 1 for request in missing if isinstance(request, Scoring) and model.is_served),
            default=0,
        ),
        methods=list(_methods(trials, cached, model, prices)) if prices else [],
    )


def _task(trial: Trial, model: Model) -> TaskForecast:
    request = trial.built[0].requests[0]
    example = model.tokenizer.render(request.prompt), list(request.choices if isinstance(request, Scoring) else ())
    sizes = trial.task_facts.rows, trial.task_facts.pool_size
    return TaskForecast(trial.task.name, *sizes, trial.method.retriever, *example, trial.protocol.budget)


def _methods(
    trials: Sequence[Trial], cached: Mapping[Request, Answer], model: Model, prices: Prices
) -> Iterator[MethodForecast]:
    methods = grouped(trials, lambda trial: (trial.task.name, trial.method.retriever, trial.protocol.k))
    for names, own in methods.items():
        per_query = fmean(prices.of(trial.usage(cached, model)) / len(trial.built) for trial in own)
        yield MethodForecast(model.identity.name, *names, 1000 * per_query)

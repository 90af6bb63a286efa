"""The one runner. Runs, analyses, boards and tuning all take their grids through it to the evaluator."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kshot.errors import log
from kshot.evaluation import evaluator
from kshot.evaluation.evaluator import Grid, Trial
from kshot.evaluation.forecast import forecast
from kshot.lists import grouped
from kshot.models.base import Answer, Model, Request
from kshot.models.cache import Spent
from kshot.reporting.forecast import Forecast
from kshot.reporting.report import Report
from kshot.results import cautions, storage
from kshot.stats.comparison import Performance, by_method, by_task


@dataclass(frozen=True)
class Cell:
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
        self._warn(caution for task in grid.tasks for caution in cautions.about_task(task, grid.settings))
        trials = evaluator.plan(grid, model)
        self._warn(caution for trial in trials for caution in cautions.about_method(trial.task.name, trial.method))
        self._planned += trials
        return trials

    def run(self, cells: Sequence[Cell], model: Model) -> list[Performance]:
        """The model gets the requests of all cells at once, so that it can share work."""
        trials = _trials(cells)
        answers = self.answer(trials, model)
        return by_method(
            replace(
                Performance.of(evaluator.judge(trial, answers, model), trial.task.metrics),
                cell=cell.label,
                facts=cell.facts,
            )
            for cell in cells
            for trial in cell.trials
        )

    def answer(self, trials: Sequence[Trial], model: Model) -> dict[Request, Answer]:
        return evaluator.asker(trials, model, self._answering).answer(evaluator.requests(trials))

    def finish(self, performances: Sequence[Performance], model: Model) -> dict[str, int]:
        """Give the cautions about what was measured, and return the count of requests."""
        self._warn(_about_records(performances))
        choosing, answering = evaluator.spent_on_choosing(self._planned), self._answering
        spent = Spent(computed=choosing.computed + answering.computed, cached=choosing.cached + answering.cached)
        spent.log_requests()
        model.meter.log()
        return {"computed": spent.computed, "cached": spent.cached}

    def forecast(self, cells: Sequence[Cell], model: Model) -> Forecast:
        """What `run` would compute."""
        return forecast(_trials(cells), model)

    def _warn(self, messages: Iterable[str]) -> None:
        for message in messages:
            if message not in self.cautions:
                self.cautions.append(message)
                log.warning("%s", message)


def run_grids(grids: Sequence[Grid], out: str | Path | None, noted: Mapping[str, Any], model: Model) -> Report:
    """One report of them all. `noted` goes into run.json beside it."""
    folder, runner = None if out is None else Path(out).expanduser(), Runner()
    if folder:
        storage.check_run_folder(folder)
    performances = runner.run([Cell(runner.plan(grid, model)) for grid in grids], model)
    report = Report(performances, runner.finish(performances, model), model.meter.bill)
    if folder:
        storage.write_run(
            folder, [record for each in performances for record in each.whole], {**noted, **report.to_dict()}
        )
        log.info("See the rows with: kshot inspect %s", folder)
    return report


def forecast_grids(grids: Sequence[Grid], model: Model) -> Forecast:
    runner = Runner()
    return runner.forecast([Cell(runner.plan(grid, model)) for grid in grids], model)


def _trials(cells: Sequence[Cell]) -> list[Trial]:
    return [trial for cell in cells for trial in cell.trials]


def _about_records(performances: Sequence[Performance]) -> Iterator[str]:
    """Each caution once, with the cells that it holds in, unless those are all."""
    for own in by_task(performances).values():
        found = [(text, each.cell) for each in own for record in each.whole for text in cautions.about_record(record)]
        for text, places in grouped(found, lambda each: each[0]).items():
            cells = dict.fromkeys(cell for _, cell in places)
            yield text if set(cells) == {each.cell for each in own} else f"{text} ({', '.join(cells)})"

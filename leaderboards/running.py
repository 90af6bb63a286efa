"""kshot.run_board: a run with exactly the settings that a board requires, or a small trial of one."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from kshot.errors import KshotError, log
from kshot.evaluation.api import checked_grid, checked_methods, under_budget
from kshot.evaluation.runner import Runner, Variant, checked_folder, forecast
from kshot.evaluation.trials import Grid, Trial
from kshot.leaderboards.board import Board, Contender, find_board
from kshot.leaderboards.checking import check_pinned
from kshot.leaderboards.outcome import BoardRun, Whole
from kshot.lists import listed
from kshot.models.base import Model
from kshot.models.meter import Meter
from kshot.models.opening import with_model
from kshot.reporting.report import Forecast, Report
from kshot.results import storage
from kshot.results.comparison import Performance
from kshot.selection.registry import resolve_annotator
from kshot.selection.resources import OpenEncoders
from kshot.selection.scorer import NeedsTheModel
from kshot.settings import Settings, flag_of, whole_number
from kshot.trust import require_trust

_PRICES_AND_CAPS = "input_price", "output_price", "cached_price", "encoder_price", "max_requests", "max_spend"
_FREE = "device", "processes", "trust_remote_code", *_PRICES_AND_CAPS  # the options that change no result
_FREE_IN_A_TRIAL = "model", "dtype", "pool_size"


def run_board(
    board: str | Path,
    retrievers: Any = (),
    *,
    annotator: Any = None,
    tasks: str | Sequence[str] = (),
    data: str | Path | None = None,
    out: str | Path | None = None,
    dry_run: bool = False,
    trial: int | None = None,
    **options: Any,
) -> BoardRun:
    """Run retrievers on a board, as `kshot run --board` does; without any, the board's own field.

    >>> kshot.run_board("core", "./mine.py:Mine", out="runs/mine")

    `tasks` keeps some of the board's. `data` is the folder of a board on local data. A task whose data cannot be loaded
    is left out, and named in the result's `failed`. A `trial` takes that many rows of each task, and estimates the
    whole. It may have another `model`, `dtype`, `pool_size` and `data`, and cannot be submitted.
    """
    found = find_board(board)
    if fixed := [name for name in options if name not in (*_FREE, *(_FREE_IN_A_TRIAL if trial is not None else ()))]:
        remedy = (
            "Leave it out, or try it with --trial N." if fixed[0] in (*_FREE_IN_A_TRIAL, "limit") else "Leave it out."
        )
        raise KshotError(f"{flag_of(fixed[0])} is not for a run on a board, which has its own settings. {remedy}")
    trusted = bool(options.get("trust_remote_code"))
    field = _field(found, listed(retrievers), annotator, trusted)
    if trial is not None:
        trial, options = whole_number("--trial", trial, 1), _for_a_trial(options, data)
    names = found.tasks_among(listed(tasks), data if trial is None else None)
    settings = {name: found.options(name, data, trusted) | options for name in names}
    run = _Run(found, field, settings, trial)
    model = Settings.of(settings[names[0]]).model
    if dry_run:
        return with_model(model, run.forecast, Meter(model, dry=True))
    noted = {"board": str(found.path.absolute()) if Path(board).suffix else found.name} if trial is None else {}
    return with_model(model, partial(run.run, checked_folder(out), noted))


def _for_a_trial(options: Mapping[str, Any], data: str | Path | None) -> dict[str, Any]:
    changed = dict(options) | ({"data": str(data)} if data else {})
    if "model" in options:
        model, *others = listed(options["model"])
        if others:
            raise KshotError("A trial of a board has one model. Give --model once.")
        changed = {"revision": None, "dtype": "auto"} | changed | {"model": model}
    return changed


def _field(board: Board, retrievers: list[Any], annotator: Any, trusted: bool) -> list[tuple[Any, list[Any]]]:
    """Each annotator with its retrievers. All are checked now, so that a mistake is not blamed on a task."""
    if annotator is not None and board.protocol.budget is None:
        raise KshotError(f"The board {board.name} has no label budget. Leave out --annotator.")
    if retrievers:
        field = [(annotator, retrievers)]
    elif annotator is not None or not (entries := list(_at_hand(board))):
        raise KshotError("There is no retriever to run. Name one with -r.")
    else:
        named = [spec for entry in entries for spec in (entry.spec, entry.annotator)]
        require_trust(f"The board {board.path}", named, trusted)
        annotators = dict.fromkeys(entry.annotator for entry in entries)
        field = [(name, [entry.spec for entry in entries if entry.annotator == name]) for name in annotators]
    for name, specs in field:
        checked_methods(specs)
        if name is not None:
            resolve_annotator(name)
    return field


def _at_hand(board: Board) -> Iterator[Contender]:
    """The checkpoints of kshot's own boards are in its repository, and not in the package."""
    for each in board.protocol.field:
        if each.lacks_checkpoint:
            remedy = "Run in a clone of the repository that keeps the board."
            log.warning("%s is left out, since its checkpoint is not at %s. %s", each.name, each.checkpoint, remedy)
        else:
            yield each


class _Run:
    """Takes one task at a time, so that only one pool is in memory, and a later failure loses no finished task."""

    def __init__(
        self,
        board: Board,
        field: Sequence[tuple[Any, list[Any]]],
        options: Mapping[str, Mapping[str, Any]],
        trial: int | None,
    ) -> None:
        self._board, self._field, self._options, self._trial = board, field, options, trial
        self._runner, self._failed, self._whole = Runner(), dict[str, str](), list[Whole]()
        self._opened: OpenEncoders | None = None

    def run(self, folder: Path | None, noted: Mapping[str, Any], model: Model) -> BoardRun:
        performances: list[Performance] = []
        written: list[str] = []
        for grids, rows in self._tasks():
            start = time.monotonic()
            variants = [Variant(self._runner.plan(grid, model)) for grid in grids]
            trials, choosing = [trial for variant in variants for trial in variant.trials], time.monotonic() - start
            if self._trial and not performances:  # so that loading the weights is not timed
                model.generate(["1"], max_new_tokens=1)
            before, start = self._runner.computed, time.monotonic()
            finished = self._runner.run(variants, model)
            if self._trial:
                computed, seconds = self._runner.computed - before, time.monotonic() - start
                self._whole.append(Whole.of(trials, rows, choosing, seconds / computed if computed else None))
            performances += finished
            if folder:
                records = [record for performance in finished for record in performance.whole]
                written = storage.write_run(folder, records, dict(noted), written)
        report = Report(performances, self._runner.finish(performances, model), model.meter.bill)
        outcome = BoardRun(report, self._failed, self._whole)
        if folder:
            storage.write_run(folder, [], {**noted, **outcome.to_dict()}, written)
            log.info("See the rows with: kshot inspect %s", folder)
        return outcome

    def forecast(self, model: Model) -> BoardRun:
        parts = []
        for grids, rows in self._tasks():
            trials = [trial for grid in grids for trial in self._without_the_model(grid, model)]
            parts.append(forecast(trials, model))
            if self._trial and trials:
                self._whole.append(Whole.of(trials, rows))
        tasks = [task for part in parts for task in part.tasks]
        return BoardRun(replace(Forecast.total(parts), tasks=tasks), self._failed, self._whole)

    def _without_the_model(self, grid: Grid, model: Model) -> Iterator[Trial]:
        for method in grid.methods:
            try:
                yield from self._runner.plan(replace(grid, methods=[method]), model)
            except NeedsTheModel as error:
                log.warning("%s: %s It is left out of the dry run; --trial runs it.", grid.tasks[0].name, error.cause)

    def _tasks(self) -> Iterator[tuple[list[Grid], int]]:
        """For each task that loads, a grid for each annotator, and the number of rows that the board has."""
        errors = []
        for name in self._options:
            try:
                loaded = self._load(name)
            except KshotError as error:
                errors.append(error)
                self._failed[name] = str(error)
                if len(errors) == len(self._options):
                    raise errors[0] from errors[0].__cause__
                log.warning("%s is left out. %s", name, error)
            else:
                yield loaded

    def _load(self, name: str) -> tuple[list[Grid], int]:
        settings = [Settings.of({**self._options[name], "annotator": annotator}) for annotator, _ in self._field]
        grid = checked_grid(self._board.columns[name].task, self._field[0][1], self._board.protocol.seeds, settings[0])
        (task,) = grid.tasks
        if self._trial is None:
            check_pinned(self._board, task)
        else:  # a smaller sample of rows is the start of a larger one
            grid = replace(grid, tasks=[replace(task, rows=task.rows[: self._trial])])
        self._opened = self._opened or grid.opened
        grids = [
            under_budget(replace(grid, methods=checked_methods(specs), opened=self._opened), own)
            for (_, specs), own in zip(self._field, settings, strict=True)
        ]
        return grids, len(task.rows)

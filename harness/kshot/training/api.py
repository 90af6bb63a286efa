"""The function behind `kshot train`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kshot.data.task import Task
from kshot.errors import KshotError, unknown
from kshot.io.code import import_file
from kshot.io.folder import check_folder
from kshot.leaderboards.board import Board, find_board
from kshot.leaderboards.checking import load_pinned
from kshot.lists import listed
from kshot.loading.tasks import TaskSpec, load_tasks
from kshot.models.base import Model
from kshot.models.opening import with_model, world_size
from kshot.plugin import Trainer, TrainingSettings
from kshot.selection.registry import file_of, resolve_trainer
from kshot.settings import DataSettings, ModelSettings, Settings, flag_of
from kshot.training import rounds
from kshot.training.job import Job, Start
from kshot.training.report import Training, TrainingForecast
from kshot.training.rows import load_corpus, training_tasks
from kshot.training.state import is_finished, written_in
from kshot.training.student import Student
from kshot.training.teacher import CountingTeacher, ModelTeacher

_FOR_THE_MODEL = tuple(field.name for field in fields(ModelSettings))
_FOR_THE_DATA = {"tasks": ("data", "template", "near_copies", "max_tokens", "keep_out"), "records": ("dev_records",)}


def train(
    method: str,
    source: TaskSpec | Sequence[TaskSpec] = (),
    /,
    *,
    board: str | Path | None = None,
    out: str | Path | None = None,
    preset: str | None = None,
    model: str | Path | None = None,
    dry_run: bool = False,
    **options: Any,
) -> Training | TrainingForecast:
    """Train a retriever into the folder `out`, as `kshot train` does. If it is stopped, the same call goes on.

    >>> kshot.train("udr", kshot.Files("tickets.csv", input="text", target="label"), out="my-udr")

    `method` is a trainer's name, or `./file.py:Class`. `source` is tasks as `evaluate` takes them or, for InSQuaD, a
    file of records. With a `board`, it trains on that board's pools, and `source` may name some of its tasks. `model`
    gives the feedback, and `options` are the command's other flags. With `dry_run` the result only counts the work.
    """
    if out is None and not dry_run:
        raise KshotError("Training needs a folder for its checkpoint. Give --out DIR.")
    folder = Path(out or "").expanduser()
    if not dry_run and not is_finished(folder):
        check_folder(folder, written_in(folder))
    job, tasks, teacher = _job(method, source, board, preset, options | ({"model": model} if model else {}))
    if dry_run:
        return with_model(teacher, partial(_forecast, job, tasks))
    return with_model(teacher, partial(_train, job, tasks, folder))


def _train(job: Job, tasks: Sequence[Task], out: Path, model: Model) -> Training:
    teacher = ModelTeacher(model, tasks, job.max_tokens, Student(job))
    manifest = rounds.train(job, out, model, teacher)
    if job.trainer.uses_teacher:
        teacher.spent.log_requests()
    return Training(f"{_retriever(job)}:checkpoint={out}", manifest, teacher.spent.computed, teacher.spent.cached)


def _retriever(job: Job) -> str:
    """A trainer's file may hold its retriever too."""
    if job.file and hasattr(import_file(job.file, again=False), "Retriever"):
        return f"{job.file}:Retriever"
    return job.trainer.design.method


def _forecast(job: Job, tasks: Sequence[Task], model: Model) -> TrainingForecast:
    teacher = CountingTeacher(model, tasks, job.max_tokens, Student(job))
    later = job.trainer.rehearse(teacher)
    rows, steps = {each.facts.name: each.facts.rows for each in job.sources}, [len(each) for each in job.rounds]
    name = model.identity.name if job.trainer.uses_teacher else None
    return TrainingForecast(name, rows, steps, teacher.to_compute, teacher.cached, teacher.tokens, later)


def _job(
    method: str, source: Any, board: str | Path | None, preset: str | None, options: Mapping[str, Any]
) -> tuple[Job, list[Task], ModelSettings]:
    """Check and load everything that a user can get wrong, before any model is touched."""
    kind = resolve_trainer(method)
    own, others = kind.Settings.model_fields, (*_FOR_THE_MODEL, *_FOR_THE_DATA[kind.reads])
    given = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in options.items()}
    if strays := [name for name in given if name not in (*own, *others)]:
        raise unknown("option", strays[0], (*own, *others))
    changes = {name: given.pop(name) for name in own if name in given}
    start = Start.at(changes["start_from"]) if changes.get("start_from") else None
    settings = settings_of(kind, preset, start.settings(changes) if start else changes)
    dev_records, keep_out = given.pop("dev_records", None), given.pop("keep_out", ())
    run = Settings.of(given if given.get("base_url") else {"model": kind.model, **given})
    if run.model.base_url and world_size() > 1:
        raise KshotError("With --base-url, training runs in one process. Start it without a launcher.")

    tasks: list[Task] = []
    data: Any
    if kind.reads == "tasks":
        found = find_board(board) if board else None
        tasks = _pools_of(found, source, given) if found else _unscored(source, run.data)
        kept_out = _unscored(keep_out, DataSettings()) if keep_out else ()
        data, sources = training_tasks(tasks, settings, kept_out, found.pools if found else None)
    elif isinstance(source, str | Path) and not board:
        data, sources = load_corpus(os.fspath(source), dev_records, settings)
    else:
        raise KshotError(f"This method trains on one file of records, not on {board or source!r:.60}. Give its path.")
    file = file_of(method)
    place = Path(file).expanduser().absolute() if file else None
    trainer = kind(settings, data)
    job = Job(trainer, place, settings, sources, start, run.prompt.max_tokens, run.model.device, run.model.dtype)
    return job, tasks, run.model


def _unscored(source: TaskSpec | Sequence[TaskSpec], settings: DataSettings) -> list[Task]:
    """Training scores nothing, so a task's own metrics are not loaded."""
    if not listed(source):
        raise KshotError("There is nothing to train on. Give tasks, your own file or a board.")
    return load_tasks(source, replace(settings, metrics=["exact-match"]))


def _pools_of(board: Board, names: Any, options: Mapping[str, Any]) -> list[Task]:
    if fixed := [name for name in ("template", "near_copies") if name in options]:
        raise KshotError(f"The board {board.name} fixes {flag_of(fixed[0])}. Leave it out.")
    data, trusted = options.get("data"), bool(options.get("trust_remote_code"))
    return [load_pinned(board, name, data, trusted) for name in board.tasks_among(listed(names), data)]


def settings_of(kind: type[Trainer], preset: str | None, changes: Mapping[str, Any]) -> TrainingSettings:
    preset = preset or next(iter(kind.presets))
    if preset not in kind.presets:
        raise unknown("preset", preset, kind.presets)
    try:
        return kind.Settings.model_validate({**kind.presets[preset], **changes})
    except ValidationError as error:
        first = error.errors()[0]
        raise KshotError(f"{first['loc'][0]} is {first['input']!r}. {first['msg']}.") from error

"""From a record back to the task and the settings that made it."""

import re
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from kshot.data.files import Files
from kshot.data.load import load_tasks
from kshot.data.task import Task
from kshot.errors import KshotError
from kshot.results.facts import changed_since
from kshot.results.records import Origin, Record, Textless
from kshot.results.row_scores import loadable
from kshot.settings import DataSettings, ModelSettings, PromptSettings, Settings

_QUERY = re.compile(r"query-(\d{1,9})")


def reopen_task(record: Record, data: str | None = None, trust_code: bool = False) -> Task:
    """The task with the very rows that were evaluated. `data` is the `--data` folder, if that has moved.

    It lacks the metrics that ask a judge and, without `trust_code`, those that run code.
    """
    facts, origin = record.result.task, _origin(record)
    ids = {sample.id for sample in record.samples}  # not always the first rows: a tuning holds out whole groups
    settings = DataSettings(
        data=str(Path(data).expanduser().absolute()) if data and facts.source == "local" else origin.data,
        template=facts.template if isinstance(origin.task, str) else None,
        limit=max((int(found[1]) for found in map(_QUERY.fullmatch, ids) if found), default=1),
        pool_size=facts.pool_size,
        metrics=loadable(record, trust_code) or ["exact-match"],  # none would stand for the task's own
        near_copies="ignore" if facts.near_copies is None else "group",
    )
    with where_it_ran(record):
        spec = origin.task if isinstance(origin.task, str) else _files(origin.task)
        (task,) = load_tasks(spec, settings, commit=facts.revision or "")  # with none, it ran before the task's pin
    task = replace(task, rows=[row for row in task.rows if row.query.id in ids])
    if changed := changed_since(facts, task):
        raise KshotError(
            f"The task {facts.name} is no longer what the run had: its {changed[0]} differs. "
            "Put its files back as they were, or repeat the run."
        )
    return task


def as_selected(record: Record) -> Record | None:
    """If an analysis carried the selection over: the record with the template and the model that it was made with."""
    if (under := record.result.selected_under) is None:
        return None
    origin = _origin(record)
    return replace(
        record,
        result=record.result.model_copy(update=dict(under)),
        origin=origin.model_copy(update={"model": origin.model | {"model": under.protocol.model}}),
    )


def prompt_settings(record: Textless) -> PromptSettings:
    protocol = record.result.protocol
    names = {each.name for each in fields(PromptSettings)}
    cap = protocol.decoding.get("max_new_tokens") if protocol.decoding else None
    return PromptSettings(**protocol.model_dump(include=names), max_new_tokens=cap)


def model_settings(record: Record) -> ModelSettings:
    """In one process, without that command's caps, and without `trust_remote_code`: a file cannot give that consent."""
    settings = replace(Settings.of(_origin(record).model).model, max_requests=None, max_spend=None, ask_again=False)
    return replace(settings, processes=1, trust_remote_code=False)


@contextmanager
def where_it_ran(record: Record) -> Iterator[None]:
    """Relative paths, in a task, a model or a retriever's options, are from there; from here, if it is gone."""
    folder = Path(_origin(record).folder)
    with chdir(folder if folder.is_dir() else Path.cwd()):
        yield


def _files(fields: dict[str, Any]) -> Files:
    """A run from before `answers` took them all as text, whatever they would be recognised as now."""
    given: dict[str, Any] = {"answers": "text", "decimal_times": True} | fields
    return Files(**given)


def _origin(record: Record) -> Origin:
    if record.origin is None:
        raise KshotError("A record has no origin.json, which says where its data is. Use the run's own folder.")
    return record.origin

"""From a stored record back to its task, its settings and its scores. No judge is asked again."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kshot.data.files import Files
from kshot.data.registry import is_yaml
from kshot.data.task import Task
from kshot.errors import KshotError
from kshot.io.paths import found_from
from kshot.loading.tasks import TaskSpec, load_tasks
from kshot.results.comparison import Performance, units_of
from kshot.results.facts import changed_since
from kshot.results.records import Origin, Record
from kshot.results.row_scores import loadable, stored_scores
from kshot.settings import KEY_VARIABLE, DataSettings, ModelSettings, Settings
from kshot.stats.scores import Scores
from kshot.tasks.metrics import load_metrics

_QUERY = re.compile(r"query-(\d{1,9})")


def reopen_task(record: Record, data: str | None = None, trust_code: bool = False) -> Task:
    """The task with the very rows that were evaluated. `data` is the `--data` folder, if that has moved.

    It lacks the metrics that ask a judge and, without `trust_code`, those that run code.
    """
    facts, origin = record.result.task, origin_of(record)
    ids = {sample.id for sample in record.samples}  # not always the first rows: a tuning holds out whole groups
    folder = Path(data).expanduser().absolute() if data else origin.start / Path(origin.data or "").expanduser()
    settings = DataSettings(
        data=str(folder) if facts.source == "local" else origin.data,
        template=facts.template if isinstance(origin.task, str) else None,
        limit=max((int(found[1]) for found in map(_QUERY.fullmatch, ids) if found), default=1),
        pool_size=facts.pool_size,
        metrics=loadable(record, trust_code) or ["exact-match"],  # none would stand for the task's own
        near_copies="ignore" if facts.near_copies is None else "group",
    )
    commit = facts.revision or ""  # with none, it ran before the task's pin
    (task,) = load_tasks(_task_from(origin), settings, commit, start=origin.start)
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
    origin = origin_of(record)
    return replace(
        record,
        result=record.result.model_copy(update=dict(under)),
        origin=origin.model_copy(update={"model": origin.model | {"model": under.protocol.model}}),
    )


def model_settings(record: Record) -> ModelSettings:
    """In one process, without that command's caps, and without `trust_remote_code`: a file cannot give that consent."""
    settings, start = Settings.of(origin_of(record).model).model, origin_of(record).start
    return replace(
        settings,
        model=settings.model if settings.base_url else found_from(start, settings.model),
        tokenizer=settings.tokenizer and found_from(start, settings.tokenizer),
        processes=1,
        trust_remote_code=False,
        max_requests=None,
        max_spend=None,
        ask_again=False,
        key_variable=KEY_VARIABLE,
        header=(),
    )


def _task_from(origin: Origin) -> TaskSpec:
    """As it was given, with its paths from the run's folder."""
    if isinstance(origin.task, str):
        return found_from(origin.start, origin.task) if is_yaml(origin.task) else origin.task
    paths: dict[str, Any] = {
        key: origin.start / Path(origin.task[key]).expanduser()
        for key in ("pool", "eval", "labels", "tools")
        if origin.task.get(key)
    }
    return Files(**origin.task | paths)


def origin_of(record: Record) -> Origin:
    if record.result.selector:
        raise KshotError("This is a run of a saved selector, which can be inspected and compared, but not made again.")
    if record.origin is None:
        raise KshotError("A record has no origin.json, which says where its data is. Use the run's own folder.")
    return record.origin


def stored_performance(record: Record, names: Sequence[str] = (), trust_code: bool = False) -> Performance:
    """By the metrics `names`, or by all. One that is code, and whose rows' scores were not kept, needs `trust_code`."""
    names = names or list(record.result.metrics)
    kept = {name: Scores.of(rows, units_of(record)) for name in names if (rows := stored_scores(record, name))}
    computed = [name for name in names if name not in kept and name in loadable(record, trust_code)]
    if names[0] not in (*kept, *computed):
        raise KshotError(f"The metric {names[0]} is code, which is not run unasked. Pass --trust-remote-code.")
    performance = Performance([record], {})
    if computed:
        beside_the_data = any(name == "execution-accuracy" or ":" in name for name in computed)
        metrics = (
            reopen_task(record, trust_code=trust_code).metrics if beside_the_data else load_metrics(computed, None)
        )
        performance = Performance.of(record, [each for each in metrics if each.name in computed])
    found = {**kept, **performance.metrics}
    controls = {} if names[0] in kept else performance.controls
    return replace(performance, metrics={name: found[name] for name in names if name in found}, controls=controls)

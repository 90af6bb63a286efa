"""A folder of records as the performances that its command had in hand."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kshot.errors import KshotError
from kshot.io.versioned import intact, read_stored
from kshot.lists import grouped
from kshot.results import storage
from kshot.results.comparison import SETUP, Performance, by_method
from kshot.results.records import Record, Result, RunFile
from kshot.results.restore import stored_performance

_SETTINGS: dict[str, Callable[[Result], object]] = {
    "model": lambda result: result.protocol.model,
    "template": lambda result: result.task.template,
    "k": lambda result: result.protocol.k,
    "shortlist": lambda result: result.protocol.shortlist,
    "order": lambda result: result.protocol.order,
    "scoring": lambda result: result.protocol.scoring,
    "budget": lambda result: result.protocol.budget,
}


class Summarised(RunFile):
    """With what run.json has of `--json`."""

    analysis: str | None = None
    command: str = ""
    setups: list[str] = []  # noqa: RUF012 (of each record, if the command had several models or system prompts)
    summaries: list[dict[str, Any]] = []  # noqa: RUF012 (pydantic copies a default)


def run_file(folder: Path) -> Summarised | None:
    return read_stored(folder / storage.RUN, Summarised) if (folder / storage.RUN).is_file() else None


def performances(folder: Path, trust_code: bool = False) -> list[Performance]:
    """In the command's order. Outside an analysis, a cell names the settings in which records differ."""
    records, run = storage.read_run(folder), run_file(folder)
    cells = named_cells(folder, run) or _cells_by_settings(records)
    with intact(folder / storage.RUN):
        order = [(each.get("cell"), each["task"]) for each in run.summaries] if run and run.analysis else []
        parts = list(zip(cells, records, strict=True))
        if order:
            parts.sort(key=lambda part: order.index((part[0], part[1].result.task.name)))
    _check_comparable(folder, parts)
    return by_method(
        replace(
            stored_performance(record, (), trust_code), cell=cell, facts={SETUP: cell} if run and run.setups else {}
        )
        for cell, record in parts
    )


def named_cells(folder: Path, run: Summarised | None) -> list[str]:
    """Of each record, if the command named them: an analysis's cells, or the setups of a run or a tuning."""
    if not run or not (run.analysis or run.setups):
        return []
    with intact(folder / storage.RUN):
        if run.setups:
            return [setup for setup, _ in zip(run.setups, run.records, strict=True)]
        folders = [name.partition("/")[0] for name in run.records]
        cells = dict(zip(dict.fromkeys(folders), dict.fromkeys(row["cell"] for row in run.results), strict=True))
        return [cells[name] for name in folders]


def _cells_by_settings(records: Sequence[Record]) -> list[str]:
    results = [record.result for record in records]
    varying = {
        task: [name for name, setting in _SETTINGS.items() if len(set(map(setting, own))) > 1]
        for task, own in grouped(results, lambda each: each.task.name).items()
    }
    return [", ".join(f"{name}={_SETTINGS[name](each)}" for name in varying[each.task.name]) for each in results]


def _check_comparable(folder: Path, parts: Sequence[tuple[str, Record]]) -> None:
    """A task's folder keeps the records of every command that wrote to it, which must not pass for seeds of one."""
    for task, own in grouped(parts, lambda part: part[1].result.task.name).items():
        results = [(cell, record.result) for cell, record in own]
        trials = {(cell, each.method.retriever, each.method.annotator, each.seed, each.draw) for cell, each in results}
        conditions = {(cell, each.task.pool_hash, each.task.rows_hash, *each.metrics) for cell, each in results}
        rows = {tuple(text.place for text in record.texts) for _, record in own}
        if len(trials) < len(own) or len(conditions) > len({cell for cell, _ in own}) or len(rows) > 1:
            raise KshotError(
                f"The records of {task} in {folder} are from several commands, and cannot be compared row by row. "
                "Give the --out folder of one."
            )

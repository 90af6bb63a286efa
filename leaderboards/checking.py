"""Whether an entry is consistent: by itself, and with its board's data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np

from kshot.data.download import NotAtHand
from kshot.data.load import load_task
from kshot.data.task import Task
from kshot.errors import KshotError, log
from kshot.leaderboards.board import Board
from kshot.leaderboards.entries import Entry, Scored
from kshot.leaderboards.rules import data_hash
from kshot.lists import grouped
from kshot.results.facts import task_facts
from kshot.results.records import TaskFacts
from kshot.settings import Settings
from kshot.stats.scores import pseudo_values, scored
from kshot.verification import consistency
from kshot.verification.verdict import Fault


def task_loader(board: Board, data: str | Path | None, trusted: bool) -> Callable[[TaskFacts], Task]:
    """Loads each of the board's tasks once, and refuses other data than the board has pinned."""

    @cache
    def load(facts: TaskFacts) -> Task:
        commit = None if facts.revision else ""  # a record that names none is from before the task's pin
        task = load_task(
            board.columns[facts.name].task, Settings.of(board.options(facts.name, data, trusted)).data, commit
        )
        check_pinned(board, task)
        return task

    return load


def check_pinned(board: Board, task: Task) -> None:
    if (pinned := board.columns[task.name].hash) and pinned != (found := data_hash(task_facts(task))):
        raise KshotError(
            f"The task {task.name} has the hash {found} here, and the board {board.name} is for {pinned}. Use the "
            "board's own data, or copy its YAML file without the hashes to make a board for yours."
        )


def alone(entry: Entry) -> Iterator[Fault]:
    for record in entry.records:
        faults = list(consistency.without_data(record))
        if not faults and not _add_up(record):
            faults = ["its score is not the mean of scores.json"]
        yield from (Fault(record_name(entry, record), "consistent", fault) for fault in faults)


def against_data(entry: Entry, load: Callable[[TaskFacts], Task]) -> Iterator[Fault]:
    """For an entry that is sound `alone`, and keeps its board's rules."""
    for record in entry.records:
        task = load(record.result.task)
        faults = list(consistency.with_data(record, task))
        if not faults and not _follow_from(task, record):
            faults = ["scores.json is not what its rows give"]
        yield from (Fault(record_name(entry, record), "consistent", fault) for fault in faults)


def check_entries(board: Board, entries: Sequence[Entry], data: str | Path | None, trusted: bool) -> None:
    """Refuses those that their data contradicts, and warns of those whose data is not at hand."""
    load = task_loader(board, data, trusted)
    tasks = dict.fromkeys(record.result.task for entry in entries for record in entry.records)
    # The hub is never contacted unasked: such a board's data runs to gigabytes.
    if board.protocol.data == "hub":
        remedies = dict.fromkeys(tasks, "`kshot verify` downloads it.")
    elif board.protocol.data == "local" and data is None:
        remedies = dict.fromkeys(tasks, "Give it with --data.")
    else:
        remedies = {task: remedy for task in tasks if (remedy := _not_at_hand(load, task))}
    for remedy, lacking in grouped(remedies, remedies.__getitem__).items():
        names = [entry.name for entry in entries for record in entry.records if record.result.task in lacking]
        log.warning(
            "%s: %d records were not recomputed, for want of the data: %s. %s",
            *(board.name, len(names), ", ".join(dict.fromkeys(names)), remedy),
        )
    at_hand = [replace(each, records=[r for r in each.records if r.result.task not in remedies]) for each in entries]
    if faults := [f"{each.record}: {each.fault}" for entry in at_hand for each in against_data(entry, load)]:
        raise KshotError("\n  ".join([f"The board {board.name} has records that are not consistent:", *faults]))


def _not_at_hand(load: Callable[[TaskFacts], Task], task: TaskFacts) -> str | None:
    try:
        load(task)
    except NotAtHand as error:
        return str(error)
    return None


def record_name(entry: Entry, record: Scored) -> str:
    draw = record.result.draw
    return f"{entry.name}, {record.result.task.name}, seed {record.result.seed}" + (f", draw {draw}" if draw else "")


def _add_up(record: Scored) -> bool:
    result, rows = record.result, record.rows
    claimed = {**result.controls, "vote": result.vote}
    parts = [
        (next(iter(result.metrics.values())), rows.scores),
        *((claimed.get(n), v) for n, v in rows.controls.items()),
    ]
    return all(len(values) == len(record.samples) and consistency.same(score, fmean(values)) for score, values in parts)


def _follow_from(task: Task, record: Scored) -> bool:
    metric, outcomes, rows = task.metrics[0], consistency.outcomes(task, record.samples), record.rows
    real = scored(metric, outcomes, record.units)
    if rows.format > 1 and not (real.withheld == rows.withheld and np.allclose(real.margins or 0, rows.margins or 0)):
        return False
    if np.allclose(real.rows, rows.scores, atol=1e-7):
        return True
    # Format 1 left out each single row, whatever that cost.
    return rows.format == 1 and np.allclose(
        pseudo_values(metric.scorer(outcomes), len(outcomes)), rows.scores, atol=1e-7
    )

"""Whether an entry may stand on a board: by the board's rules, by itself, and by its data."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from kshot.data.metric import name_of
from kshot.data.registry import find_definition
from kshot.data.task import Task
from kshot.errors import KshotError, log
from kshot.io.hashing import digest
from kshot.leaderboards.board import Board
from kshot.leaderboards.entries import Entry, Scored, replicate
from kshot.lists import grouped
from kshot.loading.download import NotAtHand
from kshot.loading.tasks import load_task
from kshot.results.facts import task_facts
from kshot.results.records import AnnotationFacts, MethodFacts, Result, TaskFacts
from kshot.settings import Settings
from kshot.stats.scores import pseudo_values, scored
from kshot.verification import consistency
from kshot.verification.levels import Fault


def admit(entries: Sequence[Entry], board: Board | None) -> None:
    for entry in entries:
        for fault in breaches(entry, board):
            raise KshotError(f"{entry.name} in {entry.folder} is refused: {fault}. {_remedy(board)}")
    if repeated := [name for name, count in Counter(entry.name for entry in entries).items() if count > 1]:
        places = " and ".join(str(entry.folder) for entry in entries if entry.name == repeated[0])
        raise KshotError(f"Two entries are called {repeated[0]}, in {places}. Leave one out, or give it another name.")
    first: dict[str, tuple[str, dict[str, Any]]] = {}
    for entry in entries:
        for record in entry.records:
            task = record.result.task.name
            ours = _fields(record.result) | _replicates(entry, task)
            other, theirs = first.setdefault(task, (entry.name, ours))
            for fault in _differences(task, ours, theirs, other):
                raise KshotError(f"{entry.name} in {entry.folder} is refused: {fault}. {_remedy(board)}")


def breaches(entry: Entry, board: Board | None) -> Iterator[str]:
    """Those that show in the entry alone."""
    first = entry.records[0].result
    for record in entry.records:
        result, task = record.result, record.result.task.name
        if len({*map(replicate, entry.of(task))}) < len(entry.of(task)):
            yield (
                f"it has several records for {task} under one seed, but a board has one model and one protocol "
                "(`kshot report` shows a run with several models, and `kshot compare` tests two runs)"
            )
        for fault in _differences(task, _setting(result.method), _setting(first.method), f"its {first.task.name}"):
            yield f"{fault}, but a row has one setting for all tasks"
        if board and result.selected_under:
            yield f"on {task}, selected_under is set: an analysis made the selection with other settings than it scored"
        if board and board.protocol.pools_only:
            yield from _learnt_elsewhere(result, board)
        if board and task not in board.columns:
            yield f"task.name is {task}, which the board {board.name} does not have"
        elif board:
            yield from _differences(
                task, _fields(result) | _replicates(entry, task), required(board, task), "the board"
            )
            if (partial := board.columns[task].partial_credit) and name_of(partial) not in result.metrics:
                yield f"on {task}, it lacks the metric {name_of(partial)}, which the board shows as partial credit"
    if board and entry.declaration and entry.declaration.board != board.name:
        yield f"board is {entry.declaration.board}, not {board.name}"


def _learnt_elsewhere(result: Result, board: Board) -> Iterator[str]:
    for checkpoint in result.method.all_checkpoints:
        for data in checkpoint.trained_on:
            if data.corpus == result.task.corpus and data.source != board.pools:
                yield (
                    f"its checkpoint learnt from {data.name} ({data.source}), and of {result.task.name}'s data the "
                    f"board allows only its own pool, which `kshot train --board {board.name}` takes"
                )


def required(board: Board, task: str) -> dict[str, Any]:
    """What the board leaves open, such as an unpinned revision, has only to be equal among its entries."""
    protocol, column = board.protocol, board.columns[task]
    options, definition = protocol.options(column), find_definition(column.task)
    scoring = "generation" if definition.kind == "generation" else protocol.scoring
    lists_labels = definition.needs_label_list(scoring) if protocol.list_labels is None else protocol.list_labels
    always = {
        **{f"protocol.{name}": options[name] for name in ("model", "dtype", "k", "order", "budget")},
        "protocol.scoring": scoring,
        "protocol.allow_overlap": False,
        "protocol.list_labels": lists_labels,
        "protocol.label_descriptions": (lists_labels and definition.descriptions) or None,
        "protocol.shortlist": False,
        **dict.fromkeys(("protocol.system", "protocol.request")),
        "chat": protocol.chat,
        "task.template": column.template or next(iter(definition.templates)),
        "metric": name_of(column.metric or definition.metrics[0]),
        "seeds": sorted(protocol.seeds),
        "draws": protocol.draws or 1,
        "the number of records": len(protocol.seeds) * (protocol.draws or 1),
    }
    if_given = {
        "protocol.revision": protocol.revision,
        "protocol.max_tokens": options["max_tokens"],
        "task.source": protocol.data,
        "the hash of the data": column.hash,
    }
    return always | {name: value for name, value in if_given.items() if value is not None}


def data_hash(task: TaskFacts) -> str:
    return digest(task.definition_hash, task.pool_hash, task.rows_hash)[:16]


def _fields(result: Result) -> dict[str, Any]:
    return {
        **{f"protocol.{name}": value for name, value in result.protocol},
        **{f"task.{name}": value for name, value in result.task.compared().items()},
        "chat": result.protocol.chat_template is not None,
        "metric": next(iter(result.metrics), None),
        "the hash of the data": data_hash(result.task),
    }


def _setting(method: MethodFacts) -> dict[str, Any]:
    def of(name: str, stage: MethodFacts | AnnotationFacts | None) -> dict[str, Any]:
        return {
            f"{name}.options": stage and stage.options,
            f"{name}.encoders": stage and stage.encoders,
            f"{name}.checkpoints": stage and [each.weights_hash for each in stage.checkpoints],
        }

    names = {"method.retriever": method.retriever, "annotator": method.annotator, "method.ceiling": method.ceiling}
    return names | of("method", method) | of("method.annotation", method.annotation)


def _replicates(entry: Entry, task: str) -> dict[str, Any]:
    seeds, draws = zip(*map(replicate, entry.of(task)), strict=True)
    return {"seeds": sorted(set(seeds)), "draws": max(*draws, 1), "the number of records": len(seeds)}


def _differences(task: str, ours: Mapping[str, Any], theirs: Mapping[str, Any], whose: str) -> Iterator[str]:
    for name, value in theirs.items():
        unknown = name == "protocol.answered_by" and None in (ours[name], value)  # not every server names its model
        if ours[name] != value and not unknown:
            yield f"on {task}, {name} is {ours[name]}, and {whose} has {value}"


def _remedy(board: Board | None) -> str:
    return (
        f"Run it with --board {board.name}, and without --trial." if board else "Run all entries with the same options."
    )


def task_loader(board: Board, data: str | Path | None, trusted: bool) -> Callable[[TaskFacts], Task]:
    """Loads each of the board's tasks once, and refuses other data than the board has pinned."""

    @cache
    def load(facts: TaskFacts) -> Task:
        commit = None if facts.revision else ""  # a record that names none is from before the task's pin
        return load_pinned(board, facts.name, data, trusted, commit)

    return load


def load_pinned(board: Board, name: str, data: str | Path | None, trusted: bool, commit: str | None = None) -> Task:
    task = load_task(board.columns[name].task, Settings.of(board.options(name, data, trusted)).data, commit)
    check_pinned(board, task)
    return task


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
    same_rows = np.allclose(real.rows, rows.scores, atol=1e-7)
    if record.result.partial:  # it has no margins, and may have left out each single row, whatever that cost
        return same_rows or np.allclose(pseudo_values(metric.scorer(outcomes), len(outcomes)), rows.scores, atol=1e-7)
    return same_rows and real.withheld == rows.withheld and np.allclose(real.margins or 0, rows.margins or 0)

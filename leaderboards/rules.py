"""What may stand on one board. Each refusal names the field."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kshot.data.metric import name_of
from kshot.data.registry import find_definition
from kshot.errors import KshotError
from kshot.io.hashing import digest
from kshot.leaderboards.board import Board
from kshot.leaderboards.entries import Entry, replicate
from kshot.results.records import AnnotationFacts, MethodFacts, Result, TaskFacts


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
            yield f"it has several records for {task} under one seed, and a row has one setting"
        for fault in _differences(task, _setting(result.method), _setting(first.method), f"its {first.task.name}"):
            yield f"{fault}, but a row has one setting for all tasks"
        if board and result.selected_under:
            yield f"on {task}, selected_under is set: an analysis made the selection with other settings than it scored"
        if board and task not in board.columns:
            yield f"task.name is {task}, which the board {board.name} does not have"
        elif board:
            yield from _differences(
                task, _fields(result) | _replicates(entry, task), required(board, task), "the board"
            )
    if board and entry.declaration and entry.declaration.board != board.name:
        yield f"board is {entry.declaration.board}, not {board.name}"


def required(board: Board, task: str) -> dict[str, Any]:
    """What the board leaves open, such as an unpinned revision, has only to be equal among its entries."""
    protocol, column = board.protocol, board.columns[task]
    options, definition = protocol.options(column), find_definition(column.task)
    scoring = "generation" if definition.kind == "generation" else protocol.scoring
    writes_labels = scoring == "generation" and bool(definition.labels)
    always = {
        **{f"protocol.{name}": options[name] for name in ("model", "dtype", "k", "order", "budget")},
        "protocol.scoring": scoring,
        "protocol.allow_overlap": False,
        "protocol.list_labels": writes_labels if protocol.list_labels is None else protocol.list_labels,
        **dict.fromkeys(("protocol.system", "protocol.label_descriptions", "protocol.request")),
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
    return f"Run it with --board {board.name}." if board else "Run all entries with the same options."

"""kshot.verify: finds the task and the model behind a run or a submission, and has its records checked."""

import re
import secrets
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from kshot.data.metric import names_code
from kshot.data.task import Task
from kshot.errors import KshotError, log, unknown
from kshot.io.hashing import digest
from kshot.io.versioned import intact, read_stored
from kshot.leaderboards import checking
from kshot.leaderboards.board import Board, board_paths, find_board
from kshot.leaderboards.checking import breaches
from kshot.leaderboards.entries import Entry, is_submission, note_verified, read_submission
from kshot.results import storage
from kshot.results.records import ProtocolFacts, Record, RunFile
from kshot.results.restore import as_selected, model_settings, origin_of, reopen_task
from kshot.results.row_scores import loadable, stored_scores
from kshot.settings import LEVELS, ModelSettings, Settings, whole_number
from kshot.trust import require_trust
from kshot.verification import consistency
from kshot.verification.levels import Claim, Fault, Verdict, with_models

_COMMIT = re.compile(r"[0-9a-f]{40}")


def verify(
    folder: str | Path,
    level: str = "consistent",
    *,
    data: str | Path | None = None,
    board: str | Path | None = None,
    rows: int = 8,
    seed: int | None = None,
    record: bool = False,
    device: str = "auto",
    base_url: str | None = None,
    trust_remote_code: bool = False,
) -> Verdict:
    """Check a run or a submission, as `kshot verify` does. Only the level `reproduced` runs the retriever.

    >>> assert kshot.verify("runs/mine", "replayed").passed
    """
    if level not in LEVELS:
        raise unknown("level", str(level), LEVELS)
    rows, path = whole_number("rows", rows, 1), Path(folder).expanduser()
    ours = {"device": device, "base_url": base_url, "trust_remote_code": trust_remote_code}
    if is_submission(path):
        entry = read_submission(path)
        found = find_board(board or _known_board(entry))
        count, checked = len(entry.records), list(_submission(entry, found, data, ours))
    elif record or board:
        raise KshotError(f"--record and --board are for a submission, and {path} is none. See `kshot submit`.")
    else:
        folders = storage.record_folders(path)
        count, checked = len(folders), list(_run(path, folders, data, level, ours))

    faults = [each for each in checked if isinstance(each, Fault)]
    claims = [each for each in checked if isinstance(each, Claim)]
    for claim in claims if level == "reproduced" else ():
        method = claim.record.result.method
        require_trust(f"The record {claim.name}", [method.retriever, method.annotator], trust_remote_code)
    drawn_with = None
    if level != "consistent" and not faults:
        drawn_with = secrets.randbelow(10**9) if seed is None else whole_number("seed", seed, 0)
        faults = with_models(claims, level, rows, drawn_with)
    if record and not faults:
        note_verified(entry, found.results, level)
    return Verdict(level, count, faults, drawn_with)


def _known_board(entry: Entry) -> str:
    """Only by name, since a board's file of the submitter's choosing could name a metric, which is code."""
    assert entry.declaration is not None
    if (name := entry.declaration.board) not in board_paths():
        raise KshotError(f"{entry.folder} is for the board {name}, which is not here. Give its YAML file with --board.")
    return name


def _submission(entry: Entry, board: Board, data: str | Path | None, ours: dict[str, Any]) -> Iterator[Fault | Claim]:
    """The board says which data and which model, and nothing that the submitter wrote does."""
    load = checking.task_loader(board, data, ours["trust_remote_code"])
    faults = [Fault(entry.name, "consistent", each) for each in dict.fromkeys(breaches(entry, board))]
    if faults := faults or list(checking.alone(entry)) or list(checking.against_data(entry, load)):
        yield from faults
        return
    for record in entry.records:
        name = record.result.task.name
        model = _as_it_was(
            Settings.of(board.options(name, data, ours["trust_remote_code"])).model, record.result.protocol, ours
        )
        yield Claim(checking.record_name(entry, record), record, load(record.result.task), model)


def _run(
    run: Path, folders: list[Path], data: str | Path | None, level: str, ours: dict[str, Any]
) -> Iterator[Fault | Claim]:
    tasks: dict[str, Task] = {}
    scores = []
    trusted = ours["trust_remote_code"]

    def task_of(record: Record) -> Task:
        result = record.result
        key = digest(result.task.model_dump(), list(result.metrics), record.origin and record.origin.model_dump())
        if key not in tasks:
            _check_metrics(record, trusted)
            tasks[key] = reopen_task(record, None if data is None else str(data), trusted)
        return tasks[key]

    def claim(name: str, record: Record, source: Claim | None = None) -> Claim:
        model = _as_it_was(model_settings(record), record.result.protocol, ours)
        return Claim(name, record, task_of(record), model, origin_of(record).start, source)

    for folder in folders:
        name = folder.relative_to(run).as_posix() if folder != run else run.name
        try:
            record = storage.read_record(folder)
        except KshotError as error:
            yield Fault(name, "consistent", str(error).removesuffix("."))
            continue
        result = record.result
        scores.append((result.task.name, result.method.retriever, result.seed, next(iter(result.metrics.values()), 0)))
        of_a_tuning = (folder.absolute().parent.parent / storage.TUNING).is_file()  # which holds out whole groups
        if not (faults := list(consistency.without_data(record, gaps=of_a_tuning))):
            faults = list(consistency.with_data(record, task_of(record)))
        yield from (Fault(name, "consistent", fault) for fault in faults)
        if not faults and level != "consistent":
            selected = as_selected(record) if level == "reproduced" else None
            yield claim(name, record, claim(name, selected) if selected else None)
    if (summary := run / storage.RUN).is_file() and len(scores) == len(folders):
        with intact(summary):
            for row in read_stored(summary, RunFile).results:
                if (row["task"], row["retriever"], row["seed"], row["score"]) not in scores:
                    fault = f"the score of {row['retriever']} on {row['task']} is that of no record"
                    yield Fault(storage.RUN, "consistent", fault)


def _check_metrics(record: Record, trusted: bool) -> None:
    """Says which of them will not be computed again."""
    for name in (name for name in record.result.metrics if name not in loadable(record, trusted)):
        if stored_scores(record, name):
            remedy = " --trust-remote-code runs its code again." if names_code(name) else ""
            log.warning("The rows' scores by %s are taken as stored, and only their mean is checked.%s", name, remedy)
        elif names_code(name):
            raise KshotError(f"The metric {name} is code, which is not run unasked. Pass --trust-remote-code.")


def _as_it_was(settings: ModelSettings, protocol: ProtocolFacts, ours: dict[str, Any]) -> ModelSettings:
    """An address in a file is never contacted, since the verifier's key would go there."""
    if (settings.base_url is None) != (ours["base_url"] is None):
        remedy = "Give its address with --base-url" if settings.base_url else "Leave out --base-url"
        raise KshotError(f"This model ran {'on a server' if settings.base_url else 'locally'}. {remedy}.")
    if settings.base_url:
        return replace(settings, **ours)
    revision = protocol.revision if _COMMIT.fullmatch(protocol.revision) else None
    return replace(settings, revision=revision, dtype=protocol.dtype, **ours)

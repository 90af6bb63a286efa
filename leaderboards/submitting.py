"""kshot.submit: one method's records from a run, without the data's text, in a folder for a pull request."""

import shutil
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from kshot.errors import KshotError, log
from kshot.io.atomic import new_draft, writing
from kshot.io.folder import check_folder, claimed, never
from kshot.io.versioned import read_stored
from kshot.leaderboards import checking
from kshot.leaderboards.board import FOLDER, Board, find_board, is_installed
from kshot.leaderboards.entries import UNTRAINED, Declaration, Entry, entries_of_run, submissions_in, write_submission
from kshot.leaderboards.ranking import rank
from kshot.results import storage
from kshot.results.records import RunFile
from kshot.settings import flag_of


def submit(
    run: str | Path,
    *,
    author: str,
    code: str,
    revision: str,
    training_data: str,
    name: str | None = None,
    retriever: str | None = None,
    annotator: str | None = None,
    board: str | Path | None = None,
    out: str | Path | None = None,
    trust_remote_code: bool = False,
) -> Path:
    """Write a submission as `kshot submit` does, and return its folder. `training_data` is "none" for no training.

    >>> kshot.submit("runs/mine", author="Me", code="https://example.org/mine", revision="1", training_data="none")
    """
    folder = Path(run).expanduser()
    entry = _pick(entries_of_run(folder, trust_remote_code), retriever, annotator)
    found = find_board(board or _board_of(folder))
    said = {"author": author, "code": code, "revision": revision, "training_data": training_data}
    origin = storage.read_record(storage.record_folders(folder)[0]).origin
    start = origin.start if origin else Path()
    data = start / Path(origin.data).expanduser() if origin and origin.data else None
    if name is None:
        name = next((each.name for each in found.protocol.field if each.is_run_as(entry.method, start)), entry.name)
    declaration = _declare(entry, found, name, said)
    entry = replace(entry, name=declaration.name, declaration=declaration)
    results = Path(FOLDER, "results", found.name) if is_installed(found) else found.results
    target = Path(out).expanduser() if out else results / (storage.file_name(entry.name).lower() or "entry")
    if target.exists():
        raise KshotError(f"{target} exists. Remove it to submit again, or give another --name or --out.")
    check_folder(target.parent, {target.name: never})

    rank(found, [*submissions_in(found.results), entry])
    for fault in checking.against_data(entry, checking.task_loader(found, data, trust_remote_code)):
        raise KshotError(
            f"{folder} is not consistent: {fault.record}: {fault.fault}. Run it with --board {found.name}."
        )
    if missing := [task for task in found.columns if not entry.of(task)]:
        log.warning("%s lacks %s, so it will be shown without a rank.", entry.name, ", ".join(missing))

    with claimed(target.parent, {target.name: never}), writing(target):
        draft = new_draft(target)
        try:
            write_submission(draft, entry.records, declaration)
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return target


def _pick(entries: list[Entry], retriever: str | None, annotator: str | None) -> Entry:
    matching = [
        entry
        for entry in entries
        if retriever in (None, entry.method.retriever) and annotator in (None, entry.method.annotator)
    ]
    if len(matching) != 1:
        names = "; ".join(entry.name for entry in entries)
        raise KshotError(f"A submission is one method. Pick it with -r, and --annotator if need be, from: {names}.")
    return matching[0]


def _board_of(run: Path) -> str:
    if not (run / storage.RUN).is_file() or not (board := read_stored(run / storage.RUN, RunFile).board):
        raise KshotError(
            f"{run} is not the folder of a `kshot run --board`. If it has a board's protocol, add --board."
        )
    return str(board)


def _declare(entry: Entry, board: Board, name: str, said: dict[str, str]) -> Declaration:
    method = entry.method
    said = {key: str(value).strip() for key, value in (said | {"name": name}).items()}
    if said["training_data"].lower() == UNTRAINED:
        said["training_data"] = UNTRAINED
        if trained := [data.name for checkpoint in method.checkpoints for data in checkpoint.trained_on]:
            raise KshotError(f"{name} has a checkpoint trained on {', '.join(trained)}. Say so in --training-data.")
    try:
        return Declaration.model_validate({"board": board.name, **said})
    except ValidationError as error:
        problem = error.errors()[0]
        raise KshotError(f"Mend {flag_of(str(problem['loc'][0]))}: {problem['msg']}.") from None

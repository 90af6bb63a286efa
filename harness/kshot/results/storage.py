"""Writes a run's folder so that nothing in it is ever half written, and reads it back."""

import gzip
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kshot import migrations
from kshot.errors import KshotError, log
from kshot.io.atomic import replace_file, writing
from kshot.io.content import read_bytes
from kshot.io.folder import check_folder, claimed, json_with
from kshot.io.hashing import digest
from kshot.io.limits import FILE_BYTES
from kshot.io.versioned import Stored, intact, read_stored, read_unconverted, validated
from kshot.results.records import FORMAT, Origin, Record, Result, RunFile, Sample, Text, Textless

RUN, RESULT, ORIGIN, TUNING = "run.json", "result.json", "origin.json", "tuning.json"
SAMPLES, TEXTS = "samples.jsonl.gz", "texts.jsonl.gz"
is_run = json_with("records")
NOTHING_IS_LOST = "Whatever the model has answered is in the cache, and will not be computed again."
_RUN_BYTES = 16 * FILE_BYTES  # a record holds every prompt, so it can be far larger than its data


def check_run_folder(out: Path) -> None:
    """Fail before the work, not after it."""
    check_folder(out, {RUN: is_run})


def write_run(out: Path, records: Sequence[Record], report: dict[str, Any], earlier: Sequence[str] = ()) -> list[str]:
    """Return the records' folders. Other settings or other rows give other folders, so a used `out` loses none.

    `earlier` are the folders of further records, which are written already.
    """
    with claimed(out, {RUN: is_run}), writing(out, NOTHING_IS_LOST):
        names = [*earlier, *(_write_record(out, record) for record in records)]
        write_json(out / RUN, {"format": FORMAT, "records": names, **report})
    return names


def read_run(folder: Path) -> list[Record]:
    return [read_record(each) for each in record_folders(folder)]


def record_folders(folder: Path) -> list[Path]:
    """Those of the last command that wrote to `folder`; for any other folder, all that are below it."""
    found = sorted(path.parent for path in folder.rglob(RESULT))
    if not found:
        raise KshotError(f"There are no results in {folder}. Give the --out folder of a run.")
    if not (folder / RUN).is_file():
        return found
    latest = [folder / name for name in read_stored(folder / RUN, RunFile).records]
    if earlier := len(set(found) - set(latest)):
        log.info("%d records of earlier commands are left out. Give a task's folder to see them too.", earlier)
    return latest


def read_record(folder: Path) -> Record:
    part, texts = read_textless(folder, _RUN_BYTES), _read_texts(folder / TEXTS)
    if len(texts) != part.result.task.rows or [each.id for each in part.samples] != [each.id for each in texts]:
        raise KshotError(f"The files in {folder} disagree about its rows. Repeat the run to write them again.")
    origin = None
    if (folder / ORIGIN).exists():
        with intact(folder / ORIGIN):
            origin = Origin.model_validate(migrations.origin(json.loads(read_bytes(folder / ORIGIN, FILE_BYTES))))
    return Record(part.result, part.samples, texts, origin)


def read_textless(folder: Path, limit: int = FILE_BYTES) -> Textless:
    stored = read_unconverted(folder / RESULT)
    with intact(folder / RESULT):
        result = validated(migrations.result(stored), Result, folder / RESULT)
    with intact(folder / SAMPLES):
        lines = read_lines(folder / SAMPLES, limit)
        return Textless(result, [Sample.model_validate(migrations.sample(line, stored)) for line in lines])


def write_textless(folder: Path, record: Textless) -> None:
    replace_file(folder / SAMPLES, gzip.compress(_lines(record.samples), mtime=0))
    write_json(folder / RESULT, record.result.model_dump())  # last: it is what makes the folder a record


def write_json(path: Path, content: object, indent: int | None = 2) -> None:
    replace_file(path, (json.dumps(content, indent=indent) + "\n").encode())


def _write_record(out: Path, record: Record) -> str:
    result = record.result
    about = result.model_dump(include={"task", "protocol", "method", "metrics"})
    identity = digest(about, _lines(record.samples).decode())
    name = f"{result.task.name}/{file_name(result.method.retriever)}-{replicate_name(result)}-{identity[:8]}"
    replace_file(out / name / TEXTS, gzip.compress(_lines(record.texts), compresslevel=4, mtime=0))
    if record.origin:
        write_json(out / name / ORIGIN, record.origin.model_dump())
    write_textless(out / name, record)
    return name


def replicate_name(result: Result, joiner: str = "") -> str:
    return f"seed{joiner}{result.seed}" + (f"-draw{joiner}{result.draw}" if result.draw else "")


def file_name(text: str) -> str:
    return re.sub(r"[^\w=-]+", "_", text).strip("_")[-60:]


def read_lines(path: Path, limit: int = FILE_BYTES) -> list[dict[str, Any]]:
    with intact(path):
        return [json.loads(line) for line in read_bytes(path, limit).splitlines()]


def _read_texts(path: Path) -> list[Text]:
    if not path.exists():
        raise KshotError(
            f"{path.parent} has no {TEXTS}. If it is of a board's entry, which keeps no texts, use `kshot leaderboard` "
            "or `kshot verify`. Otherwise repeat the run."
        )
    with intact(path):
        return [Text.model_validate(line) for line in read_lines(path, _RUN_BYTES)]


def _lines(rows: Sequence[Stored]) -> bytes:
    return "".join(json.dumps(row.model_dump()) + "\n" for row in rows).encode()

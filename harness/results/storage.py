"""Writes a run's folder so that nothing in it is ever half written, and reads it back."""

import gzip
import json
import re
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from kshot.errors import KshotError, first_line, log
from kshot.files.atomic import replace_file
from kshot.hashing import digest
from kshot.results.records import FORMAT, Origin, Record, Result, Sample, Stored, Text

S = TypeVar("S", bound=Stored)

RUN, RESULT, ORIGIN = "run.json", "result.json", "origin.json"
SAMPLES, TEXTS = "samples.jsonl.gz", "texts.jsonl.gz"


def check_writable(out: Path) -> None:
    """Fail before the work, not after it."""
    with _writing(out):
        tempfile.TemporaryFile(dir=next(path for path in (out, *out.absolute().parents) if path.exists())).close()


def write_run(out: Path, records: Sequence[Record], report: dict[str, Any]) -> None:
    """Records of other settings or with other rows have other folders, so a used `out` loses none of them."""
    with _writing(out):
        names = [_write_record(out, record) for record in records]
        replace_file(out / RUN, _json({"format": FORMAT, "records": names, **report}))


def read_run(folder: Path) -> list[Record]:
    """The records of the last command that wrote to `folder`; for any other folder, all records below it."""
    found = sorted(path.parent for path in folder.rglob(RESULT))
    if not found:
        raise KshotError(f"There are no results in {folder}. Give the --out folder of a run.")
    if (folder / RUN).is_file():
        with _reading(folder / RUN):
            latest = [folder / name for name in _versioned(folder / RUN)["records"]]
        if earlier := len(set(found) - set(latest)):
            log.info("%d records of earlier commands are left out. Give a task's folder to see them too.", earlier)
        found = latest
    return [_read_record(each) for each in found]


def _write_record(out: Path, record: Record) -> str:
    result, samples = record.result, _lines(record.samples)
    identity = digest(result.model_dump(include={"task", "protocol", "method", "metrics"}), samples.decode())
    retriever = re.sub(r"[^\w=-]+", "_", result.method.retriever).strip("_")[-60:]
    name = f"{result.task.name}/{retriever}-seed{result.seed}-{identity[:8]}"
    replace_file(out / name / SAMPLES, gzip.compress(samples, mtime=0))
    replace_file(out / name / TEXTS, gzip.compress(_lines(record.texts), compresslevel=4, mtime=0))
    if record.origin:
        replace_file(out / name / ORIGIN, _json(record.origin.model_dump()))
    replace_file(out / name / RESULT, _json(result.model_dump()))  # last: it is what makes the folder a record
    return name


def _read_record(folder: Path) -> Record:
    with _reading(folder / RESULT):
        result = Result.model_validate(_versioned(folder / RESULT))
    samples, texts = _read_lines(folder / SAMPLES, Sample), _read_lines(folder / TEXTS, Text)
    if len(samples) != result.task.rows or [each.id for each in samples] != [each.id for each in texts]:
        raise KshotError(f"The files in {folder} disagree about its rows. Repeat the run to write them again.")
    with _reading(folder / ORIGIN):
        origin = Origin.model_validate_json((folder / ORIGIN).read_bytes()) if (folder / ORIGIN).exists() else None
    return Record(result, samples, texts, origin)


def _versioned(path: Path) -> Any:
    content = json.loads(path.read_bytes())
    if content["format"] > FORMAT:
        raise KshotError(f"{path} has format {content['format']}, and this kshot reads up to {FORMAT}. Upgrade kshot.")
    return content


def _read_lines(path: Path, kind: type[S]) -> list[S]:
    with _reading(path):
        return [kind.model_validate(json.loads(line)) for line in gzip.decompress(path.read_bytes()).splitlines()]


def _lines(rows: Sequence[Stored]) -> bytes:
    return "".join(json.dumps(row.model_dump()) + "\n" for row in rows).encode()


def _json(content: object) -> bytes:
    return (json.dumps(content, indent=2) + "\n").encode()


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KshotError(
            f"Cannot write results to {out}: {error.strerror}. Free some space, or give another --out. "
            "Whatever the model has answered is in the cache, and will not be computed again."
        ) from error


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError) as error:
        raise KshotError(f"Cannot read {path}: {first_line(error)}. Repeat the run to write it again.") from error

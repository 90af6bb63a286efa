"""Finding a table's file, and choosing its reader by its name."""

import csv
import io
import json
from pathlib import Path

from kshot.errors import KshotError
from kshot.files import limits
from kshot.files.content import decode, read_bytes
from kshot.files.table import Table

FORMATS = ("csv", "tsv", "json", "jsonl", "ndjson", "parquet", "xlsx")


def read_table(path: Path) -> Table:
    data, kind = read_bytes(path, limits.FILE_BYTES), _parts(path)[1]
    if kind == "parquet":
        import pyarrow.parquet

        rows = pyarrow.parquet.read_table(io.BytesIO(data)).to_pylist()
    elif kind in ("csv", "tsv"):
        rows = list(csv.DictReader(io.StringIO(decode(data, str(path))), delimiter="," if kind == "csv" else "\t"))
    elif kind == "json":
        rows = json.loads(data)
    else:
        rows = [json.loads(line) for line in decode(data, str(path)).split("\n") if line.strip()]
    columns = list(dict.fromkeys(key for row in rows for key in row))
    first = 2 if kind in ("csv", "tsv") else 1
    return Table(str(path), columns, [dict.fromkeys(columns) | row for row in rows], range(first, len(rows) + first))


def find_table(folder: Path, stem: str) -> Path:
    """The one file in `folder` that is called `stem` and has a format that we read."""
    try:
        found = sorted(path for path in folder.iterdir() if _parts(path) in [(stem.lower(), each) for each in FORMATS])
    except OSError as error:
        raise KshotError(f"Cannot look for {stem}.* in {folder}: {error.strerror}. Check the path.") from None
    if not found:
        raise KshotError(f"{folder} has no file {stem}.*. Add one as {', '.join(FORMATS)}, with or without .gz.")
    if len(found) > 1:
        raise KshotError(f"{folder} has {' and '.join(path.name for path in found)}. Keep only one of them there.")
    return found[0]


def _parts(path: Path) -> tuple[str, str]:
    stem, _, extension = path.name.lower().removesuffix(".gz").rpartition(".")
    return stem, extension

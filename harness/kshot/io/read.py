"""Finding a table's file, and choosing its reader."""

import re
from collections.abc import Sequence
from pathlib import Path

from kshot.errors import KshotError
from kshot.io import limits
from kshot.io.chat import with_turns
from kshot.io.content import decode, read_bytes
from kshot.io.delimited import read_delimited
from kshot.io.frame import Frame
from kshot.io.json import read_json
from kshot.io.parquet import read_parquet
from kshot.io.xlsx import read_xlsx

FORMATS = ("csv", "tsv", "json", "jsonl", "ndjson", "parquet", "xlsx")

_TEXT = "txt"  # how spreadsheets save tab-separated cells. In a folder, such a file is more often a note.
_WITH_SPLIT = re.compile(r"(.+\.(?:json|xlsx)(?:\.gz)?):(.+)", re.IGNORECASE)


def read_table(
    path: Path,
    wanted: Sequence[str] = (),
    *,
    columns: Sequence[str] | None = None,
    encoding: str | None = None,
    split: str | None = None,
    whole_chats: bool = False,
) -> Frame:
    """The rows of a file in any of FORMATS, gzipped or not. Naming `wanted` columns helps to find the header.

    `columns` names the cells of rows that have no names. `split` is a key of a JSON object or a workbook's sheet,
    which `path` may also give, as in data.json:train. Without `whole_chats`, a conversation gives its first exchange.
    """
    if split is None and (both := _WITH_SPLIT.fullmatch(str(path))) and _parts(path)[1] not in FORMATS:
        path, split = Path(both[1]), both[2]
    name, extension, columns = str(path) if split is None else f"{path}:{split}", _parts(path)[1], columns or ()
    data = read_bytes(path, limits.FILE_BYTES)
    if extension not in (*FORMATS, _TEXT):
        remedy = "Unpack it" if extension == "zip" else f"Save it as {', '.join(FORMATS)}"
        raise KshotError(f"{name}: the extension names no format that is read. {remedy}.")
    if extension == "parquet":
        return with_turns(read_parquet(data, name), wanted, whole_chats)
    if extension == "xlsx":
        return read_xlsx(data, name, wanted, columns, split)
    text = decode(data, name, encoding)
    if extension in ("csv", "tsv", _TEXT):
        return read_delimited(text, name, "," if extension == "csv" else "\t", wanted, columns)
    return with_turns(read_json(text, name, extension != "json", wanted, columns, split), wanted, whole_chats)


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

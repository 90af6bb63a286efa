"""Reads a file of labels, each with an optional description: lines of text, YAML, JSON or a table."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kshot.data.cells import Lookup, one_line, text
from kshot.errors import KshotError, first_line
from kshot.io.content import decode, read_bytes
from kshot.io.frame import names_all
from kshot.io.limits import YAML_BYTES
from kshot.io.read import read_table
from kshot.io.yaml import read_yaml

_COLUMNS = ("label", "description")

Pairs = list[tuple[Any, Any]]


def as_texts(pairs: Iterable[tuple[Any, Any]], source: str) -> Iterator[tuple[str, str]]:
    for label, description in pairs:
        if isinstance(description, list | dict | tuple) or isinstance(label, list | dict | tuple):
            raise KshotError(f"{source}: {label!r:.60} has more than a text. Write each as `label: description`.")
        yield text(label), one_line(text(description))


def read_labels(path: Path, labels: Lookup[str]) -> Pairs:
    """`labels` are those that are known. They tell a label's own colon from a separator, and a row from a header."""
    extension = path.suffix.lower()
    if extension in ("", ".txt", ".md"):
        lines = decode(read_bytes(path, YAML_BYTES), str(path)).splitlines()
        return [_split(line.strip().removeprefix("- "), labels) for line in lines if line.strip()]
    if extension in (".yaml", ".yml"):
        found = read_yaml(path) or {}
        if not isinstance(found, dict | list):
            raise KshotError(f"{path} is not a mapping or a list. Write each line as `label: description`.")
        return list(found.items()) if isinstance(found, dict) else [(label, "") for label in found]
    if extension == ".json":
        found = _read_json(path)
        if isinstance(found, tuple):
            return list(found)
        if isinstance(found, list) and not any(isinstance(label, tuple | list) for label in found):
            return [(label, "") for label in found]
    return _read_table(path, labels)


def _split(line: str, labels: Lookup[str]) -> tuple[str, str]:
    """A label may itself hold a colon, as in `NUM:date`."""
    ends = [at for at, character in enumerate(line[:200] + ":") if character in ":\t"]
    end = next((at for at in reversed(ends) if line[:at].strip() in labels), ends[0])
    return line[:end], line[end + 1 :]


def _read_json(path: Path) -> Any:
    """An object is read as its pairs, so that a repeated key is seen."""
    try:
        return json.loads(decode(read_bytes(path, YAML_BYTES), str(path)), object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise KshotError(f"{path} is not JSON: {first_line(error)}. Correct it there.") from None


def _read_table(path: Path, labels: Lookup[str]) -> Pairs:
    """The columns `label` and `description`, or else the only one or two, with or without a header."""
    table = read_table(path)
    columns = [table.column(each) for each in _COLUMNS] if names_all(table.columns, _COLUMNS) else table.columns
    if len(columns) == 1:
        names = [*([columns[0]] if columns[0] in labels else []), *(row[columns[0]] for row in table.rows)]
        return [(name, "") for name in names]
    if len(columns) != len(_COLUMNS):
        raise KshotError(f"{path} has {len(columns)} column(s). Give two, or call them `label` and `description`.")
    label, description = columns
    first: Pairs = [(label, description)] if label in labels else []
    return first + [(row[label], row[description]) for row in table.rows]

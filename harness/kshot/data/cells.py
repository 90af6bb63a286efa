"""What a cell means, whether it arrives as text (CSV, xlsx) or with a type (JSON, Parquet)."""

import ast
import json
import math
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar
from warnings import catch_warnings

from kshot.errors import quoted
from kshot.io.frame import Faulty, fold

T = TypeVar("T")

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


class CellError(ValueError):
    """A cell that cannot be used. The loader adds the file and the line."""


class EmptyCellError(CellError):
    pass


def text(cell: Any) -> str:
    """A single value as text, without outer whitespace. A missing one is empty."""
    if isinstance(cell, Faulty):
        raise CellError(f"a cell is the error {cell}. Correct it")
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, list | tuple | dict | bytes):
        raise CellError(f"expected a single value but found {quoted(cell)}. Save it as text")
    return json.dumps(cell) if isinstance(cell, bool) else str(cell)


def required(row: Mapping[str, Any], column: str) -> str:
    if value := text(row[column]):
        return value
    raise EmptyCellError(f"column {column!r} is empty. Fill it in or remove the row")


def indented(cell: str) -> str:
    """Without the empty lines around it, and with its first line's indent."""
    return re.sub(r"\A\s*\n", "", cell).rstrip()


def nested(cell: Any) -> Any:
    """A list or an object, which a flat file holds as JSON text."""
    if not isinstance(cell, str):
        return cell
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        raise CellError(f'{quoted(cell)} is not JSON. Write a list as ["one", "two"]') from None


def structure(cell: Any) -> Any:
    """The list or object that a cell is, or holds as JSON or as Python prints it, which is how pandas saves one."""
    if isinstance(cell, list | tuple | dict):
        return cell
    if not isinstance(cell, str) or not (cell := cell.strip()).startswith(("[", "{")):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError), catch_warnings(action="ignore"):
        # Python would read numpy's ['a' 'b'] as ['ab'].
        if isinstance(value := ast.literal_eval(cell), list | dict) and repr(value) == cell:
            return value
    return None


def members(cell: Any, delimiter: str | None = None) -> list[str]:
    """The labels of a row that has any number: a list, or a text that has them between delimiters."""
    if (items := structure(cell)) is None:
        listed = text(cell).startswith("[") and text(cell).endswith("]")
        items = nested(cell) if listed else text(cell).split(delimiter or ",")
    return list(filter(None, texts(items)))


def one_line(value: str) -> str:
    return " ".join(filter(None, map(str.strip, value.splitlines())))


def texts(cell: Any, delimiter: str | None = None) -> list[str]:
    """A list of single values. A missing one is empty."""
    if delimiter and isinstance(cell, str):
        cell = cell.strip().split(delimiter)
    values = [] if cell is None or cell == "" else nested(cell)
    if not isinstance(values, list | tuple):
        raise CellError(f'expected a list but found {quoted(cell)}. Write it as ["one", "two"]')
    return [text(value) for value in values]


def label_key(label: str) -> str:
    """Equal for labels that differ only in case, in spacing, or as 1.0 does from 1."""
    whole = _WHOLE_NUMBER.fullmatch(label)
    return whole[1] if whole else fold(label)


class Lookup(Generic[T]):
    """Finds a label as it is typed, or else by its `label_key` where only one label has that key."""

    def __init__(self, meanings: Mapping[Any, T]) -> None:
        self._exact = {text(label): meaning for label, meaning in meanings.items()}
        keys = Counter(map(label_key, self._exact))
        self._loose = {label_key(label): label for label in self._exact if keys[label_key(label)] == 1}

    def __contains__(self, label: str) -> bool:
        return label in self._exact or label_key(label) in self._loose

    def __getitem__(self, label: str) -> T:
        if label in self._exact:
            return self._exact[label]
        if label not in self:
            known = [quoted(each) for each in self._exact]
            listed = ", ".join(known if len(known) <= 20 else [*known[:20], "..."])
            raise CellError(f"the label {quoted(label)} is not one of {listed}. Correct it or remove the row")
        return self._exact[self._loose[label_key(label)]]

"""JSON and JSON Lines, and the ways in which a single object holds a table. Values keep their types."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from kshot.errors import KshotError, log, quoted, unknown
from kshot.io import limits
from kshot.io.frame import Frame, fold, give_columns, names_all

_SPACE = re.compile(r"[\s\ufeff]*")  # joined files have a byte-order mark each
_LIST_OF_CELLS = re.compile(r"\[\s*+[^{\]]")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_json(
    text: str,
    name: str,
    lines: bool,
    wanted: Sequence[str] = (),
    columns: Sequence[str] = (),
    split: str | None = None,
) -> Frame:
    """A list of rows, or rows one after another. Unless `lines`, also one object that holds the table."""
    numbers: list[int] = []
    rows: list[dict[str, Any]] = []
    scanner = _Scanner(text, name)
    for number, value, source in scanner.values(lines):
        whole = value if not lines and not rows and scanner.finished else None
        if (inner := rows_within(whole, name, wanted, columns, split)) is not None:
            rows = [_row(row, json.dumps(row), f"{name}, record {at}", columns) for at, row in enumerate(inner, 1)]
            return _to_table(rows, list(range(1, len(rows) + 1)), name, "record")
        numbers.append(number)
        rows.append(_row(value, source, f"{name}, line {number}", columns))
        if len(rows) > limits.ROWS:
            break
    if len(set(numbers)) < len(numbers):  # a line would not tell one row from another
        return _to_table(rows, list(range(1, len(rows) + 1)), name, "record")
    return _to_table(rows, numbers, name, "line")


class _Scanner:
    """Decodes one value at a time, so that each has a line."""

    def __init__(self, text: str, name: str) -> None:
        self._text, self._name = text, name
        self._at, self._line = 0, 1
        self._decoder = json.JSONDecoder(object_pairs_hook=self._object)

    @property
    def finished(self) -> bool:
        return self._at == len(self._text)

    def values(self, lines: bool) -> Iterator[tuple[int, Any, str]]:
        """The line, value and source of each top-level value, or of each item where that is a list of rows."""
        self._move(0)
        while not self.finished:
            if (lines and _LIST_OF_CELLS.match(self._text, self._at)) or not self._take("["):
                yield self._value()
                continue
            while not self._take("]"):
                yield self._value()
                if not self._take(",") and not self._text.startswith("]", self._at):
                    raise self._invalid(self._line, "Expecting ',' or ']'")

    def _value(self) -> tuple[int, Any, str]:
        line, start = self._line, self._at
        try:
            value, end = self._decoder.raw_decode(self._text, start)
        except json.JSONDecodeError as error:
            where = f"column {error.colno}" if error.lineno == line else f"line {error.lineno}, column {error.colno}"
            raise self._invalid(line, f"{error.msg.removesuffix(' at')} at {where}") from None
        except RecursionError:
            raise limits.too_deep(f"{self._name}, line {line}") from None
        except ValueError:
            raise self._invalid(line, "a number has thousands of digits") from None
        self._move(end)
        return line, value, self._text[start:end]

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise KshotError(f"{self._name}, line {self._line}: an object has the key {key!r} twice. Keep one.")
        return result

    def _take(self, mark: str) -> bool:
        if found := self._text.startswith(mark, self._at):
            self._move(self._at + 1)
        return found

    def _move(self, to: int) -> None:
        end = space.end() if (space := _SPACE.match(self._text, to)) else to
        self._line += self._text.count("\n", self._at, end)
        self._at = end

    def _invalid(self, line: int, cause: str) -> KshotError:
        return KshotError(f"{self._name}, line {line}: not valid JSON ({cause}). Correct it, or export the file again.")


def _row(row: Any, source: str, place: str, columns: Sequence[str]) -> dict[str, Any]:
    if len(source) > limits.ROW_CHARACTERS:
        raise limits.too_long(place)
    if source.count("[") + source.count("{") > limits.NESTING and _is_deeper(row, limits.NESTING):
        raise limits.too_deep(place)
    if isinstance(row, list):
        if len(row) != len(columns):
            named = f"`--columns` names {len(columns)}" if columns else "they have no names"
            remedy = f"Give each row the same cells, and name them all with {give_columns(len(row))}"
            raise KshotError(f"{place}: the row is a list of {len(row)} cell(s), but {named}. {remedy}.")
        row = dict(zip(columns, row, strict=True))
    if not isinstance(row, dict):
        raise KshotError(f'{place}: {source:.40} is not an object. Write each row as {{"column": value, ...}}.')
    if _SURROGATE.search(source):
        try:
            json.dumps(row, ensure_ascii=False).encode()
        except UnicodeEncodeError as error:
            half = ascii(error.object[error.start])
            raise KshotError(f"{place}: {half} is half of a character, as a cut emoji leaves. Remove it.") from None
    return row


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, list | dict):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in items)


def _to_table(rows: list[dict[str, Any]], numbers: list[int], name: str, unit: str) -> Frame:
    layouts = dict.fromkeys(tuple(row) for row in rows)
    names = _column_names(list(layouts))
    columns = tuple(dict.fromkeys(names.values()))
    if not columns:
        raise KshotError(f"{name} is empty. Give at least one row.")
    limits.check_shape(name, len(rows), len(columns))
    if list(layouts) != [columns]:
        numbers = [number for number, row in zip(numbers, rows, strict=True) if row]
        rows = [dict.fromkeys(columns) | {names[key]: cell for key, cell in row.items()} for row in rows if row]
    return Frame(name, list(columns), rows, numbers, unit)


def _column_names(layouts: list[tuple[str, ...]]) -> dict[str, str]:
    """Each key's column. Keys that differ in case or spacing alone are one column, unless some row has both."""
    distinct = {key for layout in layouts for key, count in Counter(map(fold, layout)).items() if count > 1}
    first: dict[str, str] = {}
    return {
        key: key if fold(key) in distinct else first.setdefault(fold(key), key.strip())
        for key in dict.fromkeys(key for layout in layouts for key in layout)
    }


def rows_within(
    value: Any, name: str, wanted: Sequence[str], columns: Sequence[str], split: str | None
) -> list[Any] | None:
    """Objects or lists, one for each row. None if `value` is a row itself."""
    if split is not None:
        if not isinstance(value, dict):
            raise KshotError(f"{name}: the file is not an object of splits. Give its name without ':{split}'.")
        if split not in value:
            raise KshotError(f"{name}: {unknown('split', split, value)}")
        part = value[split]
        return part if isinstance(part, list) else rows_within(part, name, wanted, columns, None) or [part]
    if not isinstance(value, dict) or not value:
        return None
    if value.keys() - {"index"} == {"columns", "data"} and _are_names(value["columns"]):
        return _named(value["columns"], value["data"], name)
    # Keys that are none of the wanted columns must be something else: splits, ids or inputs.
    foreign = bool(wanted or columns) and set(map(fold, value)).isdisjoint(map(fold, wanted or columns))
    tables = [key for key, item in value.items() if _holds_rows(item, wanted, foreign)]
    if len(tables) > 1:
        raise KshotError(
            f"{name}: the keys {tables[:20]} each hold rows. Name one after the file, as in {name}:{_pool(tables)}."
        )
    if tables:
        if len(value) > 1:
            log.warning("%s: the rows are those under %r; the other keys are left out.", name, tables[0])
        return rows_within(value, name, wanted, columns, tables[0])
    if foreign and all(isinstance(item, dict) and names_all(item, wanted) for item in value.values()):
        return list(value.values())
    if foreign and columns:
        return [[key, item] for key, item in value.items()]
    if all(isinstance(item, list | dict) for item in value.values()):
        return _from_columns(value, name) or None
    if foreign:
        raise KshotError(
            f"{name} is one object, and {wanted[0]!r} is not among its keys, such as {quoted(next(iter(value)))}. If "
            f"each key is an input and its value the answer, give `--columns {wanted[0]},{wanted[-1]}`."
        )
    return None


def _holds_rows(item: Any, wanted: Sequence[str], foreign: bool) -> bool:
    if isinstance(item, list):
        return bool(item) and (isinstance(item[0], dict) or (foreign and isinstance(item[0], list)))
    is_columns = isinstance(item, dict) and all(isinstance(column, list | dict) for column in item.values())
    return foreign and is_columns and names_all(item, wanted)


def _pool(splits: Sequence[str]) -> str:
    return "train" if "train" in splits else splits[0]


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value) and len(set(value)) == len(value)


def _named(columns: Sequence[str], rows: Any, name: str) -> list[Any]:
    """What pandas writes with orient="split"."""
    if isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
        return rows
    if not isinstance(rows, list) or any(not isinstance(row, list) or len(row) != len(columns) for row in rows):
        raise KshotError(f"{name}: not every row under 'data' has one cell for each of {columns}. Export it again.")
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _from_columns(value: dict[str, Any], name: str) -> list[Any]:
    """What pandas writes by default."""
    columns = {key: item if isinstance(item, dict) else dict(enumerate(item)) for key, item in value.items()}
    first, ids = next(iter(columns.items()))
    for key, column in columns.items():
        if column.keys() != ids.keys():
            raise KshotError(f"{name}: the columns {first!r} and {key!r} differ in their rows. Give a list of objects.")
    return [{key: column[id_] for key, column in columns.items()} for id_ in ids]

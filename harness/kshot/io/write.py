"""Writes rows for a person to work on. Every cell stays text in a spreadsheet, and is read back as it was."""

import io
import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from kshot.errors import KshotError, first_line
from kshot.io.atomic import replace_file, writing
from kshot.io.folder import check_folder, claimed, never
from kshot.io.grid import GUARD

Rows = Sequence[Mapping[str, Any]]

_SIGN = re.compile(r"\s*(?:[=+\-@'\uff1d\uff0b\uff0d\uff20]|#[A-Z/0]+[!?]?$)|[\t\r]")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]|'\t")
_SIGNED_NUMBER = re.compile(r"[+-][\d.,]+")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SURVIVES = re.compile(r"0|[1-9][0-9]{0,10}|TRUE|FALSE")  # Excel saves a longer number as 1.23457E+11
_WORD = re.compile(r"[^\W\d]+")
_IN_A_VALUE = re.compile(r"[etz]|[ap]m?|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", re.IGNORECASE)
_NOT_FOR_CSV = re.compile("\0")
_NOT_FOR_XLSX = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_x[0-9A-Fa-f]{4}_")  # the last is Excel's escape
_XLSX_CHARACTERS = 32_767
_COLUMN_WIDTHS = 14, 80


def check_new(path: Path) -> None:
    """Fail before the work, not after it."""
    if path.suffix.lower() not in (formats := (*_SEPARATORS, *_FORMATS)):
        raise KshotError(f"{path}: the extension names no format that is written. Use {', '.join(formats)}.")
    check_folder(path.parent, {path.name: never})


def write_table(path: Path, columns: Sequence[str], rows: Rows, for_programs: bool = False) -> None:
    """Never replaces a file, and leaves none that is half written.

    A CSV `for_programs` has its numbers and dates as they are. Only what a spreadsheet would run is marked as text.
    """
    check_new(path)
    suffix = path.suffix.lower()
    if suffix in _SEPARATORS:
        content = _delimited(columns, rows, _SEPARATORS[suffix], _is_formula if for_programs else _would_change)
    else:
        content = _FORMATS[suffix](columns, rows)
    with claimed(path.parent, {path.name: never}), writing(path):
        replace_file(path, content)


def _jsonl(columns: Sequence[str], rows: Rows) -> bytes:
    return "".join(_json({name: _present(row.get(name)) for name in columns}) + "\n" for row in rows).encode()


def _json_list(columns: Sequence[str], rows: Rows) -> bytes:
    return b"[\n" + _jsonl(columns, rows).rstrip(b"\n").replace(b"\n", b",\n") + b"\n]\n"


def _parquet(columns: Sequence[str], rows: Rows) -> bytes:
    import pyarrow
    from pyarrow.parquet import write_table

    try:
        write_table(pyarrow.table({name: [row.get(name) for row in rows] for name in columns}), file := io.BytesIO())
    except pyarrow.ArrowException as error:
        raise KshotError(
            f"Parquet cannot hold these rows: {first_line(error)}. Give an --out that ends in .jsonl."
        ) from None
    return file.getvalue()


def _delimited(columns: Sequence[str], rows: Rows, separator: str, at_risk: Callable[[str], bool]) -> bytes:
    table = _cells(columns, rows, _NOT_FOR_CSV)
    text = "".join(separator.join(csv_cell(cell, at_risk) for cell in cells) + "\r\n" for cells in table)
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # without the mark, Excel misreads UTF-8


def _would_change(cell: str) -> bool:
    """Whether a spreadsheet may take a CSV's cell for a formula, or for a value that it saves in another spelling."""
    if _SURVIVES.fullmatch(cell):
        return False
    if _SIGN.match(cell) or cell.strip().lower() in ("true", "false"):
        return True
    return any(map(str.isdigit, cell)) and all(_IN_A_VALUE.fullmatch(word) for word in _WORD.findall(cell))


def _is_formula(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not _SIGNED_NUMBER.fullmatch(cell)


def csv_cell(cell: str, at_risk: Callable[[str], bool] = _would_change) -> str:
    """Always quoted, since a spreadsheet may also split at semicolons and tabs, and find a formula behind one."""
    guarded = GUARD + cell if at_risk(cell) else cell
    return '"' + guarded.replace('"', '""') + '"' if cell else ""


def _xlsx(columns: Sequence[str], rows: Rows) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font

    book, table = Workbook(), _cells(columns, rows, _NOT_FOR_XLSX, _XLSX_CHARACTERS - len(GUARD))
    sheet, wrapped = book.active, Alignment(wrap_text=True, vertical="top")
    sheet.freeze_panes = "A2"
    for column, texts in enumerate(zip(*table, strict=True), 1):
        for row, text in enumerate(texts, 1):
            cell = sheet.cell(row, column, GUARD + text if text.startswith(GUARD) else text or None)
            cell.number_format, cell.alignment = "@", wrapped  # also where empty, so that a typed 007 stays 007
            if text:
                cell.data_type = "s"  # openpyxl takes =1+1 for a formula, and #N/A for an error
                cell.quotePrefix = _would_change(text)  # it stays text when someone edits it
        header, (least, most) = sheet.cell(1, column), _COLUMN_WIDTHS
        header.font = Font(bold=True)
        sheet.column_dimensions[header.column_letter].width = min(most, max(least, *map(len, texts)) + 2)
    return _saved(book)


def _saved(book: Any) -> bytes:
    """`book.save` passes each sheet through a temporary file, where a full disk ends in lxml's own traceback."""
    from openpyxl.drawing.spreadsheet_drawing import SpreadsheetDrawing
    from openpyxl.worksheet._writer import WorksheetWriter
    from openpyxl.writer.excel import ExcelWriter

    def write_worksheet(sheet: Any) -> None:
        (part := WorksheetWriter(sheet, io.BytesIO())).write()
        sheet._drawing, sheet._rels = SpreadsheetDrawing(), part._rels
        archive.writestr(sheet.path[1:], part.read())
        writer.manifest.append(sheet)

    with ZipFile(content := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        writer = ExcelWriter(book, archive)
        writer.write_worksheet = write_worksheet
        writer.save()
    return content.getvalue()


def _cells(columns: Sequence[str], rows: Rows, unfit: re.Pattern[str], longest: float = math.inf) -> list[list[str]]:
    """The header and the rows as text. What the format would lose is refused."""
    table = [list(columns), *([_text(row.get(name)) for name in columns] for row in rows)]
    for cells in table:
        for name, cell in zip(columns, cells, strict=True):
            if (found := unfit.search(cell)) or len(cell) > longest:
                cause = repr(found[0]) if found else f"{len(cell):,} characters"
                raise KshotError(
                    f"The cell {cell[:40]!r} in column {name!r} has {cause}, which this format cannot hold. "
                    "Give an --out that ends in .jsonl."
                )
    return table


def _text(value: Any) -> str:
    if _present(value) is None:
        return ""
    return _json(value) if isinstance(value, bool | list | tuple | dict) else str(value)


def _present(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)  # Parquet has dates and decimals too


_FORMATS: dict[str, Callable[[Sequence[str], Rows], bytes]] = {
    ".xlsx": _xlsx,
    ".jsonl": _jsonl,
    ".json": _json_list,
    ".parquet": _parquet,
}

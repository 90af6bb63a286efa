"""Excel workbooks. Every cell becomes text, as it would in a CSV of the same sheet."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from kshot.errors import KshotError, first_line, log, unknown
from kshot.io import limits
from kshot.io.frame import Faulty, Frame, fold, names_all
from kshot.io.grid import GUARD, HEAD, CellRow, from_header, is_empty, to_table

_PLAIN_FORMATS = ("General", "@", "0")
_ERROR = "\0"  # marks a cell while the table is made. No workbook can hold it.
_STRICT = b"purl.oclc.org/ooxml/spreadsheetml/main"  # in that namespace openpyxl finds no sheet


def read_xlsx(
    data: bytes, name: str, wanted: Sequence[str], columns: Sequence[str] = (), title: str | None = None
) -> Frame:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no cells
            records = _read_workbook(data, name, wanted, title)
    except KshotError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part happens to raise
        raise KshotError(
            f"{name} cannot be read as an Excel workbook ({first_line(error)}). Save it as .xlsx, with no password."
        ) from None
    return _with_errors(to_table(from_header(records, name, "row", wanted, columns), name, "row"), wanted)


def _with_errors(table: Frame, wanted: Sequence[str]) -> Frame:
    """An error such as #DIV/0! is refused only in a column that is wanted."""
    rows, used = [dict(row) for row in table.rows], set(map(fold, wanted))
    for index, row in enumerate(rows):
        for column in [column for column, cell in row.items() if cell and cell.startswith(_ERROR)]:
            _, place, error = row[column].split(_ERROR)
            if not wanted or fold(column) in used:
                raise KshotError(f"{table.place(index)}: cell {place} is the error {error}. Correct it.")
            row[column] = Faulty(error)
    return replace(table, rows=rows)


def _read_workbook(data: bytes, name: str, wanted: Sequence[str], title: str | None) -> list[CellRow]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    size = sum(part.file_size for part in archive.infolist())
    limits.check_size(f"{name}, once decompressed,", size, limits.FILE_BYTES)
    if any(_STRICT in archive.read(part) for part in archive.namelist() if part.endswith("workbook.xml")):
        raise KshotError(f"{name} is a Strict Open XML spreadsheet, which is not read. Save it as an Excel Workbook.")
    sheets = [sheet for sheet in _sheets(data, computed=True) if _head(sheet, name)]
    if title is not None:
        sheets = [_titled(sheets, name, title)]
    if not sheets:
        return []
    chosen = sheets[0] if len(sheets) == 1 else _choose(sheets, name, wanted)
    records, valueless = _read_sheet(chosen, name)
    if valueless:
        formulas = next(sheet for sheet in _sheets(data, computed=False) if sheet.title == chosen.title)
        _refuse_formulas(formulas, valueless, name)
    return records


def _titled(sheets: Sequence[Any], name: str, title: str) -> Any:
    by_title = {sheet.title: sheet for sheet in sheets}
    if title not in by_title:
        raise KshotError(f"{name}: {unknown('sheet', title, by_title)}")
    return by_title[title]


def _choose(sheets: Sequence[Any], name: str, wanted: Sequence[str]) -> Any:
    """The only sheet with the wanted columns, or else the only one of them that is not hidden."""
    fitting = [sheet for sheet in sheets if any(names_all(row.cells, wanted) for row in _head(sheet, name))] or sheets
    shown = [sheet for sheet in fitting if sheet.sheet_state == "visible"] or fitting
    if len(shown) > 1:
        titles = [sheet.title for sheet in shown]
        raise KshotError(f"{name}: any of the sheets {titles} could be meant. Name one, as in {name}:{titles[0]}.")
    others = [sheet.title for sheet in sheets if sheet is not shown[0]]
    log.warning("%s: the sheet %r is read, and not %s.", name, shown[0].title, others)
    return shown[0]


def _sheets(data: bytes, computed: bool) -> list[Any]:
    import openpyxl

    sheets = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=computed, keep_links=False).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # some writers declare too few rows, and the rest would be lost
    return list(sheets)


def _rows(sheet: Any, name: str) -> Iterator[tuple[int, Sequence[Any]]]:
    cells = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells += len(row)
        if number > limits.ROWS or cells > limits.CELLS:
            limits.check_shape(name, rows=number, cells=cells)
        yield number, row


def _head(sheet: Any, name: str) -> list[CellRow]:
    records = (CellRow(number, [_text(cell.value) for cell in row]) for number, row in _rows(sheet, name))
    return list(islice((record for record in records if not is_empty(record.cells)), HEAD))


def _read_sheet(sheet: Any, name: str) -> tuple[list[CellRow], set[str]]:
    """The rows that are not empty, and the cells that may be formulas which were never computed."""
    records, valueless = [], set()
    formatted: dict[int, Any] = {}  # the first such cell of each column
    size = 0
    for number, row in _rows(sheet, name):
        for cell in row:
            if cell.value is None:
                if cell.data_type == "n" and hasattr(cell, "coordinate"):
                    valueless.add(cell.coordinate)
            elif cell.data_type in ("n", "d") and cell.number_format not in _PLAIN_FORMATS:
                formatted.setdefault(cell.column, cell)
        cells = [
            _ERROR.join(["", cell.coordinate, cell.value]) if cell.data_type == "e" else _text(cell.value)
            for cell in row
        ]
        if (length := sum(map(len, cells))) > limits.ROW_CHARACTERS:
            raise limits.too_long(f"{name}, row {number}")
        limits.check_size(f"{name}, once decompressed,", size := size + length, limits.FILE_BYTES)
        if not is_empty(cells):
            records.append(CellRow(number, cells))
    if formatted:
        examples = ", ".join(f"{cell.coordinate} as {_text(cell.value)}" for cell in list(formatted.values())[:5])
        log.warning("%s: dates and numbers are read without their display format (%s).", name, examples)
    return records, valueless


def _refuse_formulas(sheet: Any, valueless: set[str], name: str) -> None:
    for number, row in _rows(sheet, name):
        for cell in row:
            if cell.data_type == "f" and cell.coordinate in valueless:
                raise KshotError(
                    f"{name}, row {number}: cell {cell.coordinate} is a formula with no saved value. "
                    "Open the workbook in a spreadsheet program and save it again."
                )


def _text(value: Any) -> str:
    if isinstance(value, str):
        typed = value.removeprefix(GUARD)  # a CSV of ours may have been saved as a workbook
        return typed.replace("_x000D_", "\r").replace("\r\n", "\n")  # Excel's escape for a carriage return
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's own precision
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)

"""CSV and TSV, and what an unquoted delimiter or a stray quote mark does to them. Every cell stays the text typed."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from kshot.errors import KshotError, log
from kshot.io import limits
from kshot.io.frame import Frame, give_columns, names_all
from kshot.io.grid import GUARD, HEAD, CellRow, from_header, headed, is_empty, to_table

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # csv needs one, and no one types this
_QUOTED_TSV_CELL = re.compile(r'"(?<![^\t\n]")[^"]*+(?:""[^"]*+)*+"(?![^\t\n])')
_CODE_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})[ \w]*\s*")
_TOO_MANY_FOR_CHANCE = 5  # lines of prose that each happen to have a row's number of commas


def read_delimited(text: str, name: str, usual: str, wanted: Sequence[str], columns: Sequence[str] = ()) -> Frame:
    """`usual` is the delimiter that the file's extension promises. It wins unless another fits better."""
    limits.check_shape(name, rows=text.count("\n") - 1)
    lines = text.split("\n")
    if len(longest := max(lines, key=len)) > limits.ROW_CHARACTERS:
        raise limits.too_long(f"{name}, line {lines.index(longest) + 1}")
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    head_with = partial(_head, lines, wanted, columns)
    delimiter = max(dict.fromkeys(usual + _DELIMITERS), key=lambda each: _fit(head_with(each), wanted))
    if columns and _is_miscounted(head_with(usual), head_with(delimiter), usual):
        delimiter = usual
    if _is_one_column(head_with(delimiter), wanted):
        log.info("%s has one column, so commas, semicolons and tabs are read as part of its text.", name)
        delimiter = _NO_DELIMITER
    _refuse_code_fence(lines, name, head := head_with(delimiter))
    limits.check_shape(name, cells=text.count(delimiter))
    dialect = _dialect(text, lines, name, delimiter, head)
    if delimiter == _NO_DELIMITER and usual == "\t" and _has_bare_opening_quote(text):
        dialect["quoting"] = csv.QUOTE_NONE
    records = list(_records(lines, name, strict=True, **dialect))
    if GUARD in text:
        records = [CellRow(number, [cell.removeprefix(GUARD) for cell in cells]) for number, cells in records]
    records = from_header(records, name, "line", wanted, columns)
    check_widths(records, name, delimiter)
    warn_of_swallowed_rows(records, lines, name, delimiter)
    return to_table(records, name, "line")


def _records(lines: Sequence[str], name: str, **dialect: Any) -> Iterator[CellRow]:
    reader = csv.reader((line + "\n" for line in lines), **dialect)
    start = 1
    try:
        for cells in reader:
            if reader.line_num > start and sum(map(len, cells)) > limits.ROW_CHARACTERS:
                raise limits.too_long(f"{name}, line {start}")
            if not is_empty(cells):
                yield CellRow(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        followed = "expected after" in str(error)
        cause = f"has more text after its closing quote, on line {reader.line_num}" if followed else "is never closed"
        raise KshotError(
            f"{name}, line {start}: a cell that starts with a quote mark {cause}. "
            'Put the whole cell in quotes, and write each quote mark within it twice ("").'
        ) from None


def _head(lines: Sequence[str], wanted: Sequence[str], columns: Sequence[str], delimiter: str) -> list[CellRow]:
    """The header and the first rows, read leniently: faults are reported once the dialect is known."""
    head: list[CellRow] = []
    with suppress(KshotError):
        head.extend(islice(_records(lines, "", delimiter=delimiter), HEAD))
    return headed(head, wanted, columns)


def _fit(head: Sequence[CellRow], wanted: Sequence[str]) -> tuple[float, ...]:
    if not head:
        return ()
    header, width = head[0], len(head[0].cells)
    named = names_all(header.cells, wanted)
    if width == 1:
        return (named,)
    even = sum(len(record.cells) == width for record in head) / len(head)
    return named, even > 0.5, -header.number, even


def _is_miscounted(usual: Sequence[CellRow], best: Sequence[CellRow], delimiter: str) -> bool:
    """Whether the usual delimiter is right, and `--columns` has too few or too many names for its cells.

    A semicolon within a text must not make up for that. Commas may all be such marks, but tabs are not.
    """
    widths = {len(record.cells) for record in usual[1:]}
    fits = all(len(record.cells) == len(best[0].cells) for record in best)
    return len(widths) == 1 and widths != {1} and (delimiter == "\t" or not fits)


def _is_one_column(head: Sequence[CellRow], wanted: Sequence[str]) -> bool:
    """A list of texts under a heading, which people rarely quote."""
    return bool(head) and len(head[0].cells) == 1 and names_all(head[0].cells, wanted)


def _refuse_code_fence(lines: Sequence[str], name: str, head: Sequence[CellRow]) -> None:
    """A table copied from a chat or a README. In one column, the fence's lines would pass for a header or a row."""
    header = head[0].number if head else 0
    fences = (number for number, line in enumerate(lines, 1) if _CODE_FENCE.fullmatch(line))
    if any(map(_CODE_FENCE.fullmatch, lines[:header])) and (later := [each for each in fences if each > header]):
        raise KshotError(
            f"{name}, line {later[-1]}: this closes a Markdown code fence around the table. "
            "Remove the fence's two lines, and any text outside them."
        )


def _dialect(text: str, lines: Sequence[str], name: str, delimiter: str, head: Sequence[CellRow]) -> dict[str, Any]:
    if not head or '"' not in text:
        return {"delimiter": delimiter}
    if delimiter == "\t" and _quotes_are_text(text, lines[head[0].number - 1 :], name):
        return {"delimiter": delimiter, "quoting": csv.QUOTE_NONE}
    # Typed as `text, label`, a quoted cell starts after the space.
    spaced = f"{delimiter} " in lines[head[0].number - 1] and f'{delimiter} "' in text
    return {"delimiter": delimiter, "skipinitialspace": spaced}


def _has_bare_opening_quote(text: str) -> bool:
    """As in a list of texts with one on each line, which no spreadsheet wrote."""
    return '\n"' in "\n" + _QUOTED_TSV_CELL.sub("", text)


def _quotes_are_text(text: str, table_lines: Sequence[str], name: str) -> bool:
    """Spreadsheets quote the cells of a TSV as they do a CSV's. Most scripts just join them with tabs."""
    quoted = _QUOTED_TSV_CELL.findall(text)
    stray = sum(cell.count('"') for cell in quoted) < text.count('"')
    if any("\n" in cell for cell in quoted):
        escaped = not stray and any('""' in cell[1:-1] for cell in quoted)
        tabs = {line.count("\t") for line in table_lines if line.strip()}
        if escaped or len(tabs) > 1 or tabs == {0}:
            return False
        log.warning("%s: each line is a whole row, so quote marks are read as text and do not join lines.", name)
        return True
    if stray and not _QUOTED_TSV_CELL.match(table_lines[0]):
        return True
    if '""' not in text:  # which only a program that quotes would write
        log.info("%s: quote marks around a whole cell are read as quoting, not as part of its text.", name)
    return False


def check_widths(records: Sequence[CellRow], name: str, delimiter: str) -> None:
    """A row has a cell for each name, and no more. `records[0]` is the header."""
    header, *body = records
    width = max(at for at, cell in enumerate(header.cells, 1) if cell.strip())
    uneven = [row for row in body if len(row.cells) < width or not is_empty(row.cells[width:])]
    if not uneven:
        return
    # Once a spreadsheet has saved such rows, the header is as wide as they are. Where their other cells are values
    # that whole rows have too, such as labels, nothing has moved to another column.
    known = _values([row for row in body if len(row.cells) >= width and is_empty(row.cells[width:])])
    for number, cells in uneven:
        if not 1 < width < len(cells) <= len(header.cells) or not known >= set(enumerate(cells[: width - 1])):
            names = f"the header on line {header.number}"
            remedy = f"Give each row one cell per column, and quote a cell that holds {delimiter!r} or a line break."
            if header.number == body[0].number:
                names = "`--columns`"
                if all(len(row.cells) == len(cells) for row in body):
                    remedy = f"Name every column, also those that are not used, as in {give_columns(len(cells))}."
            raise KshotError(f"{name}, line {number}: {len(cells)} cell(s), but {names} names {width}. {remedy}")
    log.warning(
        f"{name}: {len(uneven):,} row(s) go on past the last named column, whose text may so be cut at a "
        f"{delimiter!r}. The first is line {uneven[0].number}."
    )


def warn_of_swallowed_rows(records: Sequence[CellRow], lines: Sequence[str], name: str, delimiter: str) -> None:
    """A quote mark at the start of one cell and another at the end of a later one, as in 15", make valid CSV."""
    spans = {row.number: breaks for row in records if (breaks := "".join(row.cells).count("\n"))}
    width = len(records[0].cells)
    if not spans or (width == 1 and len(spans) > 1):
        return
    known = _values([row for row in records if row.number not in spans])
    for number, breaks in spans.items():
        parts = [line.split(delimiter) for line in lines[number - 1 : number + breaks] if line.strip()]
        whole = [cells for cells in parts if len(cells) == width]
        familiar = all(not known.isdisjoint(enumerate(cells)) for cells in whole)
        if len(whole) > 0.8 * len(parts) and (familiar or len(whole) >= _TOO_MANY_FOR_CHANCE):
            log.warning(
                f"{name}, line {number}: a quote mark opens a cell that ends on line {number + breaks}, and so "
                f"swallows {len(parts) - 1:,} line(s) that look like whole rows. If the mark is part of the text, put "
                'the cell in quotes and write the mark twice ("").'
            )
            return


def _values(rows: Sequence[CellRow]) -> set[tuple[int, str]]:
    """Each with its column's position."""
    return {(at, cell) for row in rows for at, cell in enumerate(row.cells) if cell.strip()}

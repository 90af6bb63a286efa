"""A column of dates, times or numbers, as values that sort from the earliest to the latest."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

from kshot.errors import KshotError, quoted

_DAY_AND_MONTH = re.compile(r"(\d\d?)[./-] ?(\d\d?)([./-]) ?(\d{4}|\d\d)\b")
_DAY, _MONTH, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"(?:19|20)\d\d"
_MONTH_AND_YEAR = re.compile(rf"({_MONTH})\.({_YEAR})")
_SORTED_AS_NUMBERS = (rf"{_YEAR}(\.?(0[1-9]|1[0-2])([0-3]\d)?)?", r"\d{1,5}")
_DATES_AS_NUMBERS = {  # a spreadsheet drops the zeros at either end
    "days and months without a year": rf"{_DAY}\.{_MONTH}\.?|{_MONTH}\.{_DAY}",
    "months and years": rf"{_MONTH}(\.(19|20?)\d{{0,2}}|\.[0-3]\d|{_YEAR})",
    "years and months": rf"{_YEAR}\.{_MONTH}",
    "dates without separators": rf"({_DAY}(0[1-9]|1[0-2])|{_MONTH}[0-3]\d){_YEAR}",
}
_NO_YEAR = datetime.min  # fills in what a cell leaves out
_REMEDY = "Write times as 2024-03-01, as 2024-03-01 14:30, or all as numbers."


def moments(cells: Mapping[str, str], decimal: bool = False) -> dict[str, float]:
    """Both are by place. A time without a zone is taken as UTC. With `decimal`, no number is taken for a date."""
    if not decimal:
        cells = _without_dates_as_numbers(cells)
    numbers = {place: _number(cell) for place, cell in cells.items()}
    if 2 * sum(number is not None for number in numbers.values()) > len(cells):
        found = numbers
    else:
        read, day_first = cache(_time), _day_first(cells)
        found = {place: read(cell, day_first) for place, cell in cells.items()}
    for place, moment in found.items():
        if moment is None:
            cause = f"{quoted(cells[place])} is not a time like the others" if cells[place] else "the time is empty"
            raise KshotError(f"{place}: {cause}. {_REMEDY}")
    return {place: moment for place, moment in found.items() if moment is not None}


def _without_dates_as_numbers(cells: Mapping[str, str]) -> Mapping[str, str]:
    """Months such as 10.2023 are written out. Any other column that may be dates, and sorts otherwise, is refused."""
    values = set(cells.values()) - {""}
    if all(map(_MONTH_AND_YEAR.fullmatch, values)):
        return {place: _MONTH_AND_YEAR.sub(r"\2-\1-01", cell) for place, cell in cells.items()}
    if any(all(re.fullmatch(form, value) for value in values) for form in _SORTED_AS_NUMBERS):
        return cells
    for name, form in _DATES_AS_NUMBERS.items():
        if all(re.fullmatch(form, value) for value in values):
            place = next(place for place, cell in cells.items() if cell)
            raise KshotError(
                f"{place}: {quoted(cells[place])} and the other times may be {name}, or plain numbers. "
                "Write dates as 2024-03-01. If they are numbers, give `--decimal-times`."
            )
    return cells


def _number(cell: str) -> float | None:
    with suppress(ValueError):
        return number if math.isfinite(number := float(cell)) else None
    return None


def _day_first(cells: Mapping[str, str]) -> bool:
    """Whether 01/02/2024 is in February. Only a number above 12 somewhere in the column can tell."""
    pairs = {place: found for place, cell in cells.items() if (found := _DAY_AND_MONTH.match(cell))}
    day, month = (next((place for place, found in pairs.items() if int(found[at]) > 12), None) for at in (1, 2))
    if day and month:
        raise KshotError(f"{day} has the day first, and {month} the month. {_REMEDY}")
    if day and pairs[day][3] != "." and len(pairs[day][4]) == 2:
        raise KshotError(f"{day}: {quoted(cells[day])} may have the day or the year first. {_REMEDY}")
    if not (day or month) and (open_ := [place for place, found in pairs.items() if int(found[1]) != int(found[2])]):
        raise KshotError(f"{open_[0]}: {quoted(cells[open_[0]])} may have the day or the month first. {_REMEDY}")
    return bool(day)


def _time(cell: str, day_first: bool) -> float | None:
    from dateutil.parser import parse

    try:
        time = parse(cell, default=_NO_YEAR, dayfirst=day_first and bool(_DAY_AND_MONTH.match(cell)), tzinfos=_zone)
        return None if time.year == _NO_YEAR.year else time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def _zone(name: str | None, offset: int | None) -> int:
    """A zone's name alone is passed over. dateutil would understand only this machine's, and so split differently."""
    return offset or 0

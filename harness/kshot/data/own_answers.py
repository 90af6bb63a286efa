"""What a user's answers are: labels, sets of labels, JSON, numbers or text. Each guess comes with its reason."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from kshot.data.answers import DELIMITERS, is_number, is_worked, labels_in
from kshot.data.cells import label_key, structure, text
from kshot.data.files import Files
from kshot.data.task import Example
from kshot.errors import KshotError, log, quoted
from kshot.io.frame import Frame

MOST_LABELS = 200
LONGEST_LABEL = 60  # characters

_ODD_SHARE = 0.01
_ROWS_TO_TELL_AN_ODD_ONE = 10
_DECIMAL_COMMA = re.compile(r"-?\d+(,\d+)?")
_CONTINENTAL = re.compile(r"-?(\d+,\d+|\d{1,3}([. \xa0\u202f]\d{3})+(,\d+)?)")


class _Cell(NamedTuple):
    value: Any
    place: str


def recognised(files: Files, tables: Sequence[Frame]) -> tuple[Files, str | None]:
    """`files` with `answers` set if they are JSON or sets, which decides how a cell is read; and a set's delimiter."""
    if files.answers not in (None, "set"):
        return files, None
    values = [value for table in tables for _, value in _filled(table, files.target)]
    texts = Counter(value for value in values if isinstance(value, str))
    if files.answers:
        return files, _delimiter(texts) or next(_marks_in(texts), None)
    delimiter, typed = None, any(isinstance(value, list | tuple | dict) for value in values)
    cells = (_Cell(value, table.place(at)) for table in tables for at, value in _filled(table, files.target))
    if typed or (files.kind != "classification" and _all(cells, len(values), _is_structure, "JSON", "json-f1")):
        structures = [found for value in values if (found := structure(value)) is not None]
        if not files.literal and _are_sets(structures) and _may_be_alternatives(structures):
            raise KshotError(
                f"The answers are lists, such as {quoted(max(structures, key=len))}, and few of their items recur. "
                "Give `--answers any` if each item is a right answer, `--answers set` if they are labels that all "
                "apply, or `--answers json` if the list itself is the answer."
            )
        answers, reason = ("set", "lists of labels") if _are_sets(structures) else ("json", "objects or lists")
    elif not files.kind and (delimiter := _delimiter(texts)):
        answers, reason = "set", f"recurring labels with {delimiter!r} between them"
    else:
        if not files.kind and (joined := _joined_answer(texts)):
            log.info(f"An answer such as {joined!r} is taken as one. If it is several labels, give `--answers set`.")
        return files, None
    taken = "sets of labels" if answers == "set" else "JSON"
    log.info(f"The answers are taken to be {taken}: the cells hold {reason}. `--answers` overrules this.")
    return replace(files, answers=answers), delimiter


def guess_kind(rows: Sequence[Example]) -> tuple[str, str]:
    """The kind of task, and the reason."""
    kind, reason = _kind(rows)
    if kind == "generation" and (notes := notes_among_labels(rows)):
        _warn_of_odd([_Cell(row.references[0], row.place) for row in notes], "labels", "`--kind classification`")
    return kind, reason


def notes_among_labels(rows: Sequence[Example]) -> list[Example]:
    """The few long answers without which the task would be classification, if there are such."""
    long = [row for row in rows if len(row.references[0]) > LONGEST_LABEL]
    if not _are_odd(long, len(rows)):
        return []
    return (
        long if _kind([row for row in rows if len(row.references[0]) <= LONGEST_LABEL])[0] == "classification" else []
    )


def are_numbers(rows: Sequence[Example]) -> bool:
    cells = (_Cell(row.references[0], row.place) for row in rows)
    if found := _all(cells, len(rows), lambda answer: is_number(answer) or is_worked(answer), "numbers", "number"):
        log.info("The answers are taken to be numbers: each is one, or ends with one. `--answers text` overrules this.")
    elif all(_CONTINENTAL.fullmatch(row.references[0]) or is_number(row.references[0]) for row in rows):
        odd = next(row for row in rows if not is_number(row.references[0]))
        log.warning(
            f"{odd.place}: numbers such as {quoted(odd.references[0])} are compared as text. "
            "To compare their values, write them as 1234.5."
        )
    return found


def _kind(rows: Sequence[Example]) -> tuple[str, str]:
    """A row that is there twice does not count as a repeated answer."""
    key = cache(label_key)
    pairs = {(row.text, key(row.references[0])) for row in rows}
    counts = Counter(answer for _, answer in pairs)
    found = f"{len(pairs):,} rows have {len(counts):,} different answer(s)"
    if not 2 <= len(counts) <= MOST_LABELS:
        return "generation", f"{found}, and a set of labels has 2 to {MOST_LABELS}"
    if (longest := max(map(len, counts))) > LONGEST_LABEL:
        return "generation", f"an answer has {longest:,} characters, and a label has at most {LONGEST_LABEL}"
    if 3 * (single := sum(times == 1 for times in counts.values())) > len(pairs):
        return "generation", f"{found}, of which {single} occur only once"
    return "classification", f"{found}, short and repeated"


def _filled(table: Frame, target: str) -> Iterator[tuple[int, Any]]:
    """The answers that are not empty, by position. A single value comes as text."""
    column = table.column(target)
    for at, row in enumerate(table.rows):
        if isinstance(value := row.get(column), list | tuple | dict | bytes) or (value := text(value)):
            yield at, value


def _is_structure(cell: Any) -> bool:
    return structure(cell) is not None


def _all(cells: Iterable[_Cell], count: int, test: Callable[[Any], bool], what: str, metric: str) -> bool:
    """Whether all `count` cells pass. If nearly all do, the others get a warning."""
    # The pool's file may be the evaluation's too, which doubles each odd cell.
    failing = list(islice((cell for cell in cells if not test(cell.value)), 2 * int(_few_of(count)) + 1))
    if _are_odd(failing, count):
        _warn_of_odd(failing, what, f"`--metric {metric}`")
    return count > 0 and not failing


def _are_odd(cells: Sequence[_Cell | Example], rows: int) -> bool:
    return rows >= _ROWS_TO_TELL_AN_ODD_ONE and 0 < len({cell.place for cell in cells}) <= _few_of(rows)


def _few_of(rows: int) -> float:
    return max(1, _ODD_SHARE * rows)


def _warn_of_odd(cells: Sequence[_Cell], what: str, flag: str) -> None:
    more = len({cell.place for cell in cells}) - 1
    log.warning(
        f"{cells[0].place}: but for {quoted(cells[0].value)}{f' and {more:,} more' if more else ''}, the answers are "
        f"{what}. As it is, they are all compared as text. Correct it or remove the row, or give {flag}."
    )


def _are_sets(values: Sequence[Any]) -> bool:
    """Lists that repeat an item, or have as many numbers in every row, are sequences."""
    if not all(isinstance(value, list | tuple) for value in values):
        return False
    items = [item for value in values for item in value]
    if all(type(item) is int for item in items):
        labels = len(set(items)) <= MOST_LABELS and len(set(map(len, values))) > 1
    else:
        labels = all(isinstance(item, str) and len(item) <= LONGEST_LABEL for item in items)
    return labels and sum(len(set(value)) < len(value) for value in values) <= _few_of(len(values))


def _may_be_alternatives(lists: Sequence[Sequence[Any]]) -> bool:
    """Labels recur, and the several right answers to one question seldom do."""
    uses = Counter(label_key(str(item)) for items in lists for item in items)
    return len(uses) > MOST_LABELS * 5 or 2 * sum(times == 1 for times in uses.values()) > uses.total()


def _delimiter(answers: Counter[str]) -> str | None:
    if all(_DECIMAL_COMMA.fullmatch(answer) or is_number(answer) for answer in answers):
        return None
    key = cache(lambda label: label_key(label.strip()))
    for mark in _marks_in(answers):
        if all(len(part.strip()) <= LONGEST_LABEL for answer in answers for part in answer.split(mark)):
            rows = Counter[tuple[str, ...]]()
            for answer, times in answers.items():
                rows[tuple(filter(None, map(key, answer.split(mark))))] += times
            if _combine_freely(rows):
                return mark
    return None


def _marks_in(answers: Collection[str]) -> Iterator[str]:
    return (mark for mark in DELIMITERS if any(mark in answer for answer in answers))


def _joined_answer(answers: Collection[str]) -> str | None:
    """One with a delimiter, and with a part that is another row's whole answer."""
    short = [answer for answer in answers if len(answer) <= LONGEST_LABEL]
    for answer in short if 2 * len(short) > len(answers) else []:
        parts = [] if is_number(answer) else labels_in(answer)
        if parts[1:] and any(part in answers for part in parts):
            return answer
    return None


def _combine_freely(rows: Counter[tuple[str, ...]]) -> bool:
    """Whether the rows' parts are labels: recurring, and not in fixed places like a town and its country."""
    several = [parts for parts in rows if len(parts) > 1]
    if len(several) < 2 or sum(rows[parts] for parts in several) <= _ODD_SHARE * rows.total():
        return False
    if sum(times for parts, times in rows.items() if len(set(parts)) < len(parts)) > _few_of(rows.total()):
        return False
    positions, uses = defaultdict(set), Counter[str]()
    for parts, times in rows.items():
        for position, part in enumerate(parts):
            positions[part].add(position if len(parts) > 1 else None)
            uses[part] += times
    if 3 * sum(times == 1 for times in uses.values()) > uses.total():
        return False
    combined = [part for parts in several for part in parts]
    return 2 * sum(len(positions[part]) > 1 for part in combined) > len(combined)

"""Answers that are more than text: how a prompt shows a JSON value or a set of labels, and what a text says as one.

Gold answers and outputs are both kept as text, and both are read by the same function.
"""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, Literal, NoReturn

from kshot.data.cells import label_key, text

AnswerKind = Literal["text", "number", "json", "set", "call"]

METRICS: dict[str, list[str]] = {
    "text": ["exact-match", "rouge-l"],
    "number": ["number"],
    "json": ["json-f1", "json-match", "json-valid"],
    "set": ["set-f1", "set-match"],
    "call": ["call-match", "call-f1", "call-name"],
}
LABEL_METRICS = ["accuracy", "macro-f1"]
NO_LABELS = "none"
DELIMITERS = ";|\n,"  # last the one that a label is likeliest to hold

_DELIMITER = re.compile(f"[{DELIMITERS}]")
_BULLET = re.compile(r"^[-*•]\s+")
_NUMBER = re.compile(
    r"""(?:(?<![\w)])(?P<minus>[-\u2212])[$€£¥]?)?   # not the dash of 10-12
    (?<![A-Za-z\d^])                                # not the digits of CO2 or m^2
    (?P<digits>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)
    (?:(?P<exponent>[eE][-+]?\d{1,3})(?!\d)|/(?P<divisor>[1-9]\d{0,17})(?!\d))?""",
    re.VERBOSE,
)
_OTHER_NOTATION = re.compile(r"\d(?:,\d|[ '\xa0\u202f]\d{3}(?!\d))")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_MARK = re.compile(r"####|\\boxed\{|\banswer(?: is|:)", re.IGNORECASE)
_AFTER_A_MARK = re.compile(r"[\s*_:$€£¥\\(]{0,12}")
_OPERATION = re.compile(r"\s{0,3}[-+*/x\u00d7\u00f7=]\s{0,3}[$\d(]")


def show_json(value: Any) -> str:
    """On one line, with the keys in their own order. A date, as Parquet has them, becomes text."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=str)


def read_json(answer: str) -> Any:
    """Raises ValueError unless the whole text is JSON, which NaN is not."""
    try:
        return json.loads(answer, parse_constant=_refuse)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is no JSON value")


def show_set(labels: Iterable[str]) -> str:
    """`joy, relief`, or `none`. Labels that could not be read back from that form are shown as a JSON list."""
    distinct = list({label_key(label): label for label in labels if label}.values())
    if not _keys(distinct):
        return NO_LABELS
    plain = ", ".join(distinct)
    return plain if labels_in(plain) == distinct else show_json(distinct)


def labels_in(answer: str) -> list[str]:
    """The labels of a JSON list, or those between delimiters, without bullets, quotes or brackets around them."""
    if answer.startswith("[") and answer.endswith("]"):
        try:
            return [text(item) for item in read_json(answer)]
        except ValueError:
            answer = answer[1:-1]
    return [_BULLET.sub("", part.strip()).strip("\"'") for part in _DELIMITER.split(answer)]


def read_set(answer: str) -> frozenset[str] | None:
    """The labels, whatever their order, case and separators. An empty text is no answer, and not the empty set."""
    return _keys(labels_in(answer.strip())) if answer.strip() else None


def _keys(labels: Iterable[str]) -> frozenset[str]:
    keys = frozenset(label_key(label.removesuffix(".").replace("_", " ")) for label in labels) - {""}
    return frozenset() if keys == {NO_LABELS} else keys


def read_number(answer: str) -> Decimal | None:
    """The number after the last `####`, `\\boxed{` or "the answer is"; without such a mark, the last number."""
    found = final_number(answer)
    return _value(found) if found else None


def final_number(answer: str) -> re.Match[str] | None:
    answer = _LATEX_FRACTION.sub(r"\1/\2", answer).replace("{,}", ",")
    for mark in reversed(list(_MARK.finditer(answer))):
        start = gap.end() if (gap := _AFTER_A_MARK.match(answer, mark.end())) else mark.end()
        heading = mark[0] == "####" and re.match(r"\d+\. ", answer[start : start + 6])
        if (found := _NUMBER.match(answer, start)) and not heading and not _OPERATION.match(answer, found.end()):
            return found
    numbers = list(_NUMBER.finditer(answer))
    return numbers[-1] if numbers else None


def is_number(answer: str) -> bool:
    """Whether the text is one quantity and no more. 007 is a code, and 3/4 may be a date."""
    found = _NUMBER.fullmatch(answer.strip("$€£¥% "))
    return found is not None and not found["divisor"] and not re.match(r"0\d", found["digits"])


def is_worked(answer: str) -> bool:
    """Whether the text ends by marking a number as its result."""
    last_line = answer.rpartition("\n")[2]
    marks = list(_MARK.finditer(last_line))
    return bool(marks) and is_number(last_line[marks[-1].end() :].strip(" :.*${}"))


def _value(number: re.Match[str]) -> Decimal | None:
    """None for a piece of 3,5 or of 1 200, which would pass for another number."""
    if any(at >= 0 and _OTHER_NOTATION.match(number.string, at) for at in (number.start() - 2, number.end() - 1)):
        return None
    value = Decimal(("-" if number["minus"] else "") + number["digits"].replace(",", "") + (number["exponent"] or ""))
    return value / int(number["divisor"]) if number["divisor"] and value.adjusted() < 1000 else value

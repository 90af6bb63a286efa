"""Finds the JSON, the tool calls or the number that a reply ends with. Nothing is repaired."""

import json
import re
import unicodedata
from decimal import Decimal

from kshot.data.answers import final_number, read_number
from kshot.io.calls import Call, calls_in

_OPENING = re.compile(r"""\{\s*["'}]|\[\s*["'{]""")
_BRACKET_OR_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"|[\[\]{}]')
_TAGGED_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)

_MARKS = str.maketrans("\uff0c\uff0e\uff0d\uff0f\u066b\u066c", ",.-/.,")
_SCALES = {"hundred": 2, "thousand": 3, "k": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
_SCALES |= {"千": 3, "万": 4, "萬": 4, "만": 4, "億": 8, "亿": 8, "억": 8}
_SCALE = re.compile(rf"(?:[ -]|\s?\\text\{{ ?)?({'|'.join(_SCALES)})(?![a-z])", re.IGNORECASE)
_GOES_ON = re.compile(r"\s*(?:\\(?:sqrt|pi|times|cdot|frac)|[π√²³⁰¹⁴-⁹]|\^(?!\{?\\circ))|\*\*\d")
_WENT_BEFORE = re.compile(
    r"(?:\\sqrt(?:\[\d\])?\s*\{?|√\(?|sqrt\(|"
    r"\^\s*[{(]-?|\}\{|\d\*\*|(?:\\pi|π)\s*/|\d[千万萬億亿만억])\s*$"
)


def last_json(text: str) -> str | None:
    """The last object or list that is inside no other. If that is broken, None: no draft stands in for it."""
    last, position = None, 0
    while opening := _OPENING.search(text, position):
        depth, position = 0, len(text)
        for token in _BRACKET_OR_STRING.finditer(text, opening.start()):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if not depth:
                position = token.end()
                break
        last = text[opening.start() : position]
    try:
        json.loads(last or "")
    except (ValueError, RecursionError):
        return None
    return last


def tagged_calls(text: str) -> list[Call] | None:
    """Those between <tool_call> tags, as a server's are passed on too. None without tags, and none if one is broken."""
    if not (parts := [calls_in(part) for part in _TAGGED_CALL.findall(text)]):
        return None
    return [call for calls in parts for call in calls or ()] if all(parts) else []


def opens_json(text: str) -> bool:
    return _OPENING.search(text) is not None


def with_plain_number(answer: str) -> str | None:
    """The answer in a form whose final number is the one meant, or None if it ends with an expression such as 2^10."""
    answer = re.sub(r"(?![0-9])\d", lambda digit: str(unicodedata.digit(digit[0])), answer.translate(_MARKS))
    if (found := final_number(answer)) is None:
        return answer
    if _GOES_ON.match(found.string, found.end()) or _WENT_BEFORE.search(found.string[: found.start()][-20:]):
        return None
    if (scale := _SCALE.match(found.string, found.end())) and (value := read_number(answer)) is not None:
        if re.match(r"\s?\d", found.string[scale.end() :]) or _SCALE.match(found.string, scale.end()):
            return None
        return f"{answer}\n#### {value * Decimal(10) ** _SCALES[scale[1].lower()]:f}"
    return answer

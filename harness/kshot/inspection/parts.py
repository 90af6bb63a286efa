"""A generated answer in the parts that its metric compares: the fields of JSON, the labels of a set, or a number."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from kshot.data.answers import read_json, read_number, read_set, show_json
from kshot.io.calls import calls_in

_LONGEST_COMPARED = 2000  # characters, since the time grows with their square


class Part(NamedTuple):
    name: str  # a field with the keys that lead to it, or a label
    value: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.value}" if self.name and self.value else self.name or self.value


def kind_of(metric: str) -> str:
    """`json`, `call`, `set`, `number`, or else `text`."""
    return kind if (kind := metric.partition("-")[0]) in ("json", "call", "set", "number") else "text"


def parts_of(answer: str, kind: str) -> list[Part] | None:
    """In an order that does not depend on how the answer was written. None if it cannot be read as that kind."""
    if kind == "number":
        return None if (number := read_number(answer)) is None else [Part("", f"{number.normalize():f}")]
    if kind == "set":
        return None if (labels := read_set(answer)) is None else sorted(map(Part, labels))
    if kind == "call":
        calls = sorted(calls_in(answer) or (), key=lambda call: call.name)
        return [part for name, arguments in calls for part in _fields(arguments, name)] or None
    try:
        return list(_fields(read_json(answer), "")) if kind == "json" else None
    except (ValueError, RecursionError):
        return None


def side_by_side(answer: str, references: Sequence[str], kind: str) -> tuple[str, str]:
    """The answer and the reference that is closest to it, each with a part to a line if both can be read."""
    pairs, ours = [], parts_of(answer, kind)
    for reference in references:
        if ours is None or (theirs := parts_of(reference, kind)) is None:
            pairs.append((answer, reference))
        else:
            pairs.append(("\n".join(map(str, ours)), "\n".join(map(str, theirs))))
    return max(pairs, key=_likeness) if pairs[1:] else pairs[0]


def _likeness(pair: tuple[str, str]) -> float:
    ours, theirs = (text[:_LONGEST_COMPARED].split() for text in pair)
    return SequenceMatcher(None, ours, theirs, autojunk=False).ratio()


def _fields(value: Any, path: str) -> Iterator[Part]:
    if isinstance(value, dict) and value:
        for key in sorted(value):
            yield from _fields(value[key], f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value:
        yield from (Part(path, show_json(_in_order(item))) for item in value)
    else:
        yield Part(path, show_json(_in_order(value)))


def _in_order(value: Any) -> Any:
    """With sorted keys, and 2 for 2.0."""
    if isinstance(value, dict):
        return {key: _in_order(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return list(map(_in_order, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value

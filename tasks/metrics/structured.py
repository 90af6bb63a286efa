"""Scores of one row whose answer is a number, a JSON value or a set of labels. Each takes the best reference."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from kshot.data.answers import read_json, read_number, read_set
from kshot.data.metric import Outcome
from kshot.errors import log
from kshot.io.calls import Call, calls_in

Parts = Counter[Hashable]


@dataclass(frozen=True)
class Structure:
    """Splits an answer into the parts that are compared, or gives None for a text that is not `what` it reads."""

    what: str
    parts: Callable[[str], Parts | None]


class Agreement:
    """A prediction that cannot be read scores 0."""

    def __init__(self, name: str, kind: Structure, compare: Callable[[Parts, Parts], float]) -> None:
        self._name, self._what, self._parts, self._compare = name, kind.what, cache(kind.parts), compare
        self._warned = False

    def __call__(self, outcome: Outcome) -> float:
        golds = [parts for parts in map(self._parts, outcome.references) if parts is not None]
        if not golds and not self._warned:
            self._warned = True
            log.warning(
                f"{self._name} scores 0 on rows whose answer is not {self._what}, such as "
                f"{outcome.references[0][:40]!r}, whatever the prediction. Correct them, or choose another metric."
            )
        said = self._parts(outcome.prediction)
        return 0.0 if said is None else max((self._compare(said, gold) for gold in golds), default=0.0)


def same(said: Parts, gold: Parts) -> float:
    return said == gold


def f1(said: Parts, gold: Parts) -> float:
    """Two empty answers agree in full."""
    return 2 * (said & gold).total() / (said.total() + gold.total()) if said or gold else 1.0


def valid_json(outcome: Outcome) -> bool:
    """A bare word in quotes or a number is JSON too, but counts only where the gold answer is one."""
    nested = outcome.references[0].lstrip().startswith(("{", "["))
    return _json_value(outcome.prediction) is not None and (not nested or outcome.prediction.lstrip()[0] in "{[")


def _number(answer: str) -> Parts | None:
    return None if (number := read_number(answer)) is None else Counter([number])


def _labels(answer: str) -> Parts | None:
    return None if (labels := read_set(answer)) is None else Counter(labels)


def _json_value(answer: str) -> Parts | None:
    return _json_parts(answer, lambda value: iter([_frozen(value)]))


def _json_fields(answer: str) -> Parts | None:
    return _json_parts(answer, _fields)


def _json_parts(answer: str, split: Callable[[Any], Iterator[Hashable]]) -> Parts | None:
    try:
        return Counter(split(read_json(answer)))
    except (ValueError, RecursionError):
        return None


def _fields(value: Any, path: tuple[str | None, ...] = ()) -> Iterator[Hashable]:
    """Each value with the keys that lead to it. An item of a list is one value, wherever in the list it stands."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _fields(item, (*path, key))
    elif isinstance(value, list) and value:
        yield from (((*path, None), _frozen(item)) for item in value)
    else:
        yield path, _frozen(value)


def _frozen(value: Any) -> Hashable:
    """Equal for equal JSON values: 1 is 1.0, but is not true, as it would be in Python."""
    if isinstance(value, dict):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_frozen, value))
    return str(value).encode() if isinstance(value, bool) else value


def call_score(
    outcome: Outcome, parts: Callable[[Call], Iterable[Hashable]], compare: Callable[[Parts, Parts], float]
) -> float:
    """Calls count in any order. An answer in words is one that makes none, and no answer at all is wrong."""
    said, *golds = (
        Counter(part for call in calls_in(answer) or () for part in parts(call))
        for answer in (outcome.prediction, *outcome.references)
    )
    return max(compare(said, gold) for gold in golds) if outcome.prediction else 0


def whole_call(call: Call) -> list[Hashable]:
    return [(call.name, _frozen(call.arguments))]


def call_name(call: Call) -> list[Hashable]:
    return [call.name]


def call_fields(call: Call) -> list[Hashable]:
    """An argument counts only under the right name."""
    return [call.name, *((call.name, field) for field in (_fields(call.arguments) if call.arguments else ()))]


NUMBER = Structure("a number", _number)
LABELS = Structure("a set of labels", _labels)
JSON_VALUE = Structure("JSON", _json_value)
JSON_FIELDS = Structure("JSON", _json_fields)

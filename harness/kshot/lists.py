"""Arguments that take one value or several, and the grouping of values."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, KeysView, Sequence
from typing import Any, TypeVar

from kshot.errors import KshotError

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def listed(values: Any) -> list[Any]:
    """Not by whether it can be iterated over, as a text or a plugin can be."""
    if isinstance(values, set | frozenset):
        return sorted(values, key=str)  # the first retriever is the baseline, and a set's order changes between runs
    return list(values) if isinstance(values, list | tuple | range | KeysView) else [values]


def each_once(kind: str, names: Sequence[object], remedy: str = "Give at least one.") -> None:
    if not names:
        raise KshotError(f"There is no {kind} to run. {remedy}")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise KshotError(f"The {kind} {name} is given {count} times. Give it once.")


def grouped(values: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Groups and their members keep the order in which they first come."""
    groups: dict[K, list[T]] = {}
    for value in values:
        groups.setdefault(key(value), []).append(value)
    return groups


def numbered(values: Iterable[T]) -> list[tuple[T, int]]:
    """Each value with the number of equal ones before it."""
    seen: dict[T, int] = {}
    pairs = []
    for value in values:
        seen[value] = seen.get(value, -1) + 1
        pairs.append((value, seen[value]))
    return pairs

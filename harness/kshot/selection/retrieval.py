"""Asks a plugin, trusts nothing that it answers, and names what it gets wrong."""

import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from numbers import Integral
from pathlib import Path
from typing import Any

from kshot.errors import KshotError
from kshot.plugin import Context, Demo, Query, Retriever
from kshot.selection.method import Method


def indexed(method: Method[Retriever], context: Context, pool: Sequence[Demo]) -> Retriever:
    with blamed_on(method.name):
        retriever = method.make()
        retriever.index(list(pool), context)
    return retriever


def ask(
    name: str,
    retriever: Retriever,
    pool: Sequence[Demo],
    queries: Sequence[Query],
    k: int,
    barred: Mapping[str, frozenset[int]],
) -> list[list[Demo]]:
    """Up to `k` demonstrations per query, best first, and none from the positions that are barred for its id."""

    def wanted(query: Query) -> int:
        return min(k + len(barred.get(query.id, ())), len(pool))

    selected = {}
    for count, group in groupby(sorted(queries, key=wanted), key=wanted):
        asked = list(group)
        with blamed_on(name):
            answer = checked(name, retriever.select(list(asked), count), asked, count, len(pool))
        for query, positions in zip(asked, answer, strict=True):
            selected[query.id] = [pool[at] for at in positions if at not in barred.get(query.id, ())][:k]
    return [selected[query.id] for query in queries]


class WrongAnswer(KshotError):
    """`fault` is what the retriever returned, in a few words."""

    fault = ""


def checked(name: str, answer: object, queries: Sequence[Query], k: int, pool_size: int) -> list[list[int]]:
    """What `select` returned, if it is at most `k` different positions for each query."""

    def wrong(fault: str, remedy: str) -> WrongAnswer:
        error = WrongAnswer(f"Retriever {name} returned {fault}. {remedy}")
        error.fault = fault
        return error

    lists = as_list(answer)
    if lists is None or len(lists) != len(queries):
        got = "no list" if lists is None else f"{len(lists)} lists"
        unanswered = f", so {queries[len(lists or ())].id} has none" if len(lists or ()) < len(queries) else ""
        raise wrong(
            f"{got} for {len(queries)} queries{unanswered}",
            "`select` must return one list of pool positions per query.",
        )
    lists = [as_list(each) for each in lists]
    for query, positions in zip(queries, lists, strict=True):
        if fault := fault_in(positions, k, pool_size):
            remedy = f"It must return at most {k} different whole numbers from 0 to {pool_size - 1}."
            raise wrong(f"{fault} for {query.id} ({query.text[:40]!r})", remedy)
    return [[int(position) for position in positions] for positions in lists]


@contextmanager
def blamed_on(name: str, role: str = "retriever") -> Iterator[None]:
    """Report a plugin's failure with its name and the line that raised."""
    try:
        yield
    except KshotError:
        raise
    except (Exception, SystemExit) as error:  # a plugin's exit(0) must not pass for a finished run
        frames = traceback.extract_tb(error.__traceback__)
        ours = (str(Path(__file__).parents[1]), "<frozen", contextmanager.__code__.co_filename)
        theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
        lines = [frame for frame in theirs if frame.filename == theirs[0].filename]
        place = f" at {lines[-1].filename}, line {lines[-1].lineno}" if lines else ""
        raise KshotError(
            f"{role.capitalize()} {name} failed{place}: {type(error).__name__}: {error}. "
            "`kshot --debug` shows the whole trace."
        ) from error


def as_list(value: Any) -> list[Any] | None:
    """None for what has no order, such as a set."""
    if hasattr(value, "tolist"):  # arrays and tensors
        value = value.tolist()
    ordered = hasattr(value, "__iter__") and not isinstance(value, str | Mapping | set | frozenset)
    return list(value) if ordered else None


def fault_in(positions: list[Any] | None, count: int, pool_size: int) -> str | None:
    """What is wrong with a plugin's answer, which must be at most `count` different positions."""
    if positions is None:
        return "something other than a list"
    if len(positions) > count:
        return f"{len(positions)} positions"
    for position in positions:
        if not isinstance(position, Integral) or isinstance(position, bool):
            return f"{position!r:.40}, which is not a position,"
        if not 0 <= int(position) < pool_size:
            return f"the out-of-range position {position}"
    return "a repeated position" if len(set(positions)) < len(positions) else None

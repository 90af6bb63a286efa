"""Puts one case to a retriever, in each of the ways that must give the same answer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kshot.errors import KshotError
from kshot.plugin.protocols import Context, Models, Query, Retriever
from kshot.plugin_dev.cases import Case
from kshot.selection.method import Method
from kshot.selection.retrieval import WrongAnswer, blamed_on, checked

Selections = list[list[int]]

_DRAW = "Draw from context.rng(query.id), anew for each query"
_REMEDIES = {
    "positions": "Return a list per query, of at most k different whole numbers from 0 to len(pool) - 1.",
    "pool unchanged": "Positions refer to the pool as it was given. Sort or filter a list of positions instead.",
    "second call": f"Let `select` change nothing that `index` stored, and use no global random source. {_DRAW}.",
    "fresh instance": "Draw from context.rng(), use no clock, and keep nothing from an earlier `index` or instance.",
    "batching": f"Choose for each query by itself, with nothing taken from the others in its call. {_DRAW}.",
    "query order": f"Answer in the order asked, and let nothing depend on a query's place in the list. {_DRAW}.",
    "other process": "hash() of a text and the order of a set differ between processes. Use hashlib and sorted().",
}
CHECKS = ("no error", *_REMEDIES)


class Failure(NamedTuple):
    check: str
    case: str
    cause: str
    remedy: str


class Failed(Exception):
    def __init__(self, check: str, case: Case, cause: str) -> None:
        self.failure = Failure(check, case.name, cause, _REMEDIES.get(check, case.advice))


class Unwilling(Failed):
    """The retriever raised a KshotError, as it may for a whole kind of task."""


def examine(method: Method[Retriever], case: Case, models: Models) -> Selections:
    """The retriever's answer. It stops at the first fault, since that would make the later checks fail too."""
    fresh, queries = partial(Indexed, method, case, models), case.queries
    first = fresh()
    answer = first.select(queries)
    compare("second call", case, answer, first.select(queries), "when asked again")
    # Each of these starts afresh, or a retriever that remembers its answers would pass them all.
    compare("fresh instance", case, answer, fresh().select(queries), "after a new `index`")
    single = fresh()
    compare("batching", case, answer, [single.select([query])[0] for query in queries], "when asked alone")
    compare("query order", case, answer, fresh().select(queries[::-1])[::-1], "with the queries reversed")
    return answer


def compare(check: str, case: Case, first: Selections, second: Selections, how: str) -> None:
    for query, one, other in zip(case.queries, first, second, strict=True):
        if one != other:
            raise Failed(check, case, f"{_named(query)} got {one}, and {other} {how}.")


class Indexed:
    """A retriever with a case's pool. A run would spare it a k of 0 or above the pool's size; this does not."""

    def __init__(self, method: Method[Retriever], case: Case, models: Models) -> None:
        self._name, self._case = method.name, case
        self._pool = [replace(demo) for demo in case.pool]
        with self._watched():
            self._retriever = method.make()
            self._retriever.index(self._pool, Context(case.task, case.instruction, 0, models))

    def select(self, queries: Sequence[Query]) -> Selections:
        case = self._case
        with self._watched():  # which also covers the running of a generator
            return checked(self._name, self._retriever.select(list(queries), case.k), queries, case.k, len(case.pool))

    @contextmanager
    def _watched(self) -> Iterator[None]:
        refusal = None
        try:
            with blamed_on(self._name):
                try:
                    yield
                except KshotError as error:  # caught in here, where it can still be told from a crash
                    refusal = error
        except KshotError as error:
            raise Failed("no error", self._case, str(error).partition(" `kshot --debug`")[0]) from error
        if isinstance(refusal, WrongAnswer):
            sizes = f"with k = {self._case.k} and a pool of {len(self._pool)}"
            raise Failed("positions", self._case, f"It returned {refusal.fault}, {sizes}.")
        if refusal:
            raise Unwilling("no error", self._case, str(refusal))
        if tuple(self._pool) != self._case.pool:
            raise Failed("pool unchanged", self._case, "It changed the pool that `index` was given.")


def _named(query: Query) -> str:
    return f"{query.id} ({query.text[:40]!r})"

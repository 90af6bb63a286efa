"""Execution accuracy: whether a predicted SQL query returns what the gold one does."""

import re
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from threading import Timer

from kshot.data.metric import Metric, Outcome
from kshot.errors import KshotError, first_line, log
from kshot.tasks.metrics.mean import Mean

NAME = "execution-accuracy"
SECONDS = 2.0
VALUE_BYTES = 100_000
RESULT_BYTES = 32_000_000

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_REFUSED_FUNCTIONS = {"load_extension", "fts3_tokenizer", "random", "randomblob"}
_FAILURES = (sqlite3.Error, UnicodeError)

ResultSet = list[tuple[object, ...]]


def load(folder: Path | None) -> Metric | None:
    """`folder` holds the database, or is that file itself."""
    found = [] if folder is None else [folder] if folder.is_file() else sorted(folder.glob("*.sqlite"))
    if not found:
        where = f"{folder} has no *.sqlite file" if folder else "this data source has no database"
        log.warning(f"Leaving out {NAME}: {where}. To get it, put one beside the task's files and use --data DIR.")
        return None
    if len(found) > 1:
        raise KshotError(f"{NAME} needs one database, but {folder} has {', '.join(p.name for p in found)}. Keep one.")
    try:
        if not _run(found[0], "SELECT name FROM sqlite_master"):
            raise sqlite3.DatabaseError("it has no tables")
    except _FAILURES as error:
        raise KshotError(f"Cannot use {found[0]} for {NAME}: {first_line(error)}. Replace or remove it.") from error
    return Mean(NAME, SameResult(found[0].resolve()), binary=True)


class SameResult:
    def __init__(self, database: Path) -> None:
        self._database = database
        self._verdicts: dict[tuple[str, str], bool] = {}
        self._broken: set[str] = set()

    def __call__(self, outcome: Outcome) -> bool:
        for gold in outcome.references:
            if (outcome.prediction, gold) not in self._verdicts:
                self._verdicts[outcome.prediction, gold] = self._agree(outcome.prediction, gold)
        return any(self._verdicts[outcome.prediction, gold] for gold in outcome.references)

    def _agree(self, prediction: str, gold: str) -> bool:
        expected = self._gold_rows(gold)
        if expected is None:
            return prediction.split() == gold.split()
        try:
            rows = _run(self._database, prediction)
        except _FAILURES:
            return False
        return rows == expected if re.search(r"\border\s+by\b", gold, re.I) else Counter(rows) == Counter(expected)

    def _gold_rows(self, gold: str) -> ResultSet | None:
        if gold not in self._broken:
            try:
                return _run(self._database, gold)
            except _FAILURES as error:
                self._broken.add(gold)
                log.warning(
                    f"{NAME}: a gold query does not run ({first_line(error)}), so only the same text counts as "
                    f"right for it: {gold[:80]!r}"
                )
        return None


def _run(database: Path, query: str) -> ResultSet:
    """The rows of one SELECT. The query is a model's output, so it may only read, and within limits."""
    with closing(sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True)) as connection:
        connection.text_factory = bytes  # a database need not hold valid UTF-8
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, VALUE_BYTES)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 1000)
        connection.set_authorizer(_authorize)
        # A progress handler would swallow Ctrl-C, and the row would count as wrong.
        timer = Timer(SECONDS, connection.interrupt)
        timer.start()
        try:
            return _fetch(connection.execute(query))
        finally:
            timer.cancel()
            timer.join()


def _fetch(cursor: sqlite3.Cursor) -> ResultSet:
    if cursor.description is None:  # an empty prediction must not pass for a query that finds nothing
        raise sqlite3.ProgrammingError("it is not a query")
    rows, size = [], 0
    for row in cursor:
        size += sum(map(sys.getsizeof, (row, *row)))
        if size > RESULT_BYTES:
            raise sqlite3.DataError(f"its result is over {RESULT_BYTES:,} bytes")
        rows.append(row)
    return rows


def _authorize(action: int, _table: str | None, name: str | None, *_: str | None) -> int:
    refused = action not in _READING or (action == sqlite3.SQLITE_FUNCTION and name in _REFUSED_FUNCTIONS)
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK

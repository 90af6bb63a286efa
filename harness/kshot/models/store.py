"""The disk cache: tables of bytes by key, which several runs may use at once."""

import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from kshot.errors import KshotError, log
from kshot.io.paths import cache_folder

T = TypeVar("T")
_Row = tuple[Any, Any, Any]  # a key, a value and a checksum, unless it is damaged

FILE_NAME = re.compile(r"(?P<kind>[a-z]+)-v1(?:-(?P<model>.+))?\.(?P<ending>sqlite|damaged-[0-9a-f]{8})")

_LONGEST_NAME = 150
_KEYS_PER_QUERY = 500
_SECONDS_TO_WAIT_FOR_A_LOCK = 120
# A flipped bit can give any other error, such as a broken constraint or an unknown column.
_NOT_THE_FILES_FAULT = (
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED),
    *(sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_TOOBIG),
)


class Store:
    """Answers or embeddings. Each model has a file, so that pruning it needs no free space.

    A key means the same in every file, so what is there under another name for the model, or under none, is found.
    """

    def __init__(self, kind: str, model: str = "") -> None:
        self._kind = kind
        name = quote(model, safe="", errors="replace")[-_LONGEST_NAME:]
        self.path = cache_folder() / f"{kind}-v1{'-' * bool(name)}{name}.sqlite"

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        """The values of those keys that are stored and intact."""
        found = Database(self.path).get(keys)
        for path in sorted(self.path.parent.glob(f"{self._kind}-v1*.sqlite")) if len(found) < len(keys) else ():
            if path != self.path:
                with suppress(KshotError):  # in a shared cache it may be someone else's
                    found |= Database(path).get([key for key in keys if key not in found])
        return found

    def put(self, values: Mapping[str, bytes]) -> None:
        """Store all of the values or, on an error, none."""
        Database(self.path).insert([(key, value, _checksum(key.encode(), value)) for key, value in values.items()])


class Database:
    """One SQLite file. Each value has a checksum, since SQLite does not notice damage inside a value.

    No connection stays open, so another run may replace a damaged file at any time. The default journal is used
    because write-ahead logging does not work on the network file systems of clusters.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        rows = self._use(lambda database: list(_select(database, keys)))
        found = {key: value for key, value, _ in _intact(rows)}
        if damaged := len(rows) - len(found):
            log.warning("%d entries of the cache %s are damaged and will be computed again.", damaged, self.path)
        if found:
            with suppress(OSError):
                os.utime(self.path)  # for `kshot cache`, which shows when it was last used
        return found

    def insert(self, rows: Sequence[_Row]) -> None:
        self._use(lambda database: database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows))

    def count(self) -> int:
        return int(self._use(lambda database: database.execute("SELECT count(*) FROM entries").fetchone()[0]))

    def _use(self, action: Callable[[sqlite3.Connection], T]) -> T:
        try:
            try:
                return self._transaction(action)
            except (sqlite3.Error, UnicodeDecodeError) as error:
                if self._is_damage(error):
                    self._salvage()
                elif self.path.exists():  # else it was pruned meanwhile
                    raise
            return self._transaction(action)
        except (sqlite3.Error, OSError) as error:
            raise KshotError(
                f"Cannot use the cache {self.path}: {error}. If the disk is full, free some space (see `kshot cache`); "
                "or set KSHOT_CACHE to another folder, on a local disk if this is a network's, which may lack locks. "
                "What is already cached is safe, and the same command "
                "continues from there."
            ) from error

    def _transaction(self, action: Callable[[sqlite3.Connection], T]) -> T:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=_SECONDS_TO_WAIT_FOR_A_LOCK)) as database, database:
            database.text_factory = bytes  # a damaged row may pass for text that cannot be decoded
            database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB, checksum INTEGER)")
            return action(database)

    def _is_damage(self, error: Exception) -> bool:
        code = getattr(error, "sqlite_errorcode", 0)
        if code == sqlite3.SQLITE_READONLY:  # which one bit of the file's header can claim
            return os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)
        return code & 0xFF not in _NOT_THE_FILES_FAULT

    def _salvage(self) -> None:
        """Move the damaged file aside, and start a new one with every row that can still be read."""
        aside = self.path.with_suffix(f".damaged-{os.urandom(4).hex()}")
        with suppress(FileNotFoundError):  # another run got there first
            self.path.rename(aside)
            self.insert(rows := list(_intact(_readable_rows(aside))))
            log.warning(
                "The cache %s was damaged. %d entries were rescued and the others will be computed again. "
                "`kshot cache prune damaged` removes the damaged file.",
                *(self.path, len(rows)),
            )


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))


def _intact(rows: Iterable[_Row]) -> Iterator[_Row]:
    for key, value, checksum in rows:
        if isinstance(key, bytes) and isinstance(value, bytes) and _checksum(key, value) == checksum:
            yield key.decode(), value, checksum


def _select(database: sqlite3.Connection, keys: Sequence[str]) -> Iterator[_Row]:
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        some = keys[start : start + _KEYS_PER_QUERY]
        marks = ",".join("?" * len(some))
        yield from database.execute(f"SELECT key, value, checksum FROM entries WHERE key IN ({marks})", some)


def _readable_rows(path: Path) -> Iterator[_Row]:
    """Read row by row, since a scan would end at the first bad page."""
    query = "SELECT rowid, key, value, checksum FROM entries WHERE rowid > ? ORDER BY rowid LIMIT 1"
    rowid = failures_in_a_row = 0
    with closing(sqlite3.connect(path)) as database:
        database.text_factory = bytes
        database.execute("PRAGMA writable_schema = ON")  # lets SQLite read a file that was cut short
        while failures_in_a_row < 10_000:
            try:
                row = database.execute(query, (rowid,)).fetchone()
            except (sqlite3.Error, UnicodeDecodeError):
                rowid, failures_in_a_row = rowid + 1, failures_in_a_row + 1
                continue
            if row is None:
                break
            rowid, failures_in_a_row = max(rowid + 1, row[0]), 0
            yield row[1:]

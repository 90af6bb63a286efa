"""The functions behind `kshot cache`: what the cache holds, and removing parts of it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from kshot.errors import KshotError, unknown
from kshot.io.paths import cache_folder, downloads_folder
from kshot.lists import listed
from kshot.models.store import FILE_NAME, Database

_KINDS = {"answers": "answers", "embeddings": "embeddings", "files": "hashes"}
_DOWNLOADS = "downloads"
_SECONDS_A_DAY = 86_400


class _Part(NamedTuple):
    kind: str
    name: str  # of the model or the download; empty where that was not recorded
    files: list[Path]
    size: int
    used: float

    def summary(self) -> dict[str, Any]:
        return {"kind": self.kind, "name": self.name, "bytes": self.size, "used": str(date.fromtimestamp(self.used))}


def cache_contents() -> list[dict[str, Any]]:
    """What `kshot cache` shows, largest first: each part's `kind`, model's `name`, `bytes`, `used` and `entries`.

    >>> sum(part["bytes"] for part in kshot.cache_contents())
    """
    with _in_the_cache():
        return [part.summary() | {"entries": _entries(part)} for part in _parts()]


def prune_cache(
    names: str | Sequence[str] = (), *, unused_for: float | None = None, all: bool = False
) -> list[dict[str, Any]]:
    """Remove the parts with these names or of these kinds, as `kshot cache prune` does, and return them.

    >>> kshot.prune_cache("embeddings", unused_for=30)

    With `unused_for`, only those that were not used for that many days go. Nothing else in the folder is touched.
    """
    names = listed(names)
    if all == bool(names or unused_for is not None):
        raise KshotError("Say what to remove: names from `kshot cache`, `--unused-for DAYS`, or else `--all`.")
    with _in_the_cache():
        parts = _parts()
        valid = {*_KINDS.values(), _DOWNLOADS, "damaged", *(part.name for part in parts if part.name)}
        if strays := [name for name in names if name not in valid]:
            raise unknown("part of the cache", strays[0], valid, "Nothing was removed.")
        if names:
            parts = [part for part in parts if part.name in names or part.kind in names]
        if unused_for is not None:
            parts = [part for part in parts if time.time() - part.used >= unused_for * _SECONDS_A_DAY]
        for file in (file for part in parts for file in part.files):
            file.unlink(missing_ok=True)
    return [part.summary() for part in parts]


def _parts() -> list[_Part]:
    folder, found = cache_folder(), dict[tuple[str, str], list[Path]]()
    for path in sorted(folder.glob("*-v1*")):
        if (parts := FILE_NAME.fullmatch(path.name.removesuffix("-journal"))) and parts["kind"] in _KINDS:
            kind = _KINDS[parts["kind"]] if parts["ending"] == "sqlite" else "damaged"
            found.setdefault((kind, unquote(parts["model"] or "")), []).append(path)
    for path in downloads_folder().rglob("*"):
        if path.is_file():  # a URL's path starts with an owner and a repository
            found.setdefault((_DOWNLOADS, "/".join(path.relative_to(folder).parts[1:3])), []).append(path)
    return sorted((_part(*key, files) for key, files in found.items()), key=lambda part: -part.size)


def _part(kind: str, name: str, files: list[Path]) -> _Part:
    statuses = [file.stat() for file in files if file.exists()]  # a journal comes and goes
    used = max((status.st_mtime for status in statuses), default=0)
    return _Part(kind, name, files, sum(status.st_size for status in statuses), used)


def _entries(part: _Part) -> int:
    return Database(part.files[0]).count() if part.kind in _KINDS.values() else len(part.files)


@contextmanager
def _in_the_cache() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KshotError(f"Cannot use {error.filename}: {error.strerror}. Check its permissions.") from error

"""Guards an output folder: one writer at a time, and nothing is replaced that kshot did not write.

A file is known as ours by its content, so a folder may be copied, moved or come from an earlier release.
"""

import hashlib
import json
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from kshot.errors import KshotError, log
from kshot.io.atomic import DRAFT, drafts_of, writing

Ours = Callable[[Path], bool]
"""Whether kshot wrote what is at this path."""

_LOCK = ".kshot-lock"
_SEAL = re.compile(r"<!-- kshot ([0-9a-f]{16}) -->\n")
_SECONDS_BETWEEN_TRIES = 0.05


def check_folder(folder: Path, files: Mapping[str, Ours]) -> None:
    """Refuse before the work, not after it. `files` are those that will be replaced or deleted, by relative path."""
    with writing(folder):
        for parent in (folder, *((folder / name).parent for name in files)):
            if not (file := _nearest(parent)).is_dir():
                raise KshotError(f"Cannot write to {folder}: {file} is a file, not a folder. Give another --out.")
        for name, ours in files.items():
            if _is_foreign(folder / name, ours):
                raise KshotError(
                    f"{folder / name} exists and may hold someone's work, so it is not replaced. "
                    "Move it away, or give another --out."
                )
        tempfile.TemporaryFile(dir=_nearest(folder)).close()


@contextmanager
def claimed(folder: Path, files: Mapping[str, Ours]) -> Iterator[None]:
    """Check `folder`, and be its only writer. Another waits its turn; within one thread, claims may nest."""
    check_folder(folder, files)
    with _locked(folder):
        check_folder(folder, files)  # the writer that we waited for may have changed it
        with writing(folder):
            for draft in (draft for name in files for draft in drafts_of(folder / name)):
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink()
        yield


def is_passing(path: Path) -> bool:
    """A lock or a draft, which a killed writer may have left."""
    return path.name == _LOCK or path.name.endswith(DRAFT)


def never(path: Path) -> bool:
    """For a file that people go on to work in."""
    return False


def json_with(*keys: str) -> Ours:
    """A JSON object with a numbered `format` and these keys."""

    def ours(path: Path) -> bool:
        content = json.loads(path.read_bytes())
        return isinstance(content, dict) and isinstance(content.get("format"), int) and content.keys() >= set(keys)

    return ours


def sealed(page: str) -> bytes:
    """Markdown or HTML with its checksum in a last comment, by which `unedited` knows it."""
    page = page.encode(errors="backslashreplace").decode().removesuffix("\n") + "\n"
    return f"{page}<!-- kshot {_checksum(page)} -->\n".encode()


def unedited(*phrases: str) -> Ours:
    """A page as it was sealed. A board's has no seal, since it is checked, and is known by all of `phrases`."""

    def ours(path: Path) -> bool:
        page = path.read_text(encoding="utf-8")
        if seals := list(_SEAL.finditer(page)):
            return seals[-1].end() == len(page) and seals[-1][1] == _checksum(page[: seals[-1].start()])
        return bool(phrases) and all(phrase in page for phrase in phrases)

    return ours


def _nearest(path: Path) -> Path:
    return next(each for each in (path, *path.parents, *path.absolute().parents) if each.exists())


def _checksum(page: str) -> str:
    return hashlib.sha256("".join(page.split()).encode()).hexdigest()[:16]  # git may change the line ends


def _is_foreign(path: Path, ours: Ours) -> bool:
    if path.is_symlink() and not path.is_dir():
        return True
    try:
        return path.exists() and not ours(path)
    except FileNotFoundError:  # its writer has just removed it
        return False
    except (OSError, ValueError, RecursionError, KshotError):
        return True


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The operating system's lock, which ends with its process however that ends."""
    from filelock import FileLock, Timeout

    new = [path for path in (folder, *folder.parents) if not path.exists()]
    lock, tries = FileLock(folder.resolve() / _LOCK, is_singleton=True), 0
    while True:
        with writing(folder), suppress(Timeout):
            lock.acquire(blocking=False)
            break
        if (tries := tries + 1) == round(1 / _SECONDS_BETWEEN_TRIES):
            log.info("Waiting for another kshot process, which is writing to %s.", folder)
        time.sleep(_SECONDS_BETWEEN_TRIES)
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # while it is held: filelock does not count a lock on a removed file
                Path(lock.lock_file).unlink()
        lock.release()
        with suppress(OSError):
            for path in new:
                path.rmdir()  # only if nothing was written

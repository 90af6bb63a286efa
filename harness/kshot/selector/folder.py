"""A selector's folder as files: selector.json, and the sub-folder whose files it lists with their hashes.

The sub-folder is named after its content and selector.json is replaced last, so a save that is cut short at any point
leaves the selector that was there before. Saves take turns under the folder's lock.
"""

import hashlib
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Final, Literal

from pydantic import field_validator

from kshot.errors import KshotError, first_line, log
from kshot.io.atomic import replace_file
from kshot.io.folder import check_folder, claimed, is_passing, json_with
from kshot.io.hashing import digest
from kshot.io.versioned import Stored, read_stored

FORMAT: Final = 4
MANIFEST = "selector.json"
_REQUIREMENTS = "requirements.txt"
_OWN_FILES = {MANIFEST: json_with("files")}

FileBytes = dict[str, bytes]
"""Contents by relative path, with forward slashes."""

_LEFT_BY_A_SAVE = re.compile(r"data-[0-9a-f]{16}")


class _Manifest(Stored):
    format: Literal[1, 2, 3, 4] = FORMAT
    files: dict[str, str]

    @field_validator("files")
    @classmethod
    def _stay_inside(cls, files: dict[str, str]) -> dict[str, str]:
        paths = [kind(name) for name in files for kind in (PurePosixPath, PureWindowsPath)]
        if any(path.anchor or ".." in path.parts for path in paths):
            raise ValueError("a file lies outside the folder")
        return files

    @property
    def data(self) -> str:
        return f"data-{digest(self.files)[:16]}"


def damaged(folder: Path, cause: str) -> KshotError:
    return KshotError(f"The selector {folder} is damaged ({cause}). Copy it again, or save or export it again.")


def read(folder: Path) -> tuple[Path, FileBytes, int]:
    """The sub-folder, its files as they were saved, and their format. It takes no lock, and needs no right to write."""
    save, manifest = _last_save(folder), _manifest(folder)
    try:
        files = {name: (folder / manifest.data / name).read_bytes() for name in manifest.files}
    except (OSError, ValueError) as error:
        if _last_save(folder) != save:  # another process saved meanwhile
            return read(folder)
        raise damaged(folder, first_line(error)) from error
    if changed := [name for name, found in _hashes(files).items() if found != manifest.files[name]]:
        raise damaged(folder, f"{changed[0]} is not the file that was saved")
    return folder / manifest.data, files, manifest.format


def data_of(folder: Path) -> Path:
    """The sub-folder in use. Its name stands for the selector's whole content."""
    return folder / _manifest(folder).data


def check_free(folder: Path) -> None:
    """A selector may be replaced, and nothing else."""
    _replaced(folder)
    check_folder(folder, _OWN_FILES)


def write(folder: Path, files: Mapping[str, bytes], requirements: Sequence[str], check: Callable[[str], None]) -> str:
    """Return the new sub-folder's name. Under the lock, `check` gets that of the one which would be replaced."""
    check_free(folder)
    with claimed(folder, _OWN_FILES):
        old, new = _replaced(folder), _Manifest(files=_hashes(files))
        if old and old.data != new.data:
            check(old.data)
        spare = new
        try:
            for name, content in files.items():
                replace_file(folder / new.data / name, content)
            replace_file(folder / MANIFEST, (new.model_dump_json(indent=2) + "\n").encode())
            spare = old or new
            _write_requirements(folder / _REQUIREMENTS, requirements)
        except OSError as error:
            raise _unwritable(folder, error) from error
        finally:
            if spare.data != _in_use(folder):
                _delete(folder / spare.data, spare.files)
    return new.data


def _write_requirements(path: Path, requirements: Sequence[str]) -> None:
    if path.is_symlink() or (path.exists() and not _are_our_requirements(path)):
        log.warning("%s is your own, and is left as it is. This selector needs %s.", path, ", ".join(requirements))
    else:
        replace_file(path, "\n".join([_heading(requirements), *requirements, ""]).encode())


def _are_our_requirements(path: Path) -> bool:
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines() if path.is_file() else []
    return lines[:1] == [_heading(lines[1:])]


def _heading(requirements: Sequence[str]) -> str:
    checksum = digest(list(requirements))[:8]
    return f"# Add kshot with `pip install --no-deps`. A save rewrites this file, unless it was edited ({checksum})."


def _delete(data: Path, hashes: Mapping[str, str]) -> None:
    """Only what a save wrote. A file that someone has added or edited stays."""
    with suppress(OSError):
        for path in sorted(data.rglob("*"), reverse=True):  # a folder's files come before it
            if path.is_dir():
                with suppress(OSError):
                    path.rmdir()
            elif (
                path.parent.name == "__pycache__"
                or is_passing(path)
                or ((name := path.relative_to(data).as_posix()) in hashes and _hash(path.read_bytes()) == hashes[name])
            ):
                path.unlink()
        data.rmdir()
    if data.exists():
        log.warning("%s holds files that no save wrote, and is left. The selector does not use them.", data)


@contextmanager
def unpacked(files: Mapping[str, bytes]) -> Iterator[Path]:
    """A passing folder with those of the files that are opened by their paths: code and checkpoints."""
    with TemporaryDirectory() as temporary:
        place = Path(temporary).resolve()
        for name in (name for name in files if "/" in name and not name.endswith(".onnx")):
            replace_file(place / name, files[name])
        try:
            yield place
        finally:  # a plugin's folder is put on the path, where anyone could make it anew
            sys.path[:] = [entry for entry in sys.path if not Path(entry).is_relative_to(place)]


def _last_save(folder: Path) -> tuple[int, int] | None:
    """It tells two saves apart even if they wrote the same."""
    with suppress(OSError):
        found = (folder / MANIFEST).stat()
        return found.st_ino, found.st_mtime_ns
    return None


def _in_use(folder: Path) -> str | None:
    try:
        return data_of(folder).name
    except KshotError:
        return None


def _replaced(folder: Path) -> _Manifest | None:
    remedy = "Nothing was written. Give a new or empty folder."
    try:
        names = sorted(path.name for path in folder.iterdir() if not is_passing(path)) if folder.exists() else []
    except NotADirectoryError:
        raise KshotError(f"{folder} is a file. {remedy}") from None
    except OSError as error:
        raise _unwritable(folder, error) from error
    if MANIFEST in names:
        try:
            return _manifest(folder)
        except KshotError as error:
            raise KshotError(f"{folder} holds a {MANIFEST} that this kshot cannot read. {remedy}") from error
    if others := [name for name in names if not _LEFT_BY_A_SAVE.fullmatch(name)]:
        raise KshotError(f"{folder} holds something other than a selector, such as {others[0]}. {remedy}")
    return None


def _manifest(folder: Path) -> _Manifest:
    if not (folder / MANIFEST).exists():
        raise KshotError(
            f"There is no {folder / MANIFEST}. Give the folder that `kshot export` or `Selector.save` wrote."
        )
    return read_stored(folder / MANIFEST, _Manifest, "Copy the selector again, or export it again.")


def _hashes(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: _hash(files[name]) for name in sorted(files)}


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _unwritable(folder: Path, error: OSError) -> KshotError:
    return KshotError(f"Cannot write the selector to {folder}: {error.strerror}. Free some space, or give another.")

"""Where things are on this machine: kshot's cache, and a stored run's relative paths. None may be published."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from platformdirs import user_cache_path

_BEFORE_A_VALUE = re.compile(r",?\s*[\w-]+=")


def found_from(start: Path, name: str) -> str:
    """The path of what is called `name` in the folder `start`. If nothing is, the name stays: it may be the hub's."""
    path = start / Path(name).expanduser()
    return str(path) if start != Path() and path.exists() else name


def shortener(words: Iterable[str]) -> Callable[[str], str]:
    """Replaces, in any text, the absolute paths that are among `words` or among the values of their options.

    One below the current folder becomes relative. Of another, as few last parts are kept as tell it from the rest.
    """
    paths = {part: Path(part) for word in words for part in _BEFORE_A_VALUE.split(word) if Path(part).is_absolute()}
    short = {text: _short(path, set(paths.values()) - {path}) for text, path in paths.items() if path.name}
    if not short:
        return lambda text: text
    pattern = re.compile(rf"(?<![\w.<])(?:{'|'.join(map(re.escape, sorted(short, key=len, reverse=True)))})")
    return lambda text: pattern.sub(lambda match: short[match[0]], text)


def _short(path: Path, others: set[Path]) -> str:
    if path.is_relative_to(Path.cwd()) and Path.cwd().name:
        return os.path.join(os.curdir, path.relative_to(Path.cwd()))  # noqa: PTH118 (Path would drop the dot)
    endings = (path.parts[-count:] for count in range(1, len(path.parts)))
    own = (ending for ending in endings if all(other.parts[-len(ending) :] != ending for other in others))
    return str(Path(*next(own, path.parts[1:])))


def cache_folder() -> Path:
    return Path(os.environ.get("KSHOT_CACHE") or user_cache_path("kshot")).expanduser()


def downloads_folder() -> Path:
    """Pruning empties it, so it must not have the name of a folder that the user may keep in KSHOT_CACHE."""
    return cache_folder() / "kshot-downloads"

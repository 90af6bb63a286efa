"""How far each of a board's entries was verified. It lies outside the entries, and lapses when one changes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from kshot.io.atomic import writing
from kshot.io.folder import claimed
from kshot.io.versioned import read_stored
from kshot.leaderboards.entries import Entry
from kshot.results import storage
from kshot.results.records import Stored
from kshot.settings import LEVELS

LEDGER = "verified.json"
UNVERIFIED = "unverified"


class Verified(Stored):
    digest: str
    level: Literal["consistent", "replayed", "reproduced"]


class Ledger(Stored):
    format: Literal[1] = 1
    entries: dict[str, Verified] = Field(default={})  # by the name of the folder


def levels(entries: Sequence[Entry], results: Path | None) -> dict[str, str]:
    """By the entry's name."""
    known = {each.digest: each.level for each in _read(results).entries.values()} if results else {}
    return {entry.name: known.get(entry.digest(), UNVERIFIED) if known else UNVERIFIED for entry in entries}


def note(entry: Entry, results: Path, level: str) -> None:
    """A lower level does not undo a higher one."""
    with claimed(results, {}), writing(results):
        reached = max(level, levels([entry], results)[entry.name], key=(UNVERIFIED, *LEVELS).index)
        entries = _read(results).model_dump()["entries"]
        entries[entry.folder.resolve().name] = {"digest": entry.digest(), "level": reached}
        storage.write_json(results / LEDGER, Ledger(entries=dict(sorted(entries.items()))).model_dump())


def _read(results: Path) -> Ledger:
    return read_stored(results / LEDGER, Ledger) if (results / LEDGER).exists() else Ledger()

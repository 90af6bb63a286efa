"""An entry: one method's records over a board's tasks and seeds. It comes from a run, or from a submission.

How far a submission was verified is noted in a ledger outside it, and lapses when the submission changes.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, FiniteFloat

from kshot import migrations
from kshot.errors import KshotError
from kshot.io.atomic import writing
from kshot.io.folder import claimed
from kshot.io.hashing import digest
from kshot.io.versioned import Stored, read_stored, read_unconverted
from kshot.lists import grouped
from kshot.results import storage
from kshot.results.comparison import Performance, together
from kshot.results.exposure import exposure, trained_on_corpus
from kshot.results.records import MethodFacts, Record, Textless
from kshot.results.restore import stored_performance
from kshot.settings import LEVELS
from kshot.stats.scores import Scores

DECLARATION, SCORES = "submission.json", "scores.json"
UNTRAINED = "none"
LEDGER = "verified.json"
UNVERIFIED = "unverified"


class Declaration(Stored):
    """submission.json: the submitter's own word."""

    format: Literal[1] = 1
    board: str = Field(pattern=r"^[^/\\]+$")
    name: str = Field(min_length=1, max_length=60)
    author: str = Field(min_length=1, max_length=200)
    code: str = Field(min_length=1, max_length=500)
    revision: str = Field(min_length=1, max_length=200)
    training_data: str = Field(min_length=1, max_length=2000)


class RowScores(Stored):
    """scores.json: each row's part in the first metric, so that a board can have intervals without the data."""

    format: Literal[1, 2] = 2
    scores: list[FiniteFloat]
    margins: tuple[FiniteFloat, FiniteFloat] | None = None
    withheld: str | None = None
    controls: dict[str, list[FiniteFloat]] = Field(default={})

    @classmethod
    def of(cls, performance: Performance) -> Self:
        own, controls = performance.scores, {name: each.rows.tolist() for name, each in performance.controls.items()}
        return cls(scores=own.rows.tolist(), margins=own.margins, withheld=own.withheld, controls=controls)


@dataclass(frozen=True)
class Scored(Textless):
    rows: RowScores
    units: Sequence[int]

    def performance(self) -> Performance:
        own = replace(Scores.of(self.rows.scores, self.units), margins=self.rows.margins, withheld=self.rows.withheld)
        controls = {name: Scores.of(each, self.units) for name, each in self.rows.controls.items()}
        return Performance([self], {next(iter(self.result.metrics)): own}, controls)


@dataclass(frozen=True)
class Entry:
    name: str
    folder: Path
    records: Sequence[Scored]
    declaration: Declaration | None = None
    digest: str = ""  # of a submission's content, and so the same whatever git does to line ends
    pools: str | None = None  # what a manifest calls those of the board that it is ranked on

    @property
    def method(self) -> MethodFacts:
        return self.records[0].result.method

    def of(self, task: str) -> list[Scored]:
        return [record for record in self.records if record.result.task.name == task]

    def on(self, task: str) -> Performance:
        return together([each.performance() for each in sorted(self.of(task), key=replicate)])

    def exposure(self, task: str) -> str:
        """A manifest overrules the submitter, whose word counts only where it names no more than the board's pools."""
        result, said = self.of(task)[0].result, self.declaration.training_data if self.declaration else ""
        if self._learnt_beyond_the_pools:
            return exposure(result)
        if said == UNTRAINED:
            return "untrained"
        # People write sst2 as SST-2, and agnews as AG News.
        names = (r"[\W_]?".join(filter(str.isalnum, name)) for name in (task, result.task.corpus))
        return "seen" if re.search(rf"(?<![^\W_])(?:{'|'.join(names)})(?![^\W_])", said, re.IGNORECASE) else "unknown"

    def has_met(self, task: str) -> bool:
        """Whether it was trained or tuned on the task, or on another copy or part of its data."""
        by_manifest = self._learnt_beyond_the_pools and trained_on_corpus(self.of(task)[0].result)
        return by_manifest or self.exposure(task) == "seen"

    @property
    def _learnt_beyond_the_pools(self) -> bool:
        """Any retriever may learn from the pool that it searches, with a checkpoint or without."""
        return any(data.source != self.pools for each in self.method.all_checkpoints for data in each.trained_on)


def replicate(record: Textless) -> tuple[int, int]:
    return record.result.seed, record.result.draw or 0


def is_submission(folder: Path) -> bool:
    return (folder / DECLARATION).is_file()


def entries_in(folder: Path, trusted: bool) -> list[Entry]:
    return [read_submission(folder)] if is_submission(folder) else entries_of_run(folder, trusted)


def entries_of_run(folder: Path, trusted: bool) -> list[Entry]:
    scored = (_scored(record, trusted) for record in storage.read_run(folder))
    methods = grouped(scored, lambda each: (each.result.method.retriever, each.result.method.named_annotator))
    return [Entry(method_name(*names), folder, records) for names, records in methods.items()]


def method_name(retriever: str, annotator: str | None) -> str:
    return f"{annotator} + {retriever}" if annotator else retriever


def read_submission(folder: Path) -> Entry:
    declaration, records = read_stored(folder / DECLARATION, Declaration), []
    for each in storage.record_folders(folder):
        part = storage.read_textless(each)
        units = [at if sample.unit is None else sample.unit for at, sample in enumerate(part.samples)]
        records.append(Scored(part.result, part.samples, read_stored(each / SCORES, RowScores), units))
    return Entry(declaration.name, folder, records, declaration, _digest(folder))


def _digest(submission: Path) -> str:
    """Of the files as they were stored, so that converting them leaves their verification in force."""
    records = []
    for folder in storage.record_folders(submission):
        result, scores = read_unconverted(folder / storage.RESULT), read_unconverted(folder / SCORES)
        form = partial(migrations.as_digested, version=result["format"])
        records.append(
            (form(result), [*map(form, storage.read_lines(folder / storage.SAMPLES))], *form(scores).values())
        )
    return digest([migrations.as_digested(read_unconverted(submission / DECLARATION), version=1)], records)


def submissions_in(results: Path) -> list[Entry]:
    folders = sorted(path for path in results.glob("*/") if not path.name.startswith("."))
    if stray := [folder for folder in folders if not is_submission(folder)]:
        raise KshotError(f"{stray[0]} has no {DECLARATION}. Make it with `kshot submit`, or remove it.")
    return [read_submission(folder) for folder in folders]


def write_submission(folder: Path, records: Sequence[Scored], declaration: Declaration) -> None:
    for record in records:
        place = folder / record.result.task.name / storage.replicate_name(record.result, "-")
        storage.write_json(place / SCORES, record.rows.model_dump(), indent=None)
        storage.write_textless(place, record)
    storage.write_json(folder / DECLARATION, declaration.model_dump())


def _scored(record: Record, trusted: bool) -> Scored:
    performance = stored_performance(record, list(record.result.metrics)[:1], trusted)
    return Scored(record.result, record.samples, RowScores.of(performance), performance.scores.units.tolist())


class Verified(Stored):
    digest: str
    level: Literal["consistent", "replayed", "reproduced"]


class Ledger(Stored):
    format: Literal[1] = 1
    entries: dict[str, Verified] = Field(default={})  # by the name of the folder


def verified_levels(entries: Sequence[Entry], results: Path | None) -> dict[str, str]:
    """By the entry's name."""
    known = {each.digest: each.level for each in _ledger(results).entries.values()} if results else {}
    return {entry.name: known.get(entry.digest, UNVERIFIED) for entry in entries}


def note_verified(entry: Entry, results: Path, level: str) -> None:
    """A lower level does not undo a higher one."""
    with claimed(results, {}), writing(results):
        reached = max(level, verified_levels([entry], results)[entry.name], key=(UNVERIFIED, *LEVELS).index)
        entries = _ledger(results).model_dump()["entries"]
        entries[entry.folder.resolve().name] = {"digest": entry.digest, "level": reached}
        storage.write_json(results / LEDGER, Ledger(entries=dict(sorted(entries.items()))).model_dump())


def _ledger(results: Path) -> Ledger:
    return read_stored(results / LEDGER, Ledger) if (results / LEDGER).exists() else Ledger()

"""An entry: one method's records over a board's tasks and seeds. It comes from a run, or from a submission."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, FiniteFloat

from kshot.errors import KshotError
from kshot.io.hashing import digest
from kshot.io.versioned import read_stored
from kshot.lists import grouped
from kshot.results import storage
from kshot.results.exposure import exposure
from kshot.results.records import MethodFacts, Record, Stored, Textless
from kshot.stats.comparison import Performance, together
from kshot.stats.scores import Scores
from kshot.stats.stored import stored_performance

DECLARATION, SCORES = "submission.json", "scores.json"
UNTRAINED = "none"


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

    format: Literal[1, 2] = 1
    scores: list[FiniteFloat]
    margins: tuple[FiniteFloat, FiniteFloat] | None = None
    withheld: str | None = None
    controls: dict[str, list[FiniteFloat]] = Field(default={})

    @classmethod
    def of(cls, performance: Performance) -> Self:
        own, controls = performance.scores, {name: each.rows.tolist() for name, each in performance.controls.items()}
        return cls(format=2, scores=own.rows.tolist(), margins=own.margins, withheld=own.withheld, controls=controls)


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

    @property
    def method(self) -> MethodFacts:
        return self.records[0].result.method

    def of(self, task: str) -> list[Scored]:
        return [record for record in self.records if record.result.task.name == task]

    def on(self, task: str) -> Performance:
        return together([each.performance() for each in sorted(self.of(task), key=replicate)])

    def exposure(self, task: str) -> str:
        """A manifest overrules the submitter, whose word counts only where there is none."""
        result, said = self.of(task)[0].result, self.declaration.training_data if self.declaration else ""
        if result.method.all_checkpoints:
            return exposure(result)
        if said == UNTRAINED:
            return "untrained"
        # People write sst2 as SST-2, and agnews as AG News.
        names = (r"[\W_]?".join(filter(str.isalnum, name)) for name in (task, result.task.corpus))
        return "seen" if re.search(rf"(?<![^\W_])(?:{'|'.join(names)})(?![^\W_])", said, re.IGNORECASE) else "unknown"

    def digest(self) -> str:
        """Of the content, and so the same whatever git does to line ends."""
        rows = [
            (each.result.model_dump(exclude_defaults=True), _dumped(each.samples), *_dumped([each.rows])[0].values())
            for each in self.records
        ]
        return digest(_dumped([self.declaration] if self.declaration else []), rows)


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
    return Entry(declaration.name, folder, records, declaration)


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


def _dumped(models: Sequence[Stored]) -> list[dict[str, Any]]:
    """Without defaults, so that a field added to a format later leaves the digest of an old entry as it is."""
    return [each.model_dump(exclude_defaults=True) for each in models]

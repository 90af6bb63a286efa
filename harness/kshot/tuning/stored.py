"""tuning.json: the choice, how each candidate fared in the race, and what was measured after it."""

from pathlib import Path
from typing import Literal

from pydantic import Field, computed_field

from kshot.io.folder import json_with
from kshot.io.versioned import read_stored
from kshot.results import storage
from kshot.results.controls import COPY, VOTE
from kshot.results.records import RunFile, Stored
from kshot.stats.statistics import Difference, Estimate
from kshot.tuning.race import Fate

SELECTOR, PAGE = "selector", "report.html"
is_tuning_file = json_with("choice", "candidates")


class Candidate(Stored):
    """With a `control`, that answers in place of the model, and `retriever` and `k` are those of its selector."""

    retriever: str
    k: int
    control: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def needs_model(self) -> bool:
        return self.control is None

    @property
    def name(self) -> str:
        prompt = f"{self.retriever}, k = {self.k}" if self.k else self.retriever
        if self.control is None:
            return prompt
        return "no model: " + {VOTE: f"vote of {prompt}", COPY: f"copy of {self.retriever}"}.get(
            self.control, self.control
        )


class Raced(Candidate):
    """On the first `rows` of the race, if any. `score` is too high for those that stayed long."""

    prompt_tokens: float | None
    rows: int
    score: float | None
    fate: Fate


class Measured(Candidate):
    """On the held-out rows. `gain` is the choice's over this."""

    estimate: Estimate
    tokens_per_query: float
    cost_per_1000_queries: float | None
    faulty_replies: int = 0
    gain: Difference | None


class Rows(Stored):
    pool: int
    race: int  # that it could use
    race_from_pool: int
    held_out: int


class TuningFile(Stored):
    format: Literal[1] = 1
    task: str
    model: str
    metric: str
    tolerance: float  # on the scale of the scores, 0 to 1
    choice: Candidate
    measured: list[Measured] = Field(min_length=1)  # the choice first
    candidates: list[Raced] = Field(min_length=1)
    rows: Rows
    requests: dict[Literal["computed", "cached"], int]
    full_grid_requests: int
    limited: bool  # by --max-requests or --max-spend
    cautions: list[str]
    records: list[str] = Field(default_factory=list)  # as in run.json


def read(folder: Path) -> TuningFile:
    return read_stored(folder / storage.TUNING, TuningFile)


def is_tuning(folder: Path) -> bool:
    """Not if a later run has taken the folder over."""
    if not ((folder / storage.TUNING).is_file() and (folder / storage.RUN).is_file()):
        return False
    return read(folder).records == read_stored(folder / storage.RUN, RunFile).records

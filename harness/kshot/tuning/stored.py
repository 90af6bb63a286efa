"""tuning.json: the choice, how each candidate fared in the race, and what was measured after it."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, computed_field

from kshot.io.versioned import Stored, read_stored
from kshot.pipeline import Pipeline
from kshot.predictor import COPY, VOTE
from kshot.results import storage
from kshot.results.records import RunFile
from kshot.stats.statistics import Difference, Estimate
from kshot.tuning.race import Placing, Status


class Described(Stored):
    """What tells a tuning's pipelines apart. A `control` answers in place of the model."""

    retriever: str
    k: int
    control: str | None = None

    @classmethod
    def of(cls, pipeline: Pipeline) -> "Described":
        control = None if pipeline.needs_model else pipeline.control
        return Described(retriever=pipeline.retriever, k=pipeline.prompt.k, control=control)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def needs_model(self) -> bool:
        return self.control is None

    @property
    def name(self) -> str:
        prompt = f"{self.retriever}, k = {self.k}" if self.k else self.retriever
        if self.control is None:
            return prompt
        with_demos = {VOTE: f"vote of {prompt}", COPY: f"copy of {self.retriever}"}
        return f"no model: {with_demos.get(self.control, self.control)}"


class Raced(Described):
    """On the first `rows` of the race, if any. `score` is too high for those that stayed long."""

    prompt_tokens: float | None
    rows: int
    score: float | None
    fate: Status

    @classmethod
    def after(cls, pipeline: Pipeline, placing: Placing, tokens_read: int) -> Self:
        score, tokens = (placing.score, tokens_read / placing.rows) if placing.rows else (None, None)
        described = dict(Described.of(pipeline))
        return cls(**described, prompt_tokens=tokens, rows=placing.rows, score=score, fate=placing.status)


class LabelRecall(Stored):
    """Of a label's `rows`, so many were `found`. `unmeasured` are the pool's labels that no row has."""

    label: str
    found: int
    rows: int
    unmeasured: list[str]


class Measured(Described):
    """On the held-out rows. `gain` is the choice's over this."""

    estimate: Estimate
    tokens_per_query: float
    cost_per_1000_queries: float | None
    faulty_replies: int = 0
    worst_label: LabelRecall | None = None
    gain: Difference | None


class RowCounts(Stored):
    pool: int
    race: int  # that it could use
    race_from_pool: int
    held_out: int


class TuningFile(Stored):
    format: Literal[1, 2] = 2
    task: str
    model: str
    metric: str
    tolerance: float  # on the scale of the scores, 0 to 1
    choice: Described
    overruled: Described | None = None  # the race's winner, if the held-out rows showed the choice to be better
    measured: list[Measured] = Field(min_length=1)  # the choice first
    candidates: list[Raced] = Field(min_length=1)
    rows: RowCounts
    requests: dict[Literal["computed", "cached"], int]
    usage: dict[str, Any] | None = None  # all that the command paid for, as a run has it
    full_grid_requests: int
    limited: bool  # by --max-requests or --max-spend
    cautions: list[str]
    records: list[str] = []  # as in run.json


def read(folder: Path) -> TuningFile:
    return read_stored(folder / storage.TUNING, TuningFile)


def is_tuning(folder: Path) -> bool:
    """Not if a later run has taken the folder over."""
    if not ((folder / storage.TUNING).is_file() and (folder / storage.RUN).is_file()):
        return False
    return read(folder).records == read_stored(folder / storage.RUN, RunFile).records

"""tuning.json: the choice, how each candidate fared in the race, and what was measured after it."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, computed_field

from kshot import migrations
from kshot.io.versioned import Stored, read_stored, read_unconverted, validated
from kshot.pipeline import Pipeline
from kshot.predictor import COPY, VOTE
from kshot.results import storage
from kshot.results.records import RunFile
from kshot.stats.statistics import Difference, Estimate
from kshot.tuning.race import Status


class Described(Stored):
    """What tells a tuning's pipelines apart. The `control` answers wherever its confidence reaches the `threshold`."""

    retriever: str
    k: int
    control: str | None = None
    encoder: str | None = None  # of the control
    threshold: float | None = None
    share_asked: float = 1  # of the queries that go to the model
    model: str | None = None
    system: str | None = None
    shortlist: bool = False
    setup: str = ""  # a short name for the model and the system prompt, if the tuning had several

    @classmethod
    def of(cls, pipeline: Pipeline, share_asked: float = 1, setup: str = "") -> "Described":
        prompt, asks = pipeline.prompt, pipeline.needs_model and pipeline.model
        control = {} if pipeline.threshold is None else pipeline.model_dump(include={"control", "encoder", "threshold"})
        model = (
            {"model": asks.name, "system": prompt.system, "shortlist": prompt.shortlist, "setup": setup} if asks else {}
        )
        return Described.model_validate(
            {"retriever": pipeline.retriever, "k": prompt.k, "share_asked": share_asked} | control | model
        )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def needs_model(self) -> bool:
        return self.threshold != 0

    @property
    def prompt(self) -> str:
        way = f"{self.retriever}, k = {self.k}" if self.k else self.retriever
        return way + ", shortlist" * self.shortlist + f" ({self.setup})" * bool(self.setup)

    @property
    def name(self) -> str:
        if self.needs_model:
            return self.prompt if self.threshold is None else f"{self.prompt}, for {self.share_asked:.0%} of rows"
        with_demos = {VOTE: f"vote of {self.prompt}", COPY: f"copy of {self.retriever}"}
        return f"no model: {with_demos.get(self.control or '', self.control)}"


class Latency(Stored):
    """Of a call to the model, in seconds."""

    median: float
    p95: float
    calls: int  # that were timed


class Raced(Described):
    """A candidate's most promising option, on the first `rows` of the race. `score` is too high if it stayed long."""

    prompt_tokens: float | None
    rows: int
    score: float | None
    fate: Status
    tokens_per_query: float | None = None
    cost_per_1000_queries: float | None = None
    latency: Latency | None = None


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
    latency: Latency | None = None
    gain: Difference | None


class RowCounts(Stored):
    pool: int
    race: int  # that it could use
    race_from_pool: int
    held_out: int
    cross_validated: bool = False  # then the rows that measure are those of the race, and the pool has them all
    shipped: int | None = None  # in the selector, if that has more than the pool


class ChoiceRows(Stored):
    """What a cascade, or a choice without a model, answered on the rows that measure."""

    record: int  # the position in `records` of the one whose prompts the model got
    answers: list[str]
    asked: list[bool]
    scores: list[float]


class TuningFile(Stored):
    format: Literal[3] = 3
    task: str
    model: str  # or several, with commas
    metric: str
    tolerance: float  # on the scale of the scores, 0 to 1
    choice: Described
    overruled: Described | None = None  # the race's winner, if the held-out rows showed the choice to be better
    measured: list[Measured] = Field(min_length=1)  # the choice first
    frontier: list[Measured] = []  # those that no cheaper one beats, the cheapest first
    candidates: list[Raced] = Field(min_length=1)
    rows: RowCounts
    requests: dict[Literal["computed", "cached"], int]
    usage: dict[str, Any] | None = None  # all that the command paid for, as a run has it
    full_grid_requests: int
    untried: int = 0  # points of the grid that the search did not reach
    limited: bool  # by --max-requests or --max-spend
    cautions: list[str]
    records: list[str] = []  # as in run.json
    choice_rows: ChoiceRows | None = None


def read(folder: Path) -> TuningFile:
    return validated(migrations.tuning(read_unconverted(folder / storage.TUNING)), TuningFile, folder / storage.TUNING)


def is_tuning(folder: Path) -> bool:
    """Not if a later run has taken the folder over."""
    if not ((folder / storage.TUNING).is_file() and (folder / storage.RUN).is_file()):
        return False
    return read(folder).records == read_stored(folder / storage.RUN, RunFile).records

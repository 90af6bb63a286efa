"""What is kept of one (task, method, seed), as it is stored."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Final, Literal

from kshot.checkpoints.manifest import CheckpointFacts
from kshot.io.hashing import digest
from kshot.io.versioned import Stored
from kshot.models.base import Dialect
from kshot.models.meter import Prices, Usage
from kshot.pipeline import ModelCall, Pipeline
from kshot.plugin.protocols import Ridge
from kshot.predictor import CLASSIFIER, COPY, VOTE, WITH_ENCODER
from kshot.prompting.reader import ReplyFault, Rule
from kshot.settings import PromptSettings
from kshot.trust import without_credentials

FORMAT: Final = 4


class TaskFacts(Stored):
    name: str
    version: int
    kind: str
    family: str
    corpus: str
    template: str
    source: str
    pool_size: int
    rows: int
    definition_hash: str
    pool_hash: str
    rows_hash: str
    revision: str | None = None  # the hub's commit that the rows are from
    near_copies: int | None = None  # among the pool and the rows; None where none were looked for

    def compared(self) -> dict[str, Any]:
        """What two records of the same data agree in. Many commits hold the same rows, so the hashes decide."""
        return self.model_dump(exclude={"revision", "near_copies"})


class ProtocolFacts(Stored):
    model: str
    revision: str  # of the weights and the tokenizer
    dtype: str
    chat_template: str | None  # its hash
    scoring: str
    decoding: dict[str, Any] | None
    k: int
    max_tokens: int
    order: str
    allow_overlap: bool
    budget: int | None = None  # of labelled pool rows
    reading: Rule | None = None  # None where labels are scored, and the rule has no effect
    system: str | None = None
    list_labels: bool = False
    label_descriptions: dict[str, str] | None = None
    shortlist: bool = False
    request: dict[str, Any] | None = None  # null removes a key from what a server is sent
    answered_by: str | None = None  # the model that a server's replies named

    @property
    def sampled(self) -> bool:
        return bool((self.request or {}).get("temperature", 0) != 0)


class AnnotationFacts(Stored):
    """A retriever's own annotator goes by that retriever's name and options."""

    annotator: str
    origin: Literal["named", "own", "default"]
    options: dict[str, Any]
    encoders: dict[str, str]
    checkpoints: list[CheckpointFacts]
    chosen: list[str]  # pool ids, in the order chosen
    approximation: str | None
    draw: int | None = None  # which sample of the pool it chose from; None for the whole pool


class MethodFacts(Stored):
    retriever: str
    options: dict[str, Any]
    encoders: dict[str, str]  # name -> revision
    cross_encoders: list[str] = []  # those of the encoders that score pairs, and give no vectors
    checkpoints: list[CheckpointFacts] = []
    ceiling: bool = False  # it read the gold answers, and must not be ranked
    annotation: AnnotationFacts | None = None
    folds: int = 0  # further indexes, each without the pool rows that are some queries' own
    classifier_encoder: str | None = None  # that of a classifier which the retriever has fitted
    ridge: Ridge = "chosen"  # how the regressions of the retriever and the controls got their settings

    def encoder_for(self, control: str) -> str | None:
        """That of the classifier which gives a control its answer or its confidence."""
        if control == WITH_ENCODER:
            return next((name for name in self.encoders if name not in self.cross_encoders), None)
        return self.classifier_encoder if control in (VOTE, COPY) else None

    @property
    def all_checkpoints(self) -> list[CheckpointFacts]:
        """The retriever's and the annotator's."""
        return [*self.checkpoints, *(self.annotation.checkpoints if self.annotation else ())]

    @property
    def annotator(self) -> str | None:
        return self.annotation.annotator if self.annotation else None

    @property
    def named_annotator(self) -> str | None:
        """What `--annotator` was, if it was given."""
        return self.annotator if self.annotation and self.annotation.origin == "named" else None


class Counts(Stored):
    """Numbers of rows, except for the first."""

    mean_demos: float
    demos_dropped: int  # for want of room
    inputs_cut: int
    also_in_pool: int
    tied: int
    no_label_named: int  # for any of the four faults below
    empty: int = 0
    cut: int = 0  # by the cap on the output
    refused: int = 0
    unreadable: int = 0
    prompts_shortened: int = 0  # by the server, as far as its count of tokens shows
    one_label: int | None = None  # in classification, with two or more demonstrations that all have the same label


class Cost(Stored):
    selection_seconds: float
    tokens: int  # the sum of the rows' `tokens`, whether computed, shared or cached
    selection_tokens: int = 0  # counted alike, for what the retriever asked the model
    annotation_seconds: float = 0  # in full in each record that shares the annotation
    annotation_tokens: int = 0
    usage: Usage | None = None  # of the rows and the selection, cached or not; counted on a server, or with prices
    prices: Prices | None = None
    encoder_tokens: int = 0  # of the queries, by estimate, if their encoder is on a server
    encoder_cost: float = 0


class Conditions(Stored):
    task: TaskFacts
    protocol: ProtocolFacts


NO_MODEL = "no model"  # in a protocol, for a selector that needs none or knows none


class SelectorFacts(Stored):
    """The answers are those of a saved selector's whole pipeline."""

    version: str  # the name of its sub-folder, which stands for its content
    control: str
    threshold: float | None
    share_asked: float


class Result(Stored):
    """result.json"""

    format: Literal[4] = FORMAT
    partial: bool = False  # it is from before records had units, and other controls than the vote
    task: TaskFacts
    protocol: ProtocolFacts
    method: MethodFacts
    seed: int
    metrics: dict[str, float]  # retrievers are compared on the first
    metric_facts: dict[str, dict[str, str]] = {}  # of a judge: its model, and what it was asked
    vote: float | None
    counts: Counts
    cost: Cost
    environment: dict[str, Any]
    selected_under: Conditions | None = None  # if an analysis kept a selection that the method might not make here
    controls: dict[str, float] = {}  # beside the vote, by the first metric
    dialect: Dialect | None = None  # how a server wanted its requests for text
    reasoned: bool = False  # whether replies were given room to reason, beyond their cap
    selector: SelectorFacts | None = None

    @property
    def sampled(self) -> bool:
        return self.protocol.sampled or (self.dialect is not None and not self.dialect.greedy)

    @property
    def pipeline(self) -> Pipeline:
        """The one that it measured."""
        return pipeline_of(self.protocol, self.method, self.seed, self.dialect, self.reasoned)

    @property
    def draw(self) -> int | None:
        return self.method.annotation.draw if self.method.annotation else None


class Sample(Stored):
    """A line of samples.jsonl.gz. It holds no text of the data set: `choice` and `vote` are positions of choices."""

    id: str
    demos: list[str]  # in prompt order
    prompt_hash: str
    tokens: int
    choice: int | None
    output: str | None
    logprobs: list[float]
    choice_tokens: list[int]
    vote: int | None
    unit: int | None = None  # rows with one input or of one group have the same
    controls: dict[str, int] = {}  # each one's choice; for `copy`, a position in `demos`
    confidences: dict[str, float] = {}  # of the controls and the vote, where a classifier was fitted
    guessed: dict[str, str] = {}  # in generation, the classifiers' answers
    scores: dict[str, float] = {}  # by the metrics that run a user's code or ask a judge
    fault: ReplyFault | None = None
    asked: bool = True  # whether the model was, as it is not for every row of a selector's run

    def prediction(self, labels: Sequence[str]) -> str:
        """Empty where the model was to write a label and named none."""
        if labels:
            return "" if self.choice is None else labels[self.choice]
        return self.output or ""


class Text(Stored):
    """A line of texts.jsonl.gz: the words behind a sample, kept apart so that results can be shared without them."""

    id: str
    place: str
    input: str
    references: list[str]
    labels: list[str]
    demo_targets: list[str]
    prompts: list[str]  # one, or one per label under channel scoring
    continuations: list[str]
    demo_inputs: list[str] = []
    reply: str | None = None  # all that the model wrote, if that is more than the sample's output


class Origin(Stored):
    """origin.json: where the task and the model are on this machine. Like the texts, it is not for sharing."""

    folder: str  # that the run was started in
    task: str | dict[str, Any]  # as given: a name, a YAML file, or the fields of `Files`
    data: str | None
    model: dict[str, Any]  # the fields of `ModelSettings`
    cautions: list[str] = []  # that were given while the data was read

    @property
    def start(self) -> Path:
        """What relative paths are from: the run's folder or, if that is gone, the current one."""
        return Path(self.folder) if Path(self.folder).is_dir() else Path()


class RunFile(Stored):
    """run.json: the folders of a command's records, beside all that it printed with --json."""

    format: Literal[1, 2, 3, 4]
    records: list[str]
    board: str | None = None
    results: list[dict[str, Any]] = []


@dataclass(frozen=True)
class Textless:
    """The part of a record that can be passed on without the data set."""

    result: Result
    samples: list[Sample]


@dataclass(frozen=True)
class Record(Textless):
    texts: list[Text]
    origin: Origin | None = None


def pipeline_of(
    protocol: ProtocolFacts,
    method: MethodFacts,
    seed: int,
    dialect: Dialect | None = None,
    reasoned: bool = False,
) -> Pipeline:
    """With the model asked for every row, and the best classifier for what is predicted without it."""
    settings = protocol.model_dump(include={field.name for field in fields(PromptSettings)}, exclude_none=True)
    request, encoder = without_credentials(protocol.request or {}), method.encoder_for(WITH_ENCODER)
    return Pipeline(
        control=WITH_ENCODER if encoder else CLASSIFIER,
        encoder=encoder,
        ridge=method.ridge,
        retriever=method.retriever,
        options=method.options,
        seed=seed,
        prompt=PromptSettings(**settings, max_new_tokens=(protocol.decoding or {}).get("max_new_tokens")),
        model=ModelCall(name=protocol.model, request=request, dialect=dialect or Dialect(), reasoned=reasoned),
    )


def prompt_hash(prompts: Sequence[str]) -> str:
    return digest(prompts)[:16]

"""What a trainer is given and what it must answer. It chooses the texts and the loss; the core runs the loop."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field

from kshot.plugin.protocols import Demo, Passage, Scorer

if TYPE_CHECKING:
    from torch import Tensor

Arrays = dict[str, NDArray[Any]]


class Encode(Protocol):
    """The towers as they now stand."""

    def __call__(self, tower: str, passages: Sequence[Passage], /) -> NDArray[np.float32]:
        """A tower's vectors for some passages."""

    @property
    def parameters(self) -> Arrays:
        """The values of `Design.parameters`."""


class TrainingSettings(BaseModel):
    """Each field is an option of `kshot train` and a keyword of `kshot.train`. A preset gives every one its value."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    encoder: str = Field(description="The pretrained encoder to start from: a hub id or a folder.")
    rank: int = Field(ge=0, description="The rank of the low-rank adapters. 0 trains the whole encoder.")
    pooling: Literal["mean", "cls"] = Field(description="Use the one that the encoder was trained with.")
    max_length: int = Field(ge=8, description="The tokens of a text that the encoder reads.")
    rows: int = Field(ge=1, description="Use a fixed sample of at most this many rows of each task or file.")
    dev_rows: int = Field(ge=0, description="Of those, measure on this many and do not train on them; a fifth at most.")
    epochs: float = Field(gt=0, description="Passes over the training rows.")
    steps: int | None = Field(ge=1, description="End each round after this many steps at most.")
    batch_size: int = Field(ge=1, description="Queries in a batch, over all processes.")
    accumulation: int = Field(ge=1, description="Batches to a step.")
    learning_rate: float = Field(gt=0, description="The rate at the end of the warm-up. It then falls linearly to 0.")
    warmup: float = Field(ge=0, description="A share of the steps, or from 1 up their number: a tenth of all at most.")
    weight_decay: float = Field(ge=0, description="AdamW's weight decay.")
    clip: float = Field(ge=0, description="The largest norm of the gradient. 0 sets no limit.")
    dropout: float = Field(ge=0, lt=1, description="The dropout in the encoder.")
    seed: int = Field(ge=0, description="Seeds the first weights, the batches and the dropout.")
    start_from: str | None = Field(None, description="Go on from this checkpoint's towers, and not from the encoder.")
    gradient_checkpointing: bool = Field(False, description="Save memory by computing activations twice.")


class TrainingTask(NamedTuple):
    """A task without its evaluation rows."""

    name: str
    kind: str
    instruction: str
    train: Sequence[Demo]
    dev: Sequence[Demo]


class Documents(NamedTuple):
    """A query with the texts that answer it, those that do not, and rewordings of the former, or "" for none."""

    query: str
    positives: tuple[str, ...]
    negatives: tuple[str, ...]
    paraphrases: tuple[str, ...] = ()


class Corpus(NamedTuple):
    train: Sequence[Documents]
    dev: Sequence[Documents]


class Teacher(Protocol):
    """The language model, behind the evaluator's cache. `encode` lends the towers, in the first round too."""

    encode: Encode

    def feedback(self, task: str, pairs: Sequence[tuple[Demo, Demo]], rule: str) -> list[float]:
        """For each (row, candidate), how much the candidate helps. `rule` is "normalised", "sum" or "mean"."""

    def scorer(self, task: str) -> Scorer:
        """The model with this task's prompts, for any number of demonstrations. The best is put last."""

    def paraphrase(self, texts: Sequence[str]) -> list[str | None]:
        """Each text in other words, a question as a question. None where the model wrote nothing, or a copy."""

    def questions(self, texts: Sequence[str]) -> list[str | None]:
        """A question that each text answers, or None as for `paraphrase`."""


class Batch(NamedTuple):
    """`loss` gets, by name, each tower's vectors for its passages and each of `Design.parameters`."""

    passages: Mapping[str, Sequence[Passage]]
    loss: Callable[[Mapping[str, Tensor]], Tensor]


class Design(NamedTuple):
    method: str  # the retriever that takes the checkpoint
    towers: list[str]
    normalise: bool
    batches: list[int]  # for each round
    restart: bool = False  # whether each round begins again from the first weights
    parameters: Mapping[str, ArrayLike] = {}  # the trainer's own, with their first values; trained beside the towers


class Trainer(Protocol):
    """Training goes in rounds. Each has its material, made once and stored, from which its batches follow.

    A trainer is sent to every process, so it holds nothing but its settings and its data. A subclass need
    write only `first` and `batches`.
    """

    Settings: ClassVar[type[TrainingSettings]]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]]  # the first is the default
    reads: ClassVar[Literal["tasks", "records"]]  # a list of TrainingTask, or a Corpus
    model: ClassVar[str | None]  # the teacher by default; None if it needs none
    design: Design
    uses_teacher: bool

    def __init__(self, settings: Any, data: Any) -> None: ...

    def rehearse(self, teacher: Teacher) -> int:
        """Ask all that the first round will, and return the most requests that later rounds can add."""
        self.first(teacher)
        return 0

    def first(self, teacher: Teacher) -> Arrays:
        """The first round's material."""

    def following(self, material: Arrays, teacher: Teacher, encode: Encode) -> Arrays:
        """The next round's material, from the last one's and the towers as they now are."""
        return material

    def batches(self, material: Arrays, round_: int) -> Iterator[Batch]:
        """Without end, and the same ones on every call."""

    def measure(self, material: Arrays, encode: Encode) -> dict[str, dict[str, float]]:
        """Figures on the development rows, for each task or file."""
        return {}


def shuffled_batches(rows: Sequence[int], size: int, random: Random) -> Iterator[list[int]]:
    """Epoch after epoch, each in a new order. An epoch's last batch is dropped if it is short."""
    size = min(size, len(rows))
    while True:
        order = random.sample(rows, len(rows))
        yield from (order[end - size : end] for end in range(size, len(order) + 1, size))

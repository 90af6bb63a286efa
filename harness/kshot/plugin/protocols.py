"""What a retriever or an annotator is given, and what it must answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from kshot.io.hashing import seeded

if TYPE_CHECKING:
    from random import Random

    import numpy as np
    from numpy.typing import NDArray

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
Role = Literal["query", "document"]
Ridge = Literal["chosen", "fixed"]
LASTING = "lasting: "


@dataclass(frozen=True, slots=True)
class Demo:
    """A labelled pool row. `target` is the answer as a prompt shows it; `choices` is empty for generation."""

    id: str
    text: str
    target: str
    choices: tuple[str, ...] = ()
    rationale: str = field(default="", repr=False)  # the reasoning that a prompt shows before the target


@dataclass(frozen=True, slots=True)
class Query:
    """An evaluation row without its answer."""

    id: str
    text: str
    choices: tuple[str, ...] = ()


class Encoder(Protocol):
    def encode(self, texts: Sequence[str], prefix: str = "", *, prompt: str | None = None) -> NDArray[np.float32]:
        """One unit-length vector per text, from the disk cache where it is there.

        The encoder reads `prefix` before each text, but its tokens are left out of the pooling. A `prompt` is read in
        the same place, and is pooled as the encoder's own configuration says.
        """

    def saved_prompt(self, role: Role) -> str | None:
        """The prompt that the encoder was saved with for this role, if any."""

    def token_vectors(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        """For each text, a unit-length vector per token, as a (tokens, dimensions) array, without special tokens."""


class CrossEncoder(Protocol):
    def scores(self, pairs: Sequence[tuple[str, str]]) -> NDArray[np.float32]:
        """For each query and text, read together, how well the text suits the query. They are cached on disk."""


class Belief(NamedTuple):
    """What the model makes of one query.

    `logprobs` is a distribution over the query's choices, and is empty where it has none. `confidence` is the mean
    log-probability of the tokens of the predicted choice or, without choices, of the generated text.
    """

    logprobs: tuple[float, ...]
    confidence: float


class Scorer(Protocol):
    """The run's model, prompt builder and cache. It holds no evaluation label. Its tokens count as selection cost.

    A request is a query and its demonstrations, best first. Pass many at once, so that the model can share work.
    """

    @property
    def k(self) -> int:
        """The most demonstrations that a prompt of this run has."""

    def predict(self, requests: Sequence[tuple[Query, Sequence[Demo]]]) -> list[Belief]:
        """The demonstrations are fitted and ordered as those of the run's own prompts are."""

    def input_logprobs(self, requests: Sequence[tuple[Query, Sequence[Demo]]]) -> list[float]:
        """The log-probability of each query's input after its demonstrations; minus infinity if they do not fit."""

    def answer_logprobs(self, requests: Sequence[tuple[Demo, Sequence[Demo]]]) -> list[float]:
        """The log-probability of each pool row's answer, after its demonstrations and its input.

        It is the sum over the answer's tokens, for a label as for generation; minus infinity if they do not fit.
        """

    def generate(self, requests: Sequence[tuple[Query, Sequence[Demo]]]) -> list[str]:
        """What the model writes for each query, decoded as the run's own outputs are."""


class Passage(NamedTuple):
    """A text for a trained encoder. Where it is too long, `body` is shortened and `ending` is kept."""

    body: str
    ending: str = ""


class Checkpoint(Protocol):
    """The encoders, or towers, that `kshot train` made."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """Those that it was trained with."""

    @property
    def encoder(self) -> str:
        """The name of the pretrained encoder that it was trained from."""

    @property
    def towers(self) -> Sequence[str]: ...

    @property
    def parameters(self) -> Mapping[str, NDArray[np.float32]]:
        """Those that its trainer declared beside the towers, as training left them."""

    def encode(self, tower: str, passages: Sequence[Passage]) -> NDArray[np.float32]:
        """One vector per passage, from the disk cache where it is there. Compare them by inner product."""


class Models(Protocol):
    """Opens what a context offers, and notes it for the record."""

    def encoder(self, name: str) -> Encoder: ...

    def cross_encoder(self, name: str) -> CrossEncoder: ...

    def checkpoint(self, method: str, source: str | None, encoder: str | None) -> Checkpoint: ...

    def scorer(self) -> Scorer: ...


@dataclass(frozen=True)
class Context:
    """What a retriever or an annotator may use beside the pool."""

    task: str
    instruction: str
    seed: int
    _models: Models
    _kept: dict[str, NDArray[Any]] | None = field(default=None, compare=False, repr=False)
    answers: str = field(default="text", kw_only=True)  # "text", "number", "json", "call", or "set" of labels
    # The task's labels, each with its description or "". The one for an input that fits none is not among them.
    labels: Mapping[str, str] = field(default_factory=dict, kw_only=True, compare=False)
    ridge: Ridge = field(default="chosen", kw_only=True)  # how a `KernelRidge` gets its settings
    _fits: dict[str, Any] | None = field(default=None, kw_only=True, compare=False, repr=False)  # for it to update

    def rng(self, key: str = "") -> Random:
        """A random source fixed by the seed, the task and `key`. Pass a query's id for a draw of its own."""
        return seeded("retriever", self.seed, self.task, key)

    def encoder(self, name: str = DEFAULT_ENCODER) -> Encoder:
        """A sentence encoder by hub id, folder or `server:MODEL`, shared by all retrievers of the run."""
        return self._models.encoder(name)

    def embedding(
        self, name: str, role: Role, prefix: str | None = None
    ) -> Callable[[Sequence[str]], NDArray[np.float32]]:
        """An encoder's `encode` for queries or for pool rows: after `prefix`, or else its saved prompt for the role."""
        encoder = self.encoder(name)
        if prefix is None and hasattr(encoder, "saved_prompt"):  # a stand-in need not have it
            prefix = encoder.saved_prompt(role)
        return encoder.encode if prefix is None else partial(encoder.encode, prompt=prefix)

    def cross_encoder(self, name: str) -> CrossEncoder:
        """A reranking model by hub id or folder."""
        return self._models.cross_encoder(name)

    def checkpoint(self, method: str, source: str | None = None, encoder: str | None = None) -> Checkpoint:
        """What `kshot train` wrote for `method`, by folder or hub id; without `source`, the one that kshot ships.

        `encoder` names a copy of the encoder that it was trained from, if that is no longer where it was.
        """
        return self._models.checkpoint(method, source, encoder)

    def scorer(self) -> Scorer:
        """The run's language model. Asking for it declares the need: the record then counts what the method spends."""
        return self._models.scorer()

    def kept(self, name: str, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """An array that `index` computes from the pool. A selector stores it, and so loads without computing it."""
        if self._kept is None:
            return compute()
        if name not in self._kept:
            self._kept[name] = compute()
        return self._kept[name]

    def lasting(self, name: str, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """As `kept`, for settings: a selector keeps them through `add` and `remove`, up to a quarter of its rows."""
        return self.kept(LASTING + name, compute)


class Annotator(Protocol):
    """Chooses the rows of a pool that are worth labelling. Its options are its constructor's keywords.

    If it took a short cut, `choose` leaves a phrase that says which in an attribute `approximation`, for the record.
    """

    def choose(self, items: Sequence[Query], budget: int, labels: Labels, context: Context) -> Sequence[int]:
        """Exactly `budget` further positions in `items`, in the order chosen, beside those in `labels.known`."""


class Labels(Protocol):
    """An annotator's only way to a label."""

    @property
    def known(self) -> Sequence[int]:
        """The positions that were labelled before the annotator began. They cost nothing, and are not chosen again."""

    def buy(self, positions: Sequence[int]) -> list[Demo]:
        """These rows with their labels. Each new one counts against the budget, and must be among those chosen."""


class Retriever(Protocol):
    """A whole plugin. Its options are its constructor's keywords.

    It may also have a method `annotator()`, whose Annotator spends a `--budget` for which none is named. Three
    attributes are optional too. `nested = True` says that its best k rows are the first of its best k + 1, so that
    `tune` selects once for all k. `classifier_encoder` names the encoder of a `KernelRidge` that it fits to the
    labels, which a selector's `predict` then shares. `thread_safe = True`, which a subclass does not inherit, says that
    several threads may call `select` at once, while another instance runs `index`.
    """

    def index(self, pool: Sequence[Demo], context: Context) -> None: ...

    def select(self, queries: Sequence[Query], k: int) -> Sequence[Sequence[int]]:
        """For each query, at most `k` positions in the pool, best first."""

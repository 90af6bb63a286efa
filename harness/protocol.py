"""What a retriever plugin is given and what it must answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from kshot.hashing import seeded

if TYPE_CHECKING:
    from random import Random

    import numpy as np
    from numpy.typing import NDArray

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True, slots=True)
class Demo:
    """A labelled pool row. `target` is the answer as a prompt shows it; `choices` is empty for generation."""

    id: str
    text: str
    target: str
    choices: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Query:
    """An evaluation row without its answer."""

    id: str
    text: str
    choices: tuple[str, ...] = ()


class Encoder(Protocol):
    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit-length vector per text, from the disk cache where it is there."""


@dataclass(frozen=True)
class Context:
    """What a retriever may use beside the pool."""

    task: str
    instruction: str
    seed: int
    _encoders: Callable[[str], Encoder]

    def rng(self, key: str = "") -> Random:
        """A random source fixed by the seed, the task and `key`. Pass a query's id for a draw of its own."""
        return seeded("retriever", self.seed, self.task, key)

    def encoder(self, name: str = DEFAULT_ENCODER) -> Encoder:
        """A sentence encoder by hub id or folder, shared by all retrievers of the run."""
        return self._encoders(name)


class Retriever(Protocol):
    """A whole plugin. Its options are its constructor's keywords."""

    def index(self, pool: Sequence[Demo], context: Context) -> None: ...

    def select(self, queries: Sequence[Query], k: int) -> Sequence[Sequence[int]]:
        """For each query, at most `k` positions in the pool, best first."""

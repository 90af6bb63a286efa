"""Embeddings, cached on disk text by text."""

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from kshot.errors import KshotError
from kshot.io.hashing import digest
from kshot.io.progress import progress
from kshot.models.store import Store
from kshot.plugin.ranking import Vectors

T = TypeVar("T", bound=Hashable)


_TEXTS_PER_COMMIT = 512
_TEXTS_PER_LOOKUP = 20_000


class VectorCache(Protocol):
    """`cached_vectors`, or another place to keep them."""

    def __call__(
        self, name: str, identity: object, texts: Sequence[T], compute: Callable[[list[T]], Vectors]
    ) -> Vectors: ...


def finite(vectors: Vectors, encoder: str, remedy: str = "Check its weights.") -> Vectors:
    """Every vector that a model computes passes through here, so that none is ranked or kept if it is broken."""
    if not np.isfinite(vectors).all():
        raise KshotError(f"The encoder {encoder} gave values that are not finite. {remedy}")
    return vectors


def cached_vectors(
    name: str, identity: object, texts: Sequence[T], compute: Callable[[list[T]], Vectors], keep: bool = True
) -> Vectors:
    """One row per text. `identity` is all else that decides a vector; `compute` gets only texts that are not cached.

    Unless `keep`, what it computes is not stored.
    """
    store = Store("embeddings", name)
    rows: dict[T, list[int]] = {}
    for row, text in enumerate(texts):
        rows.setdefault(text, []).append(row)
    vectors = np.empty((len(texts), 0), dtype=np.float32)

    def fill(text: T, vector: Vectors) -> None:
        nonlocal vectors
        if not vectors.size:
            vectors = np.empty((len(texts), len(vector)), dtype=np.float32)
        vectors[rows.pop(text)] = vector

    for batch in _batches(list(rows), _TEXTS_PER_LOOKUP):
        keys = {digest(identity, text): text for text in batch}
        for key, stored in store.get(list(keys)).items():
            fill(keys[key], np.frombuffer(stored, dtype="<f4"))
    if rows:
        with progress(f"Encoding with {name}", len(rows)) as advance:
            by_length = sorted(rows, key=lambda text: len(str(text)))  # like lengths need least padding
            for batch in _batches(by_length, _TEXTS_PER_COMMIT):
                computed = dict(zip(batch, compute(batch), strict=True))
                if keep:
                    store.put({digest(identity, text): row.astype("<f4").tobytes() for text, row in computed.items()})
                for text, vector in computed.items():
                    fill(text, vector)
                advance(len(batch))
    return vectors


def _batches(texts: list[T], size: int) -> list[list[T]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]

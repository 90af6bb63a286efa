"""The vectors of a selector's pool, which stand in for the disk cache."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from safetensors.numpy import load, save

from kshot.io.hashing import digest
from kshot.models.vectors import VectorCache, Vectors

T = TypeVar("T", bound=Hashable)

Kept = dict[str, dict[bytes, Vectors]]
"""By the hash of an identity, and then by that of a text."""


def uncached(name: str, identity: object, texts: Sequence[T], compute: Callable[[list[T]], Vectors]) -> Vectors:
    return compute(list(texts))


class PoolVectors:
    """A VectorCache that keeps what is asked for while a pool is indexed, and nothing that a query brings."""

    def __init__(self) -> None:
        self._known: Kept = {}
        self._asked: Kept | None = None
        self._source: VectorCache = uncached

    @contextmanager
    def keeping(self, known: Kept, source: VectorCache) -> Iterator[Kept]:
        """Collects the vectors that are asked for meanwhile. Those that are not `known` come from `source`."""
        self._known, self._asked, self._source = known, {}, source
        try:
            yield self._asked
            self._known = self._asked
        finally:
            self._asked, self._source = None, uncached

    @contextmanager
    def reading(self, source: VectorCache) -> Iterator[None]:
        """Meanwhile, the vectors of queries come from `source`."""
        self._source = source
        try:
            yield
        finally:
            self._source = uncached

    def __call__(
        self, name: str, identity: object, texts: Sequence[T], compute: Callable[[list[T]], Vectors]
    ) -> Vectors:
        if not len(texts):
            return np.empty((0, 0), dtype=np.float32)
        space, keys = digest(identity), [bytes.fromhex(digest(text)) for text in texts]
        stores = self._known.get(space, {}), (self._asked or {}).get(space, {})
        found = {key: store[key] for store in stores for key in keys if key in store}
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in found}:
            found |= zip(missing, self._source(name, identity, list(missing.values()), compute), strict=True)
        if self._asked is not None:
            self._asked.setdefault(space, {}).update((key, found[key]) for key in keys)
        return np.array([found[key] for key in keys], dtype=np.float32)


def to_bytes(kept: Kept) -> bytes:
    tensors = {}
    for space, vectors in kept.items():
        tensors[f"{space}.keys"] = np.frombuffer(b"".join(vectors), dtype=np.uint8).reshape(len(vectors), -1)
        tensors[f"{space}.vectors"] = np.array(list(vectors.values()))
    return save(tensors)


def from_bytes(content: bytes) -> Kept:
    tensors = load(content)
    return {
        space: dict(zip(map(bytes, tensors[f"{space}.keys"]), tensors[f"{space}.vectors"], strict=True))
        for space in {name.partition(".")[0] for name in tensors}
    }

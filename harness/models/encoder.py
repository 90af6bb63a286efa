"""Sentence embeddings, cached on disk text by text."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kshot.errors import KshotError
from kshot.hashing import digest
from kshot.models.location import loading, locate
from kshot.models.store import Store
from kshot.progress import progress

_TEXTS_PER_COMMIT = 512
_TEXTS_PER_LOOKUP = 20_000


class CachedEncoder:
    """Pools as the model's own configuration says, or by the mean if it has none. Loads only for a text not cached."""

    def __init__(self, name: str, device: str = "auto") -> None:
        self._name, self._device = name, device
        self.location = locate(name)
        self._store = Store("embeddings")

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        rows: dict[str, list[int]] = {}
        for row, text in enumerate(texts):
            rows.setdefault(text, []).append(row)
        vectors = np.empty((len(texts), 0), dtype=np.float32)

        def fill(text: str, stored: bytes) -> None:
            nonlocal vectors
            if not vectors.size:
                vectors = np.empty((len(texts), len(stored) // 4), dtype=np.float32)
            vectors[rows.pop(text)] = np.frombuffer(stored, dtype="<f4")

        for batch in _batches(list(rows), _TEXTS_PER_LOOKUP):
            keys = {self._key(text): text for text in batch}
            for key, stored in self._store.get(list(keys)).items():
                fill(keys[key], stored)
        if rows:
            with progress(f"Encoding with {self._name}", len(rows)) as advance:
                for batch in _batches(sorted(rows, key=len), _TEXTS_PER_COMMIT):  # like lengths need least padding
                    computed = dict(zip(batch, self._compute(batch), strict=True))
                    self._store.put({self._key(text): stored for text, stored in computed.items()})
                    for text, stored in computed.items():
                        fill(text, stored)
                    advance(len(batch))
        return vectors

    def _compute(self, texts: list[str]) -> list[bytes]:
        vectors = self._model.encode(texts, normalize_embeddings=True, show_progress_bar=False)
        if not np.isfinite(vectors).all():
            raise KshotError(f"The encoder {self._name} gave values that are not finite. Check its weights.")
        return [vector.astype("<f4").tobytes() for vector in vectors]

    def _key(self, text: str) -> str:
        return digest(self.location.revision, text)

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer

        from kshot.models.devices import device_for

        with loading(self._name):
            device = str(device_for(self._device))
            return SentenceTransformer(self.location.path, revision=self.location.commit, device=device).float()


def _batches(texts: list[str], size: int) -> list[list[str]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]

"""What the annotators share that work on embeddings: the encoder, the kernel, and the sample of a large pool."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from kshot.plugin import Context, Floats, Positions, Query, Vectors, top
from kshot.retrievers.embedding import Embedding, Pretrained

_SIMILARITIES_AT_ONCE = 2**22
_DECIMALS = 10  # a matrix product can round two equal rows differently


class Embedded:
    approximation: str | None = None

    def __init__(self, encoder: str) -> None:
        self._embedding: Embedding = Pretrained(encoder)

    def using(self, embedding: Embedding) -> Self:
        """With a retriever's vectors in place of its own encoder's."""
        self._embedding = embedding
        return self

    def _embed(self, items: Sequence[Query], rows: Sequence[int], context: Context) -> Vectors:
        return self._embedding.of([items[at].text for at in rows], context)

    def _sample(self, what: str, count: int, taken: Sequence[int], size: int, context: Context) -> list[int]:
        """The positions not taken, in order; if there are more than `size`, a sample of them, which is declared."""
        rows = others(count, taken)
        self.approximation = None
        if len(rows) <= size:
            return rows
        self.approximation = f"{what} over a sample of {size:,} of {len(rows):,} unlabelled rows"
        return sorted(context.rng(f"annotator's sample {len(taken)}").sample(rows, size))

    def _working_set(
        self, what: str, items: Sequence[Query], budget: int, known: Sequence[int], size: int, context: Context
    ) -> tuple[list[int], list[int]]:
        """The positions of the sample and the known rows, in order, and the known rows' places among them."""
        rows = sorted([*known, *self._sample(what, len(items), known, max(size, 2 * budget), context)])
        return rows, np.searchsorted(rows, known).tolist()


def others(count: int, taken: Sequence[int]) -> list[int]:
    return sorted(set(range(count)).difference(taken))


def features(vectors: Vectors) -> Floats:
    """Phi = (1, v) / sqrt(2), so that S = (1 + cos) / 2 = Phi Phi', and a sum over S needs no n x n matrix."""
    phi = np.ones((len(vectors), vectors.shape[1] + 1))
    phi[:, 1:] = vectors
    phi /= np.sqrt(np.einsum("ij,ij->i", phi, phi))[:, None]  # S_jj = 1, which float32 vectors miss by a little
    return phi


def similarities(rows: Floats, columns: Floats) -> Iterator[Floats]:
    """S between two sets of features, a few rows at a time."""
    step = max(1, _SIMILARITIES_AT_ONCE // max(1, len(columns)))
    return (rows[start : start + step] @ columns.T for start in range(0, len(rows), step))


def neighbours(phi: Floats, count: int) -> tuple[Positions, Floats]:
    """For each row its `count` nearest other rows, or all of them, and their cosines."""
    shape = len(phi), min(count, len(phi) - 1)
    nearest, cosines = np.empty(shape, dtype=np.int64), np.empty(shape)
    for at, S in enumerate(row for block in similarities(phi, phi) for row in block):
        S.round(_DECIMALS, out=S)
        S[at] = -np.inf
        nearest[at] = top(S, shape[1])
        cosines[at] = 2 * S[nearest[at]] - 1
    return nearest, cosines

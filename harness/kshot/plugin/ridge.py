"""Kernel ridge regression from the input of a row to the features of its answer, such as its label:

    p(q) = clip(k(q)' (K + 0.3 I)^-1 (Y - mean) + mean, 0, 1)

K is the kernel between the pool's inputs, k(q) that between them and the query, and Y says which features each row has.
In a large pool, K, k(q) and Y are those of the rows nearest to the query, so that no matrix over the pool is built.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kshot.errors import KshotError
from kshot.io.progress import progress
from kshot.plugin.kernel import Skeleton, TextKernel
from kshot.plugin.protocols import DEFAULT_ENCODER, Context
from kshot.plugin.ranking import Floats, Positions, Vectors, top

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_RIDGE = 0.3
_MOST_ROWS_FITTED = 4000


class Chances(NamedTuple):
    similarity: Floats  # of the query to each row of the pool
    p: Floats  # for each feature, the chance that the query's answer has it


class KernelRidge:
    """Learns from `texts` and, for each, the labels or other features of its answer. `encoder=None` needs no torch.

    The kernel is symmetric, so every text is embedded as a query: after `prefix`, or else the encoder's saved prompt.
    `skeleton` gives a text's tokens with its values masked, for a third part of the kernel. In a large pool, each
    query is fitted to its nearest `neighbours`.
    """

    def __init__(
        self,
        texts: Sequence[str],
        answers: Iterable[Iterable[str]],
        context: Context,
        encoder: str | None = DEFAULT_ENCODER,
        *,
        prefix: str | None = None,
        skeleton: Skeleton | None = None,
        neighbours: int = 100,
    ) -> None:
        from scipy.sparse import csr_array

        if not texts:
            raise KshotError("There are no rows to learn from. Give a pool of at least one.")
        held = [tuple(set(answer)) for answer in answers]
        self.features = sorted(set(chain.from_iterable(held)))
        column_of = {feature: column for column, feature in enumerate(self.features)}
        columns = np.fromiter(map(column_of.__getitem__, chain.from_iterable(held)), np.int32)
        starts = np.cumsum([0, *map(len, held)])
        self.Y = csr_array((np.ones(len(columns)), columns, starts), shape=(len(texts), len(self.features)))
        self.Y.sort_indices()  # a set's order differs between processes, and so would the rounding of sums
        embed = None if encoder is None else context.embedding(encoder, "query", prefix)
        self._kernel, self._neighbours = TextKernel(texts, embed, skeleton), neighbours
        self._inverse: Floats | None = None
        if self.features and len(texts) <= _MOST_ROWS_FITTED:
            name = f"kernel ridge with {encoder}{' after ' + prefix if prefix else ''}{', masked' if skeleton else ''}"
            self._inverse = context.kept(name, self._fit).astype(np.float64)

    def predict(self, texts: Sequence[str]) -> Floats:
        """A row for each text, and a column for each of `features`."""
        return np.array([each.p for each in self.estimates(texts)]).reshape(len(texts), len(self.features))

    def estimates(self, texts: Sequence[str]) -> Iterator[Chances]:
        """Each is computed alone, so that it does not depend on the other texts, even by rounding."""
        similarities = self._kernel.to(texts, self._kernel.embed(texts))
        if self._inverse is None and self.features:
            yield from self._fitted_nearby(similarities, len(texts))
            return
        for k in similarities:
            if self._inverse is None:
                p = np.zeros(0)
            elif len(self.features) < len(k):
                p = k @ self._coefficients + self._mean
            else:
                p = _weighted(self._inverse @ k, self.Y)
            yield Chances(k, p.clip(0, 1))

    def _fitted_nearby(self, similarities: Iterable[Floats], count: int) -> Iterator[Chances]:
        from scipy.linalg import solve

        with progress(f"Fitting to each query's {self._neighbours} nearest rows", count) as advance:
            for k in similarities:
                near = top(k, self._neighbours)
                p = _weighted(solve(self._regularised(near), k[near], assume_a="pos"), self.Y[near])
                advance(1)
                yield Chances(k, p.clip(0, 1))

    @cached_property
    def _mean(self) -> Floats:
        return np.asarray(self.Y.sum(axis=0) / self.Y.shape[0])

    @cached_property
    def _coefficients(self) -> Floats:
        """(K + 0.3 I)^-1 (Y - mean). With few features, that is smaller than the inverse, and spares each query it."""
        assert self._inverse is not None
        return np.asarray((self.Y.T @ self._inverse).T - np.outer(self._inverse.sum(axis=0), self._mean))

    def _fit(self) -> Vectors:
        from scipy.linalg import inv

        inverse: Floats = inv(self._regularised(np.arange(self.Y.shape[0])))
        return inverse.astype(np.float32)  # halves a selector's folder

    def _regularised(self, rows: Positions) -> Floats:
        return self._kernel.among(rows) + _RIDGE * np.eye(len(rows))


def _weighted(weights: Floats, Y: csr_array) -> Floats:
    """What the weights leave of 1 goes to the mean, that is, to all rows alike."""
    p: Floats = (weights + (1 - weights.sum()) / len(weights)) @ Y
    return p

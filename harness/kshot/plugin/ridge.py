"""Kernel ridge regression from the input of a row to the features of its answer, such as its label:

    p(q) = clip(k(q)' (K + ridge I)^-1 (Y - mean) + mean, 0, 1)

K is the kernel between the pool's inputs, k(q) that between them and the query, and Y says which features each row has.
The kernel's mix and the ridge are chosen for each pool, by leave-one-out.

No matrix is built over more than 4,000 rows. A larger pool has a fit on a sample of that many, and a fit for each query
on its nearest rows. The second counts for as much as the share of the pool that the sample lacks.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import regex

from kshot.errors import KshotError
from kshot.io.progress import progress
from kshot.lists import numbered
from kshot.plugin import inverse, leave_one_out
from kshot.plugin.kernel import Mix, Skeleton, TextKernel, frequencies_in
from kshot.plugin.leave_one_out import Settings
from kshot.plugin.ngrams import codes
from kshot.plugin.protocols import DEFAULT_ENCODER, Context
from kshot.plugin.ranking import Floats, Positions, Vectors, top

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_ROWS_FITTED = 4000
_MOST_ROWS_TO_CHOOSE_ON = 1000
_FIXED_RIDGE = 0.3
_WORD_BREAK = regex.compile(r"_+|(?<=\p{Ll})(?=\p{Lu})")


class Chances(NamedTuple):
    similarity: Floats  # of the query to each row of the pool
    p: Floats  # for each feature, the chance that the query's answer has it


class _Fit(NamedTuple):
    """What a selector's next fit starts from, when rows are added or removed."""

    texts: list[str]
    kernel: TextKernel
    sample: Positions
    G: Vectors  # (K + ridge I)^-1 on the sample; float32 halves a selector's folder


class KernelRidge:
    """Learns from `texts` and, for each, the labels or other features of its answer. `encoder=None` needs no torch.

    The kernel is symmetric, so every text is embedded as a query: after `prefix`, or else the encoder's saved prompt.
    `skeleton` gives a text's tokens with its values masked, for a third part of the kernel. The name of each of
    `labels`, and its description, is learnt from as one more row. `neighbours` are the most rows that a query of a
    large pool is fitted to. A retriever that has several regressions gives each a `name` of its own.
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
        labels: Mapping[str, str] | None = None,
        neighbours: int | None = None,
        name: str = "",
    ) -> None:
        if not texts:
            raise KshotError("There are no rows to learn from. Give a pool of at least one.")
        fixed = context.ridge == "fixed"
        named = [] if fixed else _rows_of(labels or {})
        self._texts = [*texts, *(text for text, _ in named)]
        self.features, self._Y = _indicators(chain(answers, ([label] for _, label in named)))
        self.Y = self._Y[: len(texts)] if named else self._Y
        self._context, self._neighbours = context, neighbours or (100 if fixed else 200)
        self._name = f"kernel ridge with {encoder}{' after ' + prefix if prefix else ''}{', masked' * bool(skeleton)}"
        self._name += "" if fixed else f", of {name or 'features'}"
        embed = None if encoder is None else context.embedding(encoder, "query", prefix)
        fits = {} if fixed or context._fits is None else context._fits
        if earlier := fits.get(self._name):
            self._kernel = earlier.kernel.on(self._texts)
        else:
            frequencies = context.lasting(f"{self._name}: frequencies", partial(frequencies_in, self._texts))
            self._kernel = TextKernel(self._texts, embed, skeleton, frequencies)
        if fixed:
            self._fit_as_fixed(bool(embed), bool(skeleton))
        else:
            self._fit(bool(embed), bool(skeleton), earlier)
            fits[self._name] = _Fit(self._texts, self._kernel, self._sample, self._G)

    def predict(self, texts: Sequence[str]) -> Floats:
        """A row for each text, and a column for each of `features`."""
        return np.array([estimate.p for estimate in self.estimates(texts)]).reshape(len(texts), len(self.features))

    def estimates(self, texts: Sequence[str]) -> Iterator[Chances]:
        """Each is computed alone, so that it does not depend on the other texts, even by rounding."""
        outside = 1 - len(self._sample) / len(self._texts) if self.features else 0
        similarities = self._kernel.to(texts, self.settings.mix)
        if not outside:
            yield from (Chances(k[: self.Y.shape[0]], self._by_sample(k).clip(0, 1)) for k in similarities)
            return
        with progress("Fitting to each query's nearest rows", len(texts)) as advance:
            for k in similarities:
                p = outside * self._by_nearest(k, math.ceil(outside * self._neighbours))
                advance(1)
                yield Chances(k[: self.Y.shape[0]], (p + (1 - outside) * self._by_sample(k)).clip(0, 1))

    def left_out(self, most: int) -> Iterator[tuple[int, Chances]]:
        """Positions in the pool, each with the estimate for that row of a fit without it and its near copies.

        The similarity to those is -1. In a large pool, so is that to the rows outside the sample.
        """
        sample, G = (self._sample, self._G) if len(self._sample) else self._fitted_anew()
        K, Y, rows = self._kernel.among(sample, self.settings.mix), self._Y[sample], self.Y.shape[0]
        by_feature = Y.T.tocsr()
        copies = leave_one_out.near_copies(K, Y)
        for place in np.flatnonzero(sample < rows)[-most:]:
            if (hidden := copies[place]).all():
                continue
            # The weights that the fit on the other rows gives to each of them, by the inverse of a block matrix.
            own = np.count_nonzero(hidden[:place])
            weights = (
                -np.linalg.solve(G[np.ix_(hidden, hidden)].astype(np.float64), np.eye(hidden.sum())[own]) @ G[hidden]
            )
            weights = np.where(hidden, 0, weights + (1 - weights[~hidden].sum()) / (~hidden).sum())
            similarity = np.full(len(self._texts), -1.0)
            similarity[sample] = np.where(hidden, -1, K[place])
            yield int(sample[place]), Chances(similarity[:rows], (by_feature @ weights).clip(0, 1))

    def _fit(self, dense: bool, masked: bool, earlier: _Fit | None) -> None:
        def choose() -> Floats:
            rows = self._shuffled[-_MOST_ROWS_TO_CHOOSE_ON:]
            mix, ridge = leave_one_out.chosen(self._kernel, rows, self._Y, dense, masked)
            return np.array([*mix, ridge])

        *mix, ridge = self._context.lasting(f"{self._name}: settings", choose).tolist()
        self.settings = Settings(Mix(*mix), ridge)
        fit = cache(partial(self._updated, earlier) if earlier else self._fitted_anew)
        self._sample = self._context.kept(f"{self._name}: sample", lambda: fit()[0])
        self._G = self._context.kept(self._name, lambda: fit()[1])

    def _fit_as_fixed(self, dense: bool, masked: bool) -> None:
        """All parts of the kernel count alike, and a large pool has no sample."""
        parts = 1 + dense + masked
        self.settings = Settings(Mix(1 / parts, dense / parts, masked / parts), _FIXED_RIDGE)
        self._sample, self._G = np.arange(0), np.empty((0, 0), np.float32)
        if self.features and len(self._texts) <= _MOST_ROWS_FITTED:
            self._sample = np.arange(len(self._texts))
            self._G = self._context.kept(self._name, partial(self._inverse, self._sample))

    def _fitted_anew(self) -> tuple[Positions, Vectors]:
        sample = self._shuffled[-_MOST_ROWS_FITTED:] if self.features else np.arange(0)
        return sample, self._inverse(sample) if len(sample) else np.empty((0, 0), np.float32)

    def _updated(self, earlier: _Fit) -> tuple[Positions, Vectors]:
        """New rows join the sample at its end. If it is full, its first rows make room."""
        before, now = numbered(earlier.texts), {key: row for row, key in enumerate(numbered(self._texts))}
        stayed = {now[before[row]]: place for place, row in enumerate(earlier.sample.tolist()) if before[row] in now}
        known = set(before)
        new = [row for key, row in now.items() if key not in known]
        spare = [row for key, row in now.items() if key in known and row not in stayed]
        new += spare[: max(0, _MOST_ROWS_FITTED - len(stayed) - len(new))]
        if len(new) > len(stayed) / 4:
            return self._fitted_anew()
        sample = np.array([*stayed, *new][-_MOST_ROWS_FITTED:])
        G = inverse.keeping(earlier.G, np.array([stayed[row] for row in sample[: len(sample) - len(new)].tolist()]))
        columns = np.empty((len(sample), len(new)))
        for number, k in enumerate(self._kernel.to([self._texts[row] for row in new], self.settings.mix)):
            columns[:, number] = k[sample]
        columns[len(G) :] += self.settings.ridge * np.eye(len(new))
        return sample, inverse.extended(G, columns)

    @cached_property
    def _shuffled(self) -> Positions:
        """The rows in an order that their texts decide. Any last few hold each answer in proportion, and rare ones."""
        order = np.argsort(codes(self._texts), kind="stable")
        answers = [answer.tobytes() for answer in np.split(self._Y.indices, self._Y.indptr[1:-1])]
        sizes = Counter(answers)
        ranks = [earlier / sizes[answer] for answer, earlier in numbered([answers[row] for row in order])]
        return order[np.argsort(ranks, kind="stable")[::-1]]

    def _by_sample(self, k: Floats) -> Floats:
        if not len(self._sample):
            return np.zeros(len(self.features))
        if len(self.features) < len(self._sample):
            p: Floats = k[self._sample] @ self._coefficients + self._mean
            return p
        return _weighted(self._precise @ k[self._sample], self._sampled)

    def _by_nearest(self, k: Floats, count: int) -> Floats:
        from scipy.linalg import solve

        near = top(k, count)
        return _weighted(solve(self._regularised(near), k[near], assume_a="pos"), self._Y[near])

    @cached_property
    def _sampled(self) -> csr_array:
        return self._Y[self._sample]

    @cached_property
    def _mean(self) -> Floats:
        return np.asarray(self._sampled.sum(axis=0) / len(self._sample))

    @cached_property
    def _precise(self) -> Floats:
        return self._G.astype(np.float64)

    @cached_property
    def _coefficients(self) -> Floats:
        """G (Y - mean). With few features, that is smaller than G, and spares each query a product with it."""
        return np.asarray((self._sampled.T @ self._G).T - np.outer(self._G.sum(axis=0, dtype=np.float64), self._mean))

    def _inverse(self, rows: Positions) -> Vectors:
        from scipy.linalg import inv

        G: Floats = inv(self._regularised(rows), overwrite_a=True)
        return G.astype(np.float32)

    def _regularised(self, rows: Positions) -> Floats:
        K: Floats = self._kernel.among(rows, self.settings.mix)
        K[np.diag_indices_from(K)] += self.settings.ridge
        return K


def _rows_of(labels: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each label's name, written as words, and its description, with that label as their answer."""
    return [
        (text, label)
        for label, description in labels.items()
        for text in (_WORD_BREAK.sub(" ", label), description)
        if text
    ]


def _indicators(answers: Iterable[Iterable[str]]) -> tuple[list[str], csr_array]:
    """The features in order, and the matrix that has a 1 where an answer has a feature."""
    from scipy.sparse import csr_array

    held = [tuple(set(answer)) for answer in answers]
    features = sorted(set(chain.from_iterable(held)))
    column_of = {feature: column for column, feature in enumerate(features)}
    columns = np.fromiter(map(column_of.__getitem__, chain.from_iterable(held)), np.int32)
    Y = csr_array((np.ones(len(columns)), columns, np.cumsum([0, *map(len, held)])), (len(held), len(features)))
    Y.sort_indices()  # a set's order differs between processes, and so would the rounding of sums
    return features, Y


def _weighted(weights: Floats, Y: csr_array) -> Floats:
    """What the weights leave of 1 goes to the mean, that is, to all rows alike."""
    p: Floats = (weights + (1 - weights.sum()) / len(weights)) @ Y
    return p

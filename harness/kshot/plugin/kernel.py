"""How alike two texts are. The kernel k(x, z) is a weighted mean of up to three parts:

lexical   The mean of three cosines: between TF-IDF vectors of token 1- and 2-grams, between the same without IDF, in
          which common words such as "who" and "not" count too, and between TF-IDF vectors of character 3- to 5-grams.
dense     With an encoder, exp(2 (cos - 1)) of the two embeddings.
skeleton  With a function that masks a text's values, the cosine between the 1- to 3-grams of what it leaves.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kshot.plugin import ngrams
from kshot.plugin.ranking import Floats, Positions, Vectors

if TYPE_CHECKING:
    from scipy.sparse import csr_array


Embed = Callable[[Sequence[str]], Vectors]
Skeleton = Callable[[str], Sequence[str]]

_ROWS_AT_ONCE = 5000
_COMMON_SHARE = 0.04
_LEXICAL_COLUMNS = 3 * ngrams.COLUMNS  # the skeleton's come after them


class Mix(NamedTuple):
    """The weights of the three parts, which sum to 1."""

    lexical: float = 1
    dense: float = 0
    skeleton: float = 0


def frequencies_in(texts: Sequence[str]) -> Positions:
    """What the IDF is computed from. A sample of a large pool is enough."""
    return ngrams.document_frequencies(texts[:: len(texts) // (2 * _ROWS_AT_ONCE) + 1])


class TextKernel:
    """The kernel on the texts of a pool. Its memory grows with their number, and not with its square."""

    def __init__(
        self, texts: Sequence[str], embed: Embed | None, skeleton: Skeleton | None, frequencies: Positions | None = None
    ) -> None:
        self._embed, self._skeleton = embed, skeleton
        self._idf = ngrams.inverse_frequencies(frequencies_in(texts) if frequencies is None else frequencies)
        self._blocks: list[_Block] = []
        self._slot_of: dict[str, int] = {}  # where the blocks, laid end to end, have a text
        self._store(texts)

    def on(self, texts: Sequence[str]) -> Self:
        """The same kernel for a changed pool. Only new texts are read."""
        changed = copy.copy(self)
        changed._blocks, changed._slot_of = list(self._blocks), dict(self._slot_of)
        changed._store(texts)
        return changed

    def to(self, texts: Sequence[str], mix: Mix) -> Iterator[Floats]:
        """For each text in turn, k between it and every row."""
        vectors = self._vectors_of(texts)
        for start in range(0, len(texts), _ROWS_AT_ONCE):
            X = self._sparse(texts[start : start + _ROWS_AT_ONCE])
            for number, (first, last) in enumerate(pairwise(X.indptr), start):
                columns = X.indices[first:last]
                weights = X.data[first:last] * _shares(columns, mix)
                products = np.concatenate([block.products(columns, weights) for block in self._blocks])
                yield products[self._slots] + _dense(self._vectors @ vectors[number], mix)

    def among(self, rows: Positions, mix: Mix) -> Floats:
        """The matrix of k between these rows."""
        from scipy.sparse import csr_array

        X, V = self._stored(rows), self._vectors[rows].astype(np.float64)
        # Without the millions of columns that none of these rows has, which would take most of the time.
        _, columns, rows_with = np.unique(X.indices, return_inverse=True, return_counts=True)
        X = csr_array((X.data * np.sqrt(_shares(X.indices, mix)), columns, X.indptr), (len(rows), len(rows_with)))
        # The few n-grams that are in many rows make most of the work, and multiply far faster as dense columns.
        is_common = rows_with > max(1, _COMMON_SHARE * len(rows))
        K: Floats = _gram(X[:, np.flatnonzero(is_common)].toarray())  # in steps, which halves the memory
        K += _gram(X[:, np.flatnonzero(~is_common)]).toarray()
        K += _dense(_gram(V), mix)
        return K

    def _store(self, texts: Sequence[str]) -> None:
        from scipy.sparse import vstack

        self._vectors = self._vectors_of(texts)
        new = [text for text in dict.fromkeys(texts) if text not in self._slot_of]
        self._slot_of |= {text: slot for slot, text in enumerate(new, len(self._slot_of))}
        self._slots = np.array([self._slot_of[text] for text in texts])
        for start in range(0, len(new), _ROWS_AT_ONCE):
            X = self._sparse(new[start : start + _ROWS_AT_ONCE])
            while self._blocks and self._blocks[-1].size <= X.shape[0] < _ROWS_AT_ONCE // 2:  # so that they stay few
                X = vstack([self._blocks.pop().rows, X], format="csr")
            self._blocks.append(_Block(X))

    def _stored(self, rows: Positions) -> csr_array:
        from scipy.sparse import vstack

        slots, starts = self._slots[rows], np.cumsum([0, *(block.size for block in self._blocks)])
        order = np.argsort(slots, kind="stable")
        parts = np.split(slots[order], np.searchsorted(slots[order], starts[1:-1]))
        found = [block.rows[part - start] for block, part, start in zip(self._blocks, parts, starts, strict=False)]
        return vstack(found, format="csr")[np.argsort(order)]

    def _vectors_of(self, texts: Sequence[str]) -> Vectors:
        if self._embed is None or not len(texts):
            return np.empty((len(texts), 0), dtype=np.float32)
        return self._embed(texts)

    def _sparse(self, texts: Sequence[str]) -> csr_array:
        """A row for each text, whose inner products are the sum of the lexical part and the skeleton's."""
        from scipy.sparse import hstack

        (words, characters), (word_idf, character_idf) = ngrams.lexical_counts(texts), self._idf
        lexical = ngrams.unit(words, word_idf), ngrams.unit(words), ngrams.unit(characters, character_idf)
        parts = [part * np.float32(len(lexical) ** -0.5) for part in lexical]
        if self._skeleton is not None:  # the empty tokens mark where a text starts and ends
            skeletons = [ngrams.codes(["", *self._skeleton(text), ""]) for text in texts]
            parts.append(ngrams.unit(ngrams.counts(skeletons, 1, 3)))
        return hstack(parts, format="csr")


class _Block:
    """Some rows' sparse vectors. They are listed by n-gram too, so that a query reads only those that it has."""

    def __init__(self, rows: csr_array) -> None:
        self.rows, self.size = rows, rows.shape[0]
        by_ngram = rows.tocsc()
        self._ngrams = np.flatnonzero(np.diff(by_ngram.indptr)).astype(rows.indices.dtype)
        self._postings = by_ngram[:, self._ngrams].T

    def products(self, columns: Positions, weights: Floats) -> Floats:
        """The inner product of each row with the vector that has these weights in these columns."""
        places = np.searchsorted(self._ngrams, columns)
        known = places < np.searchsorted(self._ngrams, columns, side="right")
        return np.asarray(weights[known] @ self._postings[places[known]])


def _gram(X: Any) -> Any:
    return X @ X.T


def _shares(columns: Positions, mix: Mix) -> Floats:
    return np.where(columns < _LEXICAL_COLUMNS, float(mix.lexical), float(mix.skeleton))


def _dense(cosine: NDArray[Any], mix: Mix) -> Floats | float:
    return mix.dense and mix.dense * np.exp(2 * (cosine.astype(np.float64) - 1))

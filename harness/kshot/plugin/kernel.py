"""How alike two texts are. The kernel k(x, z) is the mean of up to three parts:

lexical   The mean of three cosines: between TF-IDF vectors of token 1- and 2-grams, between the same without IDF, in
          which common words such as "who" and "not" count too, and between TF-IDF vectors of character 3- to 5-grams.
dense     With an encoder, exp(2 (cos - 1)) of the two embeddings.
skeleton  With a function that masks a text's values, the cosine between the 1- to 3-grams of what it leaves.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np
import regex
from numpy.typing import NDArray

from kshot.io.words import spaced
from kshot.plugin.ranking import Floats, Positions, Vectors

if TYPE_CHECKING:
    from scipy.sparse import csr_array


Embed = Callable[[Sequence[str]], Vectors]
Skeleton = Callable[[str], Sequence[str]]

_TOKEN = regex.compile(r"\w+|\S")
_BITS = 20  # an n-gram is known by a hash of this length, so that no vocabulary grows with the pool
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_CHARACTERS = 600  # of a text that give character n-grams, which would fill the memory. Tokens come from all of it.
_ROWS_AT_ONCE = 5000
_COMMON_SHARE = 0.04


def tokens(text: str) -> list[str]:
    """Lower-cased words, and each mark by itself."""
    return _TOKEN.findall(spaced(text.lower()))


class TextKernel:
    """The kernel on the texts of a pool. Its memory grows with their number, and not with its square."""

    def __init__(self, texts: Sequence[str], embed: Embed | None, skeleton: Skeleton | None) -> None:
        self._texts, self._embed, self._skeleton = texts, embed, skeleton
        self._vectors = self.embed(texts)
        sample = texts[:: len(texts) // (2 * _ROWS_AT_ONCE) + 1]
        self._word_idf, self._character_idf = map(_idf, _counts(sample))
        # By n-gram, so that a query reads only the lists of those that it has.
        starts = range(0, len(texts), _ROWS_AT_ONCE)
        self._postings = [self._sparse(texts[start : start + _ROWS_AT_ONCE]).T.tocsr() for start in starts]

    def embed(self, texts: Sequence[str]) -> Vectors:
        if self._embed is None or not len(texts):
            return np.empty((len(texts), 0), dtype=np.float32)
        return self._embed(texts)

    def to(self, texts: Sequence[str], vectors: Vectors) -> Iterator[Floats]:
        """For each text in turn, k between it and every row. `vectors` are the texts' own, from `embed`."""
        for start in range(0, len(texts), _ROWS_AT_ONCE):
            X = self._sparse(texts[start : start + _ROWS_AT_ONCE])
            for at, (first, last) in enumerate(pairwise(X.indptr), start):
                weights, ngrams = X.data[first:last].astype(np.float64), X.indices[first:last]
                products = [weights @ block[ngrams] for block in self._postings]
                yield self._mean(np.concatenate(products), self._vectors @ vectors[at])

    def among(self, rows: Positions) -> Floats:
        """The matrix of k between these rows."""
        from scipy.sparse import csr_array

        X, V = self._sparse([self._texts[at] for at in rows]), self._vectors[rows].astype(np.float64)
        # Without the millions of columns that none of these rows has, which would take most of the time.
        _, columns, rows_with = np.unique(X.indices, return_inverse=True, return_counts=True)
        X = csr_array((X.data, columns, X.indptr), shape=(len(rows), len(rows_with)))
        # The few n-grams that are in many rows make most of the work, and multiply far faster as dense columns.
        is_common = rows_with > max(1, _COMMON_SHARE * len(rows))
        common = X[:, np.flatnonzero(is_common)].astype(np.float64).toarray()
        rare = X[:, np.flatnonzero(~is_common)].astype(np.float64)
        return self._mean(common @ common.T + (rare @ rare.T).toarray(), V @ V.T)

    def _mean(self, sparse: Floats, cosine: NDArray[Any]) -> Floats:
        total = sparse if self._embed is None else sparse + np.exp(2 * (cosine.astype(np.float64) - 1))
        return total / (1 + (self._embed is not None) + (self._skeleton is not None))

    def _sparse(self, texts: Sequence[str]) -> csr_array:
        """A row for each text, whose inner products are the sum of the lexical part and the skeleton's."""
        from scipy.sparse import hstack

        words, characters = _counts(texts)
        lexical = _unit(words, self._word_idf), _unit(words), _unit(characters, self._character_idf)
        parts = [part * np.float32(len(lexical) ** -0.5) for part in lexical]
        if self._skeleton is not None:  # the empty tokens mark where a text starts and ends
            parts.append(_unit(_ngrams([_codes(["", *self._skeleton(text), ""]) for text in texts], 1, 3)))
        return hstack(parts, format="csr")


def _codes(words: Sequence[str]) -> list[int]:
    return [crc32(word.encode(errors="surrogatepass")) for word in words]


def _counts(texts: Sequence[str]) -> tuple[csr_array, csr_array]:
    words = [_codes(tokens(text)) for text in texts]
    beginnings = (f" {' '.join(text.lower().split())[:_CHARACTERS]} " for text in texts)
    characters = [np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4") for text in beginnings]
    return _ngrams(words, 1, 2), _ngrams(characters, 3, 5)


def _ngrams(sequences: Sequence[Any], shortest: int, longest: int) -> csr_array:
    """How often each sequence of numbers holds each n-gram."""
    from scipy.sparse import coo_array

    codes = np.concatenate([np.asarray(each, dtype=np.uint64) for each in sequences])
    row_of = np.repeat(np.arange(len(sequences), dtype=np.int32), [len(each) for each in sequences])
    hashes, rows, columns = np.zeros_like(codes), [], []
    for n in range(1, longest + 1):
        last = codes[n - 1 :]
        hashes = (hashes[: len(last)] + last + np.uint64(1)) * _MIXER
        hashes ^= hashes >> np.uint64(29)
        if n >= shortest:
            within_a_row = row_of[: len(last)] == row_of[n - 1 :]
            rows.append(row_of[n - 1 :][within_a_row])
            columns.append((hashes[within_a_row] * _MIXER >> np.uint64(64 - _BITS)).astype(np.int32))
    places = np.concatenate(rows), np.concatenate(columns)
    return coo_array((np.ones(len(places[0]), np.float32), places), shape=(len(sequences), 2**_BITS)).tocsr()


def _idf(counts: csr_array) -> Vectors:
    rows, columns = counts.shape
    idf: Vectors = (1 + np.log((1 + rows) / (1 + np.bincount(counts.indices, minlength=columns)))).astype(np.float32)
    return idf


def _unit(counts: csr_array, idf: Vectors | None = None) -> csr_array:
    """Rows of unit length, in which a count c has the weight 1 + log c."""
    X = counts.copy()
    X.data = (1 + np.log(X.data)) * (1 if idf is None else idf[X.indices])
    X.data /= np.repeat(np.sqrt(X.power(2).sum(axis=1)), np.diff(X.indptr))
    return X

"""Texts as sparse vectors of n-grams. An n-gram is known by its hash, so that no vocabulary grows with the pool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np
import regex

from kshot.io.words import spaced
from kshot.plugin.ranking import Positions, Vectors

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_TOKEN = regex.compile(r"\w+|\S")
_BITS = 20
COLUMNS = 2**_BITS
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_CHARACTERS = 600  # of a text that give character n-grams, which would fill the memory. Tokens come from all of it.


def tokens(text: str) -> list[str]:
    """Lower-cased words, and each mark by itself."""
    return _TOKEN.findall(spaced(text.lower()))


def codes(words: Sequence[str]) -> list[int]:
    return [crc32(word.encode(errors="surrogatepass")) for word in words]


def lexical_counts(texts: Sequence[str]) -> tuple[csr_array, csr_array]:
    """The counts of token 1- and 2-grams, and those of character 3- to 5-grams."""
    words = [codes(tokens(text)) for text in texts]
    beginnings = (f" {' '.join(text.lower().split())[:_CHARACTERS]} " for text in texts)
    characters = [np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4") for text in beginnings]
    return counts(words, 1, 2), counts(characters, 3, 5)


def counts(sequences: Sequence[Any], shortest: int, longest: int) -> csr_array:
    """How often each sequence of numbers holds each n-gram."""
    from scipy.sparse import coo_array

    numbers = np.concatenate([np.asarray(sequence, dtype=np.uint64) for sequence in sequences])
    row_of = np.repeat(np.arange(len(sequences), dtype=np.int32), list(map(len, sequences)))
    hashes, rows, columns = np.zeros_like(numbers), [], []
    for n in range(1, longest + 1):
        last = numbers[n - 1 :]
        hashes = (hashes[: len(last)] + last + np.uint64(1)) * _MIXER
        hashes ^= hashes >> np.uint64(29)
        if n >= shortest:
            within_a_row = row_of[: len(last)] == row_of[n - 1 :]
            rows.append(row_of[n - 1 :][within_a_row])
            columns.append((hashes[within_a_row] * _MIXER >> np.uint64(64 - _BITS)).astype(np.int32))
    places = np.concatenate(rows), np.concatenate(columns)
    return coo_array((np.ones(len(places[0]), np.float32), places), shape=(len(sequences), COLUMNS)).tocsr()


def document_frequencies(texts: Sequence[str]) -> Positions:
    """Pairs of a lexical n-gram and the number of texts that have it. The last pair counts the texts themselves."""
    words, characters = lexical_counts(texts)
    ngrams, rows_with = np.unique(np.concatenate([words.indices, characters.indices + COLUMNS]), return_counts=True)
    return np.column_stack([np.append(ngrams, -1), np.append(rows_with, len(texts))]).astype(np.int32)


def inverse_frequencies(frequencies: Positions) -> Vectors:
    """A row for the token n-grams, and one for the character n-grams."""
    (ngrams, rows_with), rows = frequencies[:-1].T, frequencies[-1, 1]
    idf = np.full(2 * COLUMNS, 1 + np.log(1 + rows), dtype=np.float32)
    idf[ngrams] = 1 + np.log((1 + rows) / (1 + rows_with))
    return idf.reshape(2, COLUMNS)


def unit(counted: csr_array, idf: Vectors | None = None) -> csr_array:
    """Rows of unit length, in which a count c has the weight 1 + log c."""
    X = counted.copy()
    X.data = (1 + np.log(X.data)) * (1 if idf is None else idf[X.indices])
    X.data /= np.repeat(np.sqrt(X.power(2).sum(axis=1)), np.diff(X.indptr))
    return X

"""BM25 (Robertson and Zaragoza, 2009), between the query and the pool's inputs:

    score(q, d) = sum over the terms t of q of  idf(t) * tf * (k1 + 1) / (tf + k1 * (1 - b + b * len(d) / mean_len))

The default is Lucene's idf(t) = log(1 + (N - df + 0.5) / (df + 0.5)), which is never negative, and k1 = 1.2.
The `okapi` variant is rank-bm25's: no 1 inside the log, a floor for negative values, and k1 = 1.5.
"""

import math
import re
from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np
import regex
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi
from scipy.sparse import csc_array

from kshot.plugin import Context, Demo, Query, between, spaced, top, unknown

_WORD = regex.compile(r"\w+")  # unlike re's, it keeps the vowel signs of Indic scripts in their words
_ASCII_WORD = re.compile(r"\w+")  # the same on ASCII text, and quicker
_HANGUL = re.compile("[\uac00-\ud7a3]+")
_COMMON_SHARE = 0.2


def words(text: str) -> list[str]:
    return whole_words(text if text.isascii() else _HANGUL.sub(_syllables, text))


def whole_words(text: str) -> list[str]:
    return _ASCII_WORD.findall(text.lower()) if text.isascii() else _WORD.findall(spaced(text.lower()))


def _syllables(word: re.Match[str]) -> str:
    """Korean joins particles to a word's end. Its first syllable, and its pairs of syllables, are there with any."""
    return f" {word[0][0]} {' '.join(map(''.join, pairwise(word[0])))} "


class _Lucene(BM25Okapi):  # type: ignore[misc]
    def _calc_idf(self, nd: dict[str, int]) -> None:
        self.idf = {term: math.log1p((self.corpus_size - df + 0.5) / (df + 0.5)) for term, df in nd.items()}


_KOREAN = {"syllables": words, "words": whole_words}
_VARIANTS = {"lucene": (_Lucene, 1.2), "okapi": (BM25Okapi, 1.5)}


class BM25:
    """Word overlap, weighted by BM25."""

    nested = thread_safe = True

    def __init__(
        self, variant: str = "lucene", k1: float | None = None, b: float = 0.75, korean: str = "syllables"
    ) -> None:
        if korean not in _KOREAN:
            raise unknown("value of korean", korean, _KOREAN)
        self._words = _KOREAN[korean]
        if variant not in _VARIANTS:
            raise unknown("BM25 variant", variant, _VARIANTS)
        self._statistics, usual_k1 = _VARIANTS[variant]
        self._k1, self._b = between("k1", usual_k1 if k1 is None else k1, 0), between("b", b, 0, 1)

    def index(self, pool: Sequence[Demo], context: Context | None = None) -> None:
        """Take the statistics from rank-bm25, and store each term's part of each row's score in a sparse matrix."""
        self._size = len(pool)
        self._columns: dict[str, int] = {}
        if not any(self._words(demo.text) for demo in pool):
            return
        stats = self._statistics(self._words(demo.text) for demo in pool)
        self._columns = {term: column for column, term in enumerate(stats.idf)}
        rows = np.repeat(np.arange(len(pool)), [len(counts) for counts in stats.doc_freqs])
        columns = np.fromiter(map(self._columns.get, chain.from_iterable(stats.doc_freqs)), np.int64)
        tf = np.fromiter(chain.from_iterable(counts.values() for counts in stats.doc_freqs), np.float64)
        idf = np.fromiter(stats.idf.values(), np.float64)
        length = 1 - self._b + self._b * np.array(stats.doc_len) / stats.avgdl
        parts = idf[columns] * (tf * (self._k1 + 1) / (tf + self._k1 * length[rows]))
        matrix = csc_array((parts, (rows, columns)), shape=(len(pool), len(idf)))
        self._starts, self._rows, self._parts = matrix.indptr.tolist(), matrix.indices.astype(np.intp), matrix.data
        # The few terms that are in many rows take most of a query's time, and add up faster as dense columns.
        common = np.flatnonzero(np.diff(matrix.indptr) > len(pool) * _COMMON_SHARE).tolist()
        self._dense = {column: matrix[:, [column]].toarray().ravel() for column in common}

    def scores(self, text: str) -> NDArray[np.float64]:
        """The text's score against every row of the pool."""
        scores = np.zeros(self._size)
        for word in self._words(text):
            if (column := self._columns.get(word)) is None:
                continue
            if column in self._dense:
                scores += self._dense[column]
            else:
                span = slice(self._starts[column], self._starts[column + 1])
                np.add.at(scores, self._rows[span], self._parts[span])
        return scores

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        return [top(self.scores(query.text), k).tolist() for query in queries]

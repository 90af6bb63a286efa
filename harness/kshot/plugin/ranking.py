"""Exact top-k, in which ties go to the lowest position."""

import sys
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kshot.errors import unknown

Vectors = NDArray[np.float32]
Floats = NDArray[np.float64]
Positions = NDArray[np.int64]

_SCORES_AT_ONCE = 2**24
_SPARE_CANDIDATES = 16
_FLOAT32_ERROR = 1e-5  # of an inner product of unit vectors, with room to spare


def top(scores: NDArray[Any], k: int) -> Positions:
    """The positions of the `k` highest scores, best first."""
    if not 0 < k < len(scores):
        return np.argsort(-scores, kind="stable")[:k]
    # The k-th best of a sample is a cheap lower bound on the k-th best of all.
    sample = scores[:: max(1, int((len(scores) / k) ** 0.5))]
    bound = np.partition(sample, -k)[-k]
    above = np.flatnonzero(scores > bound)
    if len(above) > k:  # sort only those that can be among the best
        above = above[scores[above] >= np.partition(scores[above], -k)[-k]]
    best = above[np.argsort(-scores[above], kind="stable")[:k]]
    return best if len(best) == k else np.concatenate([best, np.flatnonzero(scores == bound)[: k - len(best)]])


class NearestNeighbours:
    """Inner-product search, with the same results from either back end.

    The back end only proposes candidates, in float32, whose rounding depends on the batch. They are ranked in float64.
    """

    def __init__(self, vectors: Vectors, backend: str = "auto") -> None:
        self._vectors = np.ascontiguousarray(vectors, dtype=np.float32)
        self._backend = choose_backend(backend)
        self._error = _FLOAT32_ERROR * float(np.sqrt(np.einsum("nd,nd->n", vectors, vectors).max(initial=0)))

    def search(self, queries: Vectors, k: int) -> list[list[int]]:
        k = min(k, len(self._vectors))
        results: list[list[int]] = [[] for _ in queries]
        pending, width = list(range(len(queries)) if k else ()), k + _SPARE_CANDIDATES
        while pending:
            width = min(width, len(self._vectors))  # faiss would fill the rest with -1
            undecided = []
            for row, positions in zip(pending, self._candidates(queries[pending], width), strict=True):
                positions = np.sort(positions)
                scores = (self._vectors[positions].astype(np.float64) * queries[row]).sum(axis=1)
                best = top(scores, k)
                results[row] = positions[best].tolist()
                error = self._error * np.linalg.norm(queries[row])
                if width < len(self._vectors) and scores.min() >= scores[best[-1]] - error:
                    undecided.append(row)  # the tie may go on beyond the candidates
            pending, width = undecided, width * 4
        return results

    def _candidates(self, queries: Vectors, width: int) -> Positions:
        if self._backend == "faiss":
            import faiss

            found: Positions = faiss.knn(queries, self._vectors, width, faiss.METRIC_INNER_PRODUCT)[1]
            return found
        step = max(1, _SCORES_AT_ONCE // len(self._vectors))
        blocks = (queries[start : start + step] @ self._vectors.T for start in range(0, len(queries), step))
        return np.array([top(scores, width) for block in blocks for scores in block])


def choose_backend(name: str) -> str:
    if name not in (names := ("auto", "faiss", "numpy")):
        raise unknown("search back end", name, names)
    if name == "auto":  # on macOS, faiss and torch each bring an OpenMP runtime, and the two are reported to crash
        return "numpy" if sys.platform == "darwin" or find_spec("faiss") is None else "faiss"
    return name

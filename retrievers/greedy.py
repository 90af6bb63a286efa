"""Greedy maximisation of a set function, and the two functions that several methods build on.

A function holds a set A, at first empty, and keeps every item's gain f(A + j) - f(A) up to date as A grows. No gain
is ever stale, so a function need not be submodular, as it must be for lazy greedy.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from kshot.plugin import Floats

RIDGE = 1e-4
_TIE = 1e-9  # a matrix product can round two equal rows differently
_LEAST_RESIDUAL = 1e-12
_ROWS_AT_ONCE = 64


class SetFunction(Protocol):
    def gains(self) -> Floats:
        """For every item. Those of items in A mean nothing."""

    def add(self, j: int) -> None: ...


def greedy(function: SetFunction, count: int, taken: Sequence[int] = ()) -> list[int]:
    """Add the item with the largest gain `count` times, even at a loss. `taken` are in A already."""
    closed = list(taken)
    for _ in range(count):
        gains = function.gains().copy()
        if len(closed) == len(gains):
            break
        gains[closed] = -np.inf
        function.add(j := int(best(gains)[0]))
        closed.append(j)
    return closed[len(taken) :]


def best(gains: Floats) -> NDArray[np.intp]:
    """The positions that tie for the largest gain, lowest first."""
    return np.flatnonzero(gains >= gains.max() - _TIE)


def kernel(rows: NDArray[Any], columns: NDArray[Any] | None = None, plain: bool = False) -> Floats:
    """S = (1 + cos) / 2 between unit vectors, or the `plain` cosine. Without `columns`, between the rows."""
    left = np.asarray(rows, dtype=np.float64)
    S: Floats = left @ (left if columns is None else np.asarray(columns, dtype=np.float64)).T
    if not plain:
        S += 1
        S /= 2
    if columns is None:
        np.fill_diagonal(S, 1)
    return S


class FacilityLocation:
    """f(A) = sum over the rows i of max(c_i, max over the columns a in A of S_ia), with c = 0 unless it is given."""

    def __init__(self, S: Floats, c: Floats | None = None) -> None:
        self._S, self._c = S, np.zeros(len(S)) if c is None else c
        self._gains = self._between(self._c, np.full(len(S), np.inf))

    def gains(self) -> Floats:
        return self._gains

    def add(self, j: int) -> None:
        c = np.maximum(self._c, self._S[:, j])
        self._gains, self._c = self._gains - self._between(self._c, c), c

    def _between(self, low: Floats, high: Floats) -> Floats:
        """For each column, how much of it lies between two coverages. A late pick changes few rows, so costs little."""
        changed, total = np.flatnonzero(high > low), np.zeros(self._S.shape[1])
        for start in range(0, len(changed), _ROWS_AT_ONCE):
            rows = changed[start : start + _ROWS_AT_ONCE]
            total += (self._S[rows].clip(low[rows, None], high[rows, None]) - low[rows, None]).sum(axis=0)
        return total


class LogDeterminant:
    """f(A) = logdet(T_A). The gain of j is log d_j, the next pivot of a Cholesky factor that each pick extends."""

    def __init__(self, T: Floats) -> None:
        self._T, self._U = T, np.empty((0, len(T)))
        self._d: Floats = np.maximum(T.diagonal(), _LEAST_RESIDUAL)

    def gains(self) -> Floats:
        return np.log(self._d)

    def add(self, j: int) -> None:
        u = (self._T[j] - self._U[:, j] @ self._U) / np.sqrt(self._d[j])
        self._U, self._d = np.vstack([self._U, u]), np.maximum(self._d - u**2, _LEAST_RESIDUAL)

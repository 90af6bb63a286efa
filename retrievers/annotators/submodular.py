"""InSQuaD's annotation stage (Nanda, Majee and Iyer, 2025): greedy on a submodular function, with S = (1 + cos) / 2.

    MFL  f(A) = sum_{i in V} max_{a in A} S_ia
    GC   f(A) = sum_{i in V} sum_{a in A} S_ia - rho * sum_{a, b in A} S_ab
    LD   f(A) = logdet(S_A + Id)

As S = Phi Phi' has low rank, GC and LD are exact for a pool of any size. Only MFL needs S itself.
"""

from collections.abc import Sequence

import numpy as np

from kshot.plugin import DEFAULT_ENCODER, Context, Floats, KshotError, Labels, Query, between, whole
from kshot.retrievers.annotators.base import Embedded, features, similarities
from kshot.retrievers.greedy import FacilityLocation, greedy


class GraphCut:
    """gain = sum_i S_ij - rho * (2 * sum_a S_aj + S_jj)"""

    def __init__(self, phi: Floats, rho: float, A: Sequence[int] = ()) -> None:
        self._phi, self._rho = phi, rho
        self._pull: Floats = phi.sum(axis=0) - 2 * rho * phi[list(A)].sum(axis=0)

    def gains(self) -> Floats:
        return self._phi @ self._pull - self._rho

    def add(self, j: int) -> None:
        self._pull -= 2 * self._rho * self._phi[j]


class LowRankLogDeterminant:
    """gain = log d_j, where d_j = 1 + phi_j' P phi_j is the next Cholesky pivot, with P = (Id + Phi_A' Phi_A)^-1.

    The factor's next row is u = Phi w. Keeping P in place of the earlier rows makes the memory independent of |A|.
    """

    def __init__(self, phi: Floats, A: Sequence[int] = ()) -> None:
        self._phi, held = phi, phi[list(A)]
        self._P = np.linalg.inv(np.eye(phi.shape[1]) + held.T @ held)
        self._d: Floats = 1 + np.einsum("ij,ij->i", phi @ self._P if len(A) else phi, phi)

    def gains(self) -> Floats:
        return np.log(self._d)

    def add(self, j: int) -> None:
        w = self._P @ self._phi[j] / np.sqrt(self._d[j])
        self._P -= np.outer(w, w)
        self._d -= (self._phi @ w) ** 2


class MFL(Embedded):
    """Facility location: rows such that every row of the pool is near one of them."""

    def __init__(self, encoder: str = DEFAULT_ENCODER, sample: int = 10_000) -> None:
        super().__init__(encoder)
        self._size = whole("sample", sample, 2)

    def choose(self, items: Sequence[Query], budget: int, labels: Labels, context: Context) -> list[int]:
        A, rows = list(labels.known), self._sample("facility location", len(items), labels.known, self._size, context)
        if not self.approximation or budget <= self._size // 2:
            return self._cover(items, rows, A, budget, context)
        # A larger sample would need memory by its square, and choosing most of a sample is no better than chance.
        while left := min(len(labels.known) + budget, len(items)) - len(A):
            rows = self._sample("facility location", len(items), A, self._size, context)
            A += self._cover(items, rows, A, min(left, self._size // 2), context)
        self.approximation = f"facility location over successive samples of {self._size:,} unlabelled rows"
        return A[len(labels.known) :]

    def _cover(self, items: Sequence[Query], rows: list[int], A: list[int], count: int, context: Context) -> list[int]:
        """The rows of A are covered in full, so they need no place in S."""
        if not count:
            return []
        phi, held = np.split(features(self._embed(items, rows + A, context)), [len(rows)])
        c = np.concatenate([S.max(axis=1, initial=0) for S in similarities(phi, held)])
        return [rows[j] for j in greedy(FacilityLocation(phi @ phi.T, c), count)]


class GCAnnotator(Embedded):
    """Graph cut: central rows, with a penalty for being like each other."""

    def __init__(self, encoder: str = DEFAULT_ENCODER, rho: float = 0.5, balanced: bool = False) -> None:
        super().__init__(encoder)
        self._rho, self._balanced = between("rho", rho, 0), balanced
        if balanced and rho != 0.5:
            raise KshotError("The option balanced sets rho from the pool's size and the budget. Give only one of them.")

    def choose(self, items: Sequence[Query], budget: int, labels: Labels, context: Context) -> list[int]:
        if not budget:
            return []
        rho = len(items) / (2 * (len(labels.known) + budget)) if self._balanced else self._rho
        phi = features(self._embed(items, range(len(items)), context))
        return greedy(GraphCut(phi, rho, labels.known), budget, labels.known)


class LDAnnotator(Embedded):
    """Log-determinant: rows that span the largest volume."""

    def __init__(self, encoder: str = DEFAULT_ENCODER) -> None:
        super().__init__(encoder)

    def choose(self, items: Sequence[Query], budget: int, labels: Labels, context: Context) -> list[int]:
        phi = features(self._embed(items, range(len(items)), context))
        return greedy(LowRankLogDeterminant(phi, labels.known), budget, labels.known)

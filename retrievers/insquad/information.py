"""Submodular mutual information I(A; Q) between a set A of the items V and the queries Q, with S = (1 + cos) / 2.

The first three are InSQuaD's. With one query its FL and GC hold no similarity between two items, so both are top-k.
The last two are kshot's additions, which do see redundancy.
"""

import numpy as np

from kshot.plugin import Floats, Vectors
from kshot.retrievers.greedy import RIDGE, FacilityLocation, LogDeterminant, kernel


class GraphCutMI:
    """I = sum_{a in A} sum_{q in Q} S_aq"""

    def __init__(self, V: Vectors, Q: Vectors) -> None:
        self._gains: Floats = kernel(V, Q).sum(axis=1)

    def gains(self) -> Floats:
        return self._gains

    def add(self, j: int) -> None:
        """No gain depends on A."""


class FacilityLocationMI:
    """I = sum_{a in A} max_q S_aq + eta * sum_{q in Q} max_{a in A} S_aq"""

    def __init__(self, V: Vectors, Q: Vectors, eta: float = 1.0) -> None:
        S = kernel(Q, V)
        self._relevance: Floats = S.max(axis=0)
        self._coverage, self._eta = FacilityLocation(S), eta

    def gains(self) -> Floats:
        return self._relevance + self._eta * self._coverage.gains()

    def add(self, j: int) -> None:
        self._coverage.add(j)


class LogDeterminantMI:
    """I = logdet(L_A) - logdet(M_A), with L = S + e Id and M = L - eta^2 S_VQ (S_Q + e Id)^-1 S_QV

    It is not submodular: a gain can grow with A.
    """

    def __init__(self, V: Vectors, Q: Vectors, eta: float = 1.0, e: float = RIDGE, plain: bool = False) -> None:
        L, S_QV = kernel(V, plain=plain) + e * np.eye(len(V)), kernel(Q, V, plain)
        M = L - eta**2 * S_QV.T @ np.linalg.solve(kernel(Q, plain=plain) + e * np.eye(len(Q)), S_QV)
        self._L, self._M = LogDeterminant(L), LogDeterminant(M)

    def gains(self) -> Floats:
        return self._L.gains() - self._M.gains()

    def add(self, j: int) -> None:
        self._L.add(j)
        self._M.add(j)


class PoolFacilityLocationMI(FacilityLocation):
    """I = sum_{i in V} min(max_{a in A} S_ia, eta * max_q S_iq)"""

    def __init__(self, V: Vectors, Q: Vectors, eta: float = 1.0) -> None:
        super().__init__(np.minimum(kernel(V), eta * kernel(V, Q).max(axis=1, keepdims=True)))


class PenalisedGraphCutMI(GraphCutMI):
    """I = sum_{a in A} sum_{q in Q} S_aq - rho * sum_{a < b in A} S_ab"""

    def __init__(self, V: Vectors, Q: Vectors, rho: float) -> None:
        super().__init__(V, Q)
        self._V, self._rho = V, rho

    def add(self, j: int) -> None:
        self._gains = self._gains - self._rho * kernel(self._V, self._V[[j]])[:, 0]

"""The conditional determinantal point process of CEIL (Ye et al., 2023), without its training.

Among the nearest rows, with S = (1 + cos) / 2 and s_i = S_iq, greedily maximise logdet(T_A), where

    T_ij = r_i * S_ij * r_j        r_i = exp((s_i - max s) / (2 * tau))

That is sum_{a in A} (s_a - max s) / tau + logdet(S_A), a form in which a small tau cannot underflow.
"""

import numpy as np

from kshot.plugin import DEFAULT_ENCODER, Floats, Vectors, between, whole
from kshot.retrievers.embedding import Prompted
from kshot.retrievers.greedy import RIDGE, LogDeterminant, greedy, kernel
from kshot.retrievers.reranking import Reranker


class _Conditional(LogDeterminant):
    def __init__(self, V: Vectors, Q: Vectors, tau: float) -> None:
        super().__init__(kernel(V) + RIDGE * np.eye(len(V)))  # the ridge keeps a duplicate's gain finite
        s = kernel(V, Q)[:, 0]
        self._quality: Floats = (s - s.max()) / tau

    def gains(self) -> Floats:
        return self._quality + super().gains()


def most_probable(V: Vectors, Q: Vectors, k: int, tau: float) -> list[int]:
    """Up to `k` rows of V, which is nearest first, in that order."""
    return sorted(greedy(_Conditional(V, Q, tau), k)) if len(V) else []


class DPP(Reranker):
    """The most probable set under a determinantal point process, which weighs nearness against variety."""

    def __init__(
        self,
        encoder: str = DEFAULT_ENCODER,
        tau: float = 0.1,
        shortlist: int = 100,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
    ) -> None:
        self._embedding = Prompted(encoder, query_prefix, document_prefix)
        self._tau, self._shortlist = between("tau", tau, 1e-6), whole("shortlist", shortlist)

    def _width(self, k: int) -> int:
        return self._shortlist

    def _choose(self, V: Vectors, Q: Vectors, k: int) -> list[int]:
        return most_probable(V, Q, k, self._tau)

"""InSQuaD-RETRIEVE (Nanda, Majee and Iyer, 2025): add k times the row with the largest gain in I(A; {query}).

The functions I are in information.py. The order of picking is the rank. Under a budget, each method first annotates
with the plain form of its function and the same encoder. The defaults are the paper's; `coverage`, `rho` and a larger
`ridge` are kshot's own ways to diversify.
"""

from kshot.plugin import DEFAULT_ENCODER, Annotator, Vectors, between, unknown, whole
from kshot.retrievers.annotators import submodular
from kshot.retrievers.embedding import Embedding, FineTuned, Pretrained
from kshot.retrievers.greedy import RIDGE, greedy
from kshot.retrievers.insquad.information import (
    FacilityLocationMI,
    GraphCutMI,
    LogDeterminantMI,
    PenalisedGraphCutMI,
    PoolFacilityLocationMI,
)
from kshot.retrievers.reranking import Reranker

_LEAST_RIDGE = 1e-6  # below this, the rounding of float32 embeddings would outweigh it


class _FL(Reranker):
    def __init__(self, embedding: Embedding, coverage: str, eta: float, shortlist: int) -> None:
        if coverage not in (forms := ("query", "pool")):
            raise unknown("coverage", coverage, forms)
        self._embedding, self._of_pool = embedding, coverage == "pool"
        self._eta, self._shortlist = between("eta", eta, 0), whole("shortlist", shortlist)

    def annotator(self) -> Annotator:
        return submodular.MFL().using(self._embedding)

    def _width(self, k: int) -> int:
        return self._shortlist if self._of_pool else k  # the published form cannot pick beyond the k nearest

    def _choose(self, V: Vectors, Q: Vectors, k: int) -> list[int]:
        return greedy((PoolFacilityLocationMI if self._of_pool else FacilityLocationMI)(V, Q, self._eta), k)


class _GC(Reranker):
    def __init__(self, embedding: Embedding, rho: float, shortlist: int) -> None:
        self._embedding, self._rho, self._shortlist = embedding, between("rho", rho, 0), whole("shortlist", shortlist)

    def annotator(self) -> Annotator:
        return submodular.GCAnnotator().using(self._embedding)

    def _width(self, k: int) -> int:
        return self._shortlist if self._rho else k

    def _choose(self, V: Vectors, Q: Vectors, k: int) -> list[int]:
        return greedy(PenalisedGraphCutMI(V, Q, self._rho) if self._rho else GraphCutMI(V, Q), k)


class _LD(Reranker):
    def __init__(self, embedding: Embedding, kernel: str, eta: float, ridge: float, shortlist: int | None) -> None:
        if kernel not in (kernels := ("shifted", "cosine")):
            raise unknown("kernel", kernel, kernels)
        self._embedding, self._plain = embedding, kernel == "cosine"
        self._eta, self._ridge = between("eta", eta, 0, 1), between("ridge", ridge, _LEAST_RIDGE)
        self._shortlist = None if shortlist is None else whole("shortlist", shortlist)

    def annotator(self) -> Annotator:
        return submodular.LDAnnotator().using(self._embedding)

    def _width(self, k: int) -> int:
        return self._shortlist or max(10, 2 * k)

    def _choose(self, V: Vectors, Q: Vectors, k: int) -> list[int]:
        return greedy(LogDeterminantMI(V, Q, self._eta, self._ridge, self._plain), k)


class UntrainedFL(_FL):
    """InSQuaD's facility location, with a pretrained encoder. As published, it equals top-k."""

    def __init__(
        self, encoder: str = DEFAULT_ENCODER, coverage: str = "query", eta: float = 1.0, shortlist: int = 100
    ) -> None:
        super().__init__(Pretrained(encoder), coverage, eta, shortlist)


class UntrainedGC(_GC):
    """InSQuaD's graph cut, with a pretrained encoder. As published, it equals top-k."""

    def __init__(self, encoder: str = DEFAULT_ENCODER, rho: float = 0.0, shortlist: int = 100) -> None:
        super().__init__(Pretrained(encoder), rho, shortlist)


class UntrainedLD(_LD):
    """InSQuaD's log-determinant, with a pretrained encoder: near rows whose span holds the query."""

    def __init__(
        self,
        encoder: str = DEFAULT_ENCODER,
        kernel: str = "shifted",
        eta: float = 1.0,
        ridge: float = RIDGE,
        shortlist: int | None = None,
    ) -> None:
        super().__init__(Pretrained(encoder), kernel, eta, ridge, shortlist)


class FL(_FL):
    """InSQuaD's facility location, with the encoder trained for it. As published, it equals top-k."""

    def __init__(
        self,
        checkpoint: str | None = None,
        encoder: str | None = None,
        coverage: str = "query",
        eta: float = 1.0,
        shortlist: int = 100,
    ) -> None:
        super().__init__(FineTuned("insquad-fl", checkpoint, encoder), coverage, eta, shortlist)


class GC(_GC):
    """InSQuaD's graph cut, with the encoder trained for it. As published, it equals top-k."""

    def __init__(
        self, checkpoint: str | None = None, encoder: str | None = None, rho: float = 0.0, shortlist: int = 100
    ) -> None:
        super().__init__(FineTuned("insquad-gc", checkpoint, encoder), rho, shortlist)


class LD(_LD):
    """InSQuaD's log-determinant, with the encoder trained for it: near rows whose span holds the query."""

    def __init__(
        self,
        checkpoint: str | None = None,
        encoder: str | None = None,
        kernel: str = "shifted",
        eta: float = 1.0,
        ridge: float = RIDGE,
        shortlist: int | None = None,
    ) -> None:
        super().__init__(FineTuned("insquad-ld", checkpoint, encoder), kernel, eta, ridge, shortlist)

"""Dense retrieval with Sentence-BERT (Reimers and Gurevych, 2019), or any other sentence encoder."""

from collections.abc import Sequence

from kshot.plugin import DEFAULT_ENCODER, Context, Demo, NearestNeighbours, Query, choose_backend
from kshot.retrievers.embedding import Prompted


class SBERT:
    """The nearest inputs, by the cosine of their sentence embeddings."""

    nested = thread_safe = True

    def __init__(
        self,
        encoder: str = DEFAULT_ENCODER,
        backend: str = "auto",
        query_prefix: str | None = None,
        document_prefix: str | None = None,
    ) -> None:
        self._embedding, self._backend = Prompted(encoder, query_prefix, document_prefix), choose_backend(backend)

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        self._context = context
        self._neighbours = NearestNeighbours(self._embedding.of([demo.text for demo in pool], context), self._backend)

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        return self._neighbours.search(self._embedding.of_queries([query.text for query in queries], self._context), k)

"""Retrieval with two trained towers: the pool rows whose vectors have the largest inner product with the query's."""

import math
from collections.abc import Sequence

import numpy as np

from kshot.plugin import Context, Demo, KshotError, NearestNeighbours, Query, Vectors, between, choose_backend
from kshot.retrievers.embedding import Pretrained
from kshot.retrievers.udr.towers import TaskTowers, owner_of


class UDR:
    """Two towers that learnt, on several tasks at once, which demonstrations help a language model."""

    method = "udr"

    thread_safe = True

    def __init__(
        self,
        checkpoint: str | None = None,
        encoder: str | None = None,
        backend: str = "auto",
        anchor: float | None = None,
    ) -> None:
        self._source, self._encoder, self._backend = checkpoint, encoder, choose_backend(backend)
        self._given_anchor = None if anchor is None else between("anchor", anchor, 0, 1)

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        self._checkpoint, self._context = context.checkpoint(self.method, self._source, self._encoder), context
        settings = self._checkpoint.settings
        owner = owner_of(context.task, self._checkpoint.towers, self.method)
        self._towers = TaskTowers.of(settings, owner, context.instruction)
        self._anchor = settings.get("anchor", 0) if self._given_anchor is None else self._given_anchor
        if self._anchor and not settings["scale"]:
            raise KshotError(f"This {self.method} checkpoint has no cosine to mix with another. Leave out `anchor`.")
        vectors = self._checkpoint.encode(self._towers.demo_tower, self._towers.demos(pool))
        self._neighbours = NearestNeighbours(self._anchored(vectors, pool), self._backend)

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        vectors = self._checkpoint.encode(self._towers.query_tower, self._towers.queries(queries))
        return self._neighbours.search(self._anchored(vectors, queries), k)

    def _anchored(self, vectors: Vectors, rows: Sequence[Query | Demo]) -> Vectors:
        """Vectors whose inner product mixes the towers' cosine with the pretrained encoder's between the inputs.

        Training erodes distinctions that its own tasks do not need, and a new task may need them.
        """
        if not self._anchor:
            return vectors
        pretrained = Pretrained(self._checkpoint.encoder).of([row.text for row in rows], self._context)
        return np.hstack([math.sqrt(1 - self._anchor) * vectors, math.sqrt(self._anchor) * pretrained])


class EPR(UDR):
    """Two towers for each task, which learnt which demonstrations help a language model."""

    method = "epr"


class DRTarget(UDR):
    """Two towers for each task, which learnt to find rows with a like target. Needs a checkpoint of yours."""

    method = "dr-target"

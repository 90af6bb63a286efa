"""Retrieval with CEIL's towers: the most probable set under `dpp`'s process, among the rows that they put nearest."""

from collections.abc import Sequence

from kshot.plugin import Context, Demo, NearestNeighbours, Query, between, whole
from kshot.retrievers.dpp import most_probable
from kshot.retrievers.udr.towers import TaskTowers, owner_of


class CEIL:
    """Two towers for each task, which learnt which sets of demonstrations help a language model."""

    thread_safe = True

    def __init__(
        self, checkpoint: str | None = None, encoder: str | None = None, tau: float | None = None, shortlist: int = 100
    ) -> None:
        self._source, self._encoder, self._shortlist = checkpoint, encoder, whole("shortlist", shortlist)
        self._given_tau = None if tau is None else between("tau", tau, 1e-6)

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        self._checkpoint = context.checkpoint("ceil", self._source, self._encoder)
        self._towers = TaskTowers.for_one(owner_of(context.task, self._checkpoint.towers, "ceil"))
        self._tau = self._given_tau or self._checkpoint.settings["tau"]
        self._vectors = self._checkpoint.encode(self._towers.demo_tower, self._towers.demos(pool))
        self._neighbours = NearestNeighbours(self._vectors)

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        vectors = self._checkpoint.encode(self._towers.query_tower, self._towers.queries(queries))
        return [
            [nearest[j] for j in most_probable(self._vectors[nearest], q[None], k, self._tau)]
            for q, nearest in zip(vectors, self._neighbours.search(vectors, max(k, self._shortlist)), strict=True)
        ]

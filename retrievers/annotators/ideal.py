"""IDEAL (Zhang et al., 2024): the rows with the most influence under independent cascades.

Each row v links to its nearest neighbours u, and activates each with probability

    p(v, u) = max(cos(v, u), 0) / sum over v's neighbours z of max(cos(v, z), 0)

A cascade reaches the rows that live edges lead to, so each cascade's edges are drawn once. The influence of a set is
then a plain coverage, which is submodular, and lazy greedy gives exactly what greedy does.
"""

import heapq
from collections.abc import Sequence

import numpy as np

from kshot.plugin import DEFAULT_ENCODER, Context, Floats, Labels, Query, whole
from kshot.retrievers.annotators.base import Embedded, features, neighbours, others

Graph = list[list[int]]
"""For each row, the rows that it activates."""


class IDEAL(Embedded):
    """Rows from which influence spreads furthest over the graph of nearest neighbours."""

    def __init__(
        self, encoder: str = DEFAULT_ENCODER, neighbours: int = 10, cascades: int = 10, sample: int = 10_000
    ) -> None:
        super().__init__(encoder)
        self._neighbours, self._size = whole("neighbours", neighbours), whole("sample", sample)
        self._cascades = whole("cascades", cascades)

    def choose(self, items: Sequence[Query], budget: int, labels: Labels, context: Context) -> list[int]:
        rows, known = self._working_set("influence", items, budget, labels.known, self._size, context)
        random = np.random.default_rng(context.rng("annotator").getrandbits(128))
        graphs = live_edges(features(self._embed(items, rows, context)), self._neighbours, self._cascades, random)
        return [rows[j] for j in most_influential(graphs, budget, known)]


def live_edges(phi: Floats, count: int, cascades: int, random: np.random.Generator) -> list[Graph]:
    nearest, cosines = neighbours(phi, count)
    weights = cosines.clip(min=0)
    p = np.divide(weights, weights.sum(axis=1, keepdims=True), out=np.zeros_like(weights), where=weights > 0)
    draws = (random.random(p.shape) < p for _ in range(cascades))
    return [[links[alive].tolist() for links, alive in zip(nearest, live, strict=True)] for live in draws]


def most_influential(graphs: list[Graph], count: int, A: Sequence[int]) -> list[int]:
    active = [_reached(graph, A, set()) for graph in graphs]

    def newly_reached(j: int) -> list[set[int]]:
        return [_reached(graph, [j], before) for graph, before in zip(graphs, active, strict=True)]

    chosen: list[int] = []
    # Each entry holds a negated upper bound on the row's gain. In order of position, the list is a heap already.
    heap = [(-np.inf, j) for j in others(len(graphs[0]), A)]
    while heap and len(chosen) < count:
        _, j = heapq.heappop(heap)
        reached = newly_reached(j)
        entry = -sum(map(len, reached)), j
        if heap and heap[0] < entry:
            heapq.heappush(heap, entry)
            continue
        chosen.append(j)
        for before, new in zip(active, reached, strict=True):
            before |= new
    return chosen


def _reached(graph: Graph, seeds: Sequence[int], active: set[int]) -> set[int]:
    """The rows beyond `active` that the seeds lead to. All that an active row leads to is active."""
    found = set(seeds) - active
    pending = list(found)
    while pending:
        for u in graph[pending.pop()]:
            if u not in found and u not in active:
                found.add(u)
                pending.append(u)
    return found

"""All that a tuning may try with a model, and the order in which it does.

It starts with each retriever at one k, and with each further model and system prompt under a few of them. From then on
it tries only the neighbours of the best: the points that differ from them in a single choice.
"""

from collections.abc import Sequence
from math import log2
from statistics import fmean
from typing import NamedTuple

from kshot.data.task import Task
from kshot.evaluation.setups import Setup
from kshot.lists import grouped

KS = (1, 2, 4, 8, 16)
LONG_KS = (64, 256)  # for prompts whose start all queries share
ZERO_SHOT, FIXED, MIXED = "zero-shot", "fixed", "mixed"
_RETRIEVERS = ("fitted", "bm25", "hybrid", "sbert", "random")
_PLAUSIBLE = "fitted:show=plausible"
_LIKELIEST_K = 5
_MANY_LABELS = 20
_LONGEST_PROMPT = 64_000  # characters of demonstrations, beyond which no long prompt is tried unasked
_ALL_START = 12  # points, up to which there are no stages


class Point(NamedTuple):
    """`model` and `system` are positions among the command's."""

    retriever: str
    k: int
    shortlist: bool = False
    model: int = 0
    system: int = 0


def default_retrievers(task: Task) -> list[str]:
    return [*_RETRIEVERS, *([_PLAUSIBLE, "balanced"] if task.definition.kind == "classification" else []), MIXED]


class Space:
    """`ks` are those that the user gave, if any. `lists_labels` says for each model whether its prompts do."""

    def __init__(
        self,
        task: Task,
        retrievers: Sequence[str],
        ks: Sequence[int],
        setups: Sequence[Setup],
        lists_labels: Sequence[bool],
    ) -> None:
        size = fmean(len(demo.text) + len(demo.target) for demo in task.pool)
        self._long = [] if ks else [k for k in LONG_KS if k < len(task.pool) and k * size < _LONGEST_PROMPT]
        self.ks = sorted(ks or KS, key=lambda k: abs(log2(k / _LIKELIEST_K)))
        many = task.definition.kind == "classification" and len(task.definition.labels) >= _MANY_LABELS
        self.points = [
            Point(retriever, k, shortlist, setup.model, setup.system)
            for setup in setups
            for retriever in retrievers
            for shortlist in dict.fromkeys([False, many and lists_labels[setup.model] and retriever == _PLAUSIBLE])
            for k in self._ks_of(retriever, shortlist)
        ]

    def starters(self) -> list[Point]:
        """Zero-shot first. Under a tight limit the last are not tried."""
        if len(self.points) <= _ALL_START:
            return sorted(self.points, key=lambda point: (self._rank(point.k), point.system, point.model))
        firsts = [first for first, *_ in grouped(self.points, lambda point: point._replace(k=0)).values()]
        ways = [point for point in firsts if not (point.model or point.system)]
        few = {ZERO_SHOT, next(point.retriever for point in ways if point.k), FIXED}
        others = [point for point in firsts if bool(point.model) != bool(point.system) and point.retriever in few]
        long = [point for k in self._long[:1] if (point := Point(FIXED, k)) in self.points]
        return [*ways[:2], *others, *ways[2:], *long]

    def neighbours(self, centre: Point) -> list[Point]:
        """Those with another k first, then another model or system prompt, then another retriever."""

        def differences(point: Point) -> tuple[bool, ...]:
            way = (point.retriever, point.shortlist) != (centre.retriever, centre.shortlist)
            return way, point.system != centre.system, point.model != centre.model, point.k != centre.k

        return sorted((point for point in self.points if sum(differences(point)) == 1), key=differences)

    def _ks_of(self, retriever: str, shortlist: bool) -> list[int]:
        if retriever == ZERO_SHOT:
            return [0]
        if shortlist:  # which needs rows to show labels with
            return sorted((k for k in self.ks if k >= _LIKELIEST_K - 1), key=lambda k: abs(k - 8))
        if retriever == MIXED:
            return self._long or [k for k in self.ks if k > _LIKELIEST_K]
        return [*self.ks, *(self._long if retriever == FIXED else ())]

    def _rank(self, k: int) -> int:
        return [0, *self.ks, *self._long].index(k)

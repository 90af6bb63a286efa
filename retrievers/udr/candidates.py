"""Each row's candidates and their scores. The first come from BM25, and later ones from the towers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kshot.plugin import Demo, Encode, NearestNeighbours, TrainingTask, progress, top
from kshot.retrievers.bm25 import BM25
from kshot.retrievers.udr.settings import UDRSettings
from kshot.retrievers.udr.towers import TaskTowers

GiveFeedback = Callable[[Sequence[tuple[Demo, Demo]]], Sequence[float]]

_PAIRS_AT_ONCE = 100_000


class Lists(NamedTuple):
    """A line for each row, with positions among the training rows. An unused place has a score of minus infinity."""

    positions: NDArray[np.int64]
    scores: NDArray[np.float64]

    def best_first(self) -> Lists:
        order = np.argsort(-self.scores, axis=1, kind="stable")
        return Lists(np.take_along_axis(self.positions, order, 1), np.take_along_axis(self.scores, order, 1))

    def part(self, lines: slice) -> Lists:
        return Lists(self.positions[lines], self.scores[lines])


def by_bm25(task: TrainingTask, rows: Sequence[Demo], count: int) -> Lists:
    """Targets are matched for generation. Otherwise inputs are, or every candidate would have the row's own label."""

    def key(row: Demo) -> str:
        return row.target if task.kind == "generation" else row.text

    bm25 = BM25()
    bm25.index([replace(row, text=key(row)) for row in task.train])
    lists = _empty(len(rows), count)
    with progress(f"Finding candidates for {task.name}", len(rows)) as advance:
        for at, row in enumerate(rows):
            scores = bm25.scores(key(row))
            found = _others(task, row, top(scores, count + 1).tolist(), count)
            lists.positions[at, : len(found)], lists.scores[at, : len(found)] = found, scores[found]
            advance(1)
    return lists


def by_towers(task: TrainingTask, towers: TaskTowers, encode: Encode, count: int) -> Lists:
    lists = _empty(len(task.train), count)
    pool = NearestNeighbours(encode(towers.demo_tower, towers.demos(task.train)))
    for at, positions in enumerate(pool.search(encode(towers.query_tower, towers.queries(task.train)), count + 1)):
        found = _others(task, task.train[at], positions, count)
        lists.positions[at, : len(found)], lists.scores[at, : len(found)] = found, 0
    return lists


def scored(task: TrainingTask, rows: Sequence[Demo], lists: Lists, scorer: GiveFeedback) -> Lists:
    """The same candidates under the scorer's scores. Pairs go by candidate, since their prompts then start alike."""
    lines, places = np.nonzero(np.isfinite(lists.scores))
    order, scores = np.argsort(lists.positions[lines, places], kind="stable"), lists.scores.copy()
    for start in range(0, len(order), _PAIRS_AT_ONCE):
        some = lines[order[start : start + _PAIRS_AT_ONCE]], places[order[start : start + _PAIRS_AT_ONCE]]
        scores[some] = scorer([(rows[at], task.train[z]) for at, z in zip(some[0], lists.positions[some], strict=True)])
    return Lists(lists.positions, scores).best_first()


def unknown_to(old: Lists, new: Lists) -> Lists:
    """`new`, in which a place is unused if `old` already has its candidate."""
    repeated = (new.positions[:, :, None] == old.positions[:, None, :]).any(axis=2)
    return Lists(new.positions, np.where(repeated, -np.inf, new.scores))


def joined(old: Lists, new: Lists) -> Lists:
    return Lists(np.hstack([old.positions, new.positions]), np.hstack([old.scores, new.scores])).best_first()


def _empty(rows: int, count: int) -> Lists:
    return Lists(np.full((rows, count), -1), np.full((rows, count), -np.inf))


def _others(task: TrainingTask, row: Demo, positions: Sequence[int], count: int) -> list[int]:
    return [at for at in positions if task.train[at].id != row.id][:count]


def task_probabilities(sizes: Sequence[int], power: float = 0.5) -> list[float]:
    """In proportion to the square root of a task's size, so that large tasks do not drown out small ones."""
    weights = [size**power for size in sizes]
    return [weight / sum(weights) for weight in weights]


def draw_ranks(random: Random, available: int, size: int, settings: UDRSettings) -> list[int]:
    """`size` places in a list of `available` candidates that is sorted best first, in order."""
    if settings.rank_loss and not settings.stratified:
        return sorted(random.sample(range(available), size))
    edge = min(settings.extremes, (available - (size - 2)) // 2)
    between = sorted(random.sample(range(edge, available - edge), size - 2))
    return [random.randrange(edge), *between, random.randrange(available - edge, available)]

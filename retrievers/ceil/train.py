"""CEIL's training: the LM ranks sets of each row's nearest rows, and the query's tower learns that ranking.

The demonstrations' tower stays as it was, as in the authors' code, so its vectors are computed once.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from kshot.plugin import (
    DEFAULT_ENCODER,
    DEFAULT_MODEL,
    Arrays,
    Batch,
    Demo,
    Design,
    Encode,
    KshotError,
    NearestNeighbours,
    Teacher,
    Trainer,
    TrainingSettings,
    TrainingTask,
    Vectors,
    log,
    seeded,
    shuffled_batches,
)
from kshot.retrievers.udr.towers import TaskTowers, batches_in, tower_names

if TYPE_CHECKING:
    from torch import Tensor


class CEILSettings(TrainingSettings):
    sets: int = Field(ge=2, description="The sets of demonstrations that the language model ranks for each row.")
    set_size: int = Field(ge=1, description="The demonstrations in each.")
    candidates: int = Field(ge=2, description="A row's sets are drawn from this many of its nearest rows.")
    tau: float = Field(gt=0, description="Divides a row's nearness. The larger it is, the more variety counts.")


_PAPER: dict[str, Any] = {
    **{"encoder": "google-bert/bert-base-uncased", "rank": 0, "pooling": "mean", "max_length": 256},
    **{"rows": 45_000, "dev_rows": 1_000, "sets": 50, "set_size": 16, "candidates": 100, "tau": 0.1},
    **{"epochs": 30, "steps": None, "seed": 0, "batch_size": 128, "accumulation": 1},
    **{"learning_rate": 1e-5, "warmup": 1_300, "weight_decay": 0, "clip": 1, "dropout": 0.1},
}
_SMALL: dict[str, Any] = _PAPER | {
    **{"encoder": DEFAULT_ENCODER, "rank": 8, "max_length": 128},
    **{"rows": 320, "dev_rows": 20, "sets": 5, "set_size": 4, "candidates": 16, "tau": 0.05},
    **{"epochs": 4, "batch_size": 8, "learning_rate": 1e-3, "warmup": 0.05, "dropout": 0},
}


class CEILTrainer(Trainer):
    """Train CEIL (Ye et al., 2023): towers for each task, which learn to choose sets. Start it from EPR."""

    Settings: ClassVar[type[TrainingSettings]] = CEILSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"small": _SMALL, "paper": _PAPER}
    reads: ClassVar[Literal["tasks", "records"]] = "tasks"
    model: ClassVar[str | None] = DEFAULT_MODEL
    uses_teacher = True

    def __init__(self, settings: CEILSettings, tasks: Sequence[TrainingTask]) -> None:
        for task in tasks:
            among = min(settings.candidates, len(task.train) - 1)
            if math.comb(among, settings.set_size) < settings.sets:
                raise KshotError(
                    f"A row of {task.name} has {among} candidates, which do not make {settings.sets} different sets of "
                    f"{settings.set_size}. Lower --sets or --set-size, or give more rows or --candidates."
                )
        if settings.start_from is None:
            log.info("CEIL starts from the pretrained encoder. The paper starts from EPR, as --start-from does.")
        self._settings, self._tasks = settings, tasks
        self._towers = {task.name: TaskTowers.for_one(task.name) for task in tasks}
        batches = batches_in(settings.epochs, tasks, settings.batch_size)
        self.design = Design("ceil", tower_names(self._towers.values()), normalise=True, batches=[batches])

    def first(self, teacher: Teacher) -> Arrays:
        """For each task, the demonstrations' vectors, and for each row its sets, best first, with their scores."""
        material: Arrays = {}
        for task in self._tasks:
            towers, rows = self._towers[task.name], [*task.train, *task.dev]
            vectors = teacher.encode(towers.demo_tower, towers.demos(task.train))
            sets = np.array(
                self._drawn_sets(task, rows, teacher.encode(towers.query_tower, towers.queries(rows)), vectors)
            )
            requests = [
                (row, [task.train[member] for member in members])
                for row, own in zip(rows, sets, strict=True)
                for members in own
            ]
            scores = np.reshape(teacher.scorer(task.name).answer_logprobs(requests), sets.shape[:2])
            _check_fit(task, scores[: len(task.train)])
            order = np.argsort(-scores, axis=1, kind="stable")
            material[f"{task.name}/vectors"] = vectors
            material[f"{task.name}/sets"] = np.take_along_axis(sets, order[:, :, None], axis=1)
            material[f"{task.name}/scores"] = np.take_along_axis(scores, order, axis=1)
        return material

    def batches(self, material: Arrays, round_: int) -> Iterator[Batch]:
        random, queues = seeded("batches", self._settings.seed, round_), {}
        for task in self._tasks:
            scored = np.isfinite(material[f"{task.name}/scores"][: len(task.train)]).all(axis=1)
            queues[task.name] = shuffled_batches(np.flatnonzero(scored).tolist(), self._settings.batch_size, random)
        while True:
            task = random.choices(self._tasks, [len(task.train) for task in self._tasks])[0]
            towers, rows = self._towers[task.name], next(queues[task.name])
            sets = material[f"{task.name}/vectors"][material[f"{task.name}/sets"][rows]]
            passages = {towers.query_tower: towers.queries([task.train[row] for row in rows])}
            yield Batch(passages, partial(self._loss, towers.query_tower, sets))

    def measure(self, material: Arrays, encode: Encode) -> dict[str, dict[str, float]]:
        """`agreement` is the share of pairs of a row's sets that the towers order as the language model does."""
        import torch

        from kshot.retrievers.ceil.loss import set_scores

        figures = {}
        for task in self._tasks:
            towers, dev = self._towers[task.name], slice(len(task.train), None)
            scores = material[f"{task.name}/scores"][dev]
            ordered = (scores[:, :, None] > scores[:, None, :]) & np.isfinite(scores)[:, None, :]
            if ordered.any():
                queries = encode(towers.query_tower, towers.queries(task.dev))
                sets = material[f"{task.name}/vectors"][material[f"{task.name}/sets"][dev]]
                f = set_scores(torch.tensor(queries), torch.tensor(sets), self._settings.tau).numpy()
                figures[task.name] = {"agreement": float((f[:, :, None] > f[:, None, :])[ordered].mean())}
        return figures

    def _drawn_sets(
        self, task: TrainingTask, rows: Sequence[Demo], queries: Vectors, vectors: Vectors
    ) -> list[list[list[int]]]:
        count, drawn = self._settings.candidates, []
        for row, nearest in zip(rows, NearestNeighbours(vectors).search(queries, count + 1), strict=True):
            others = [position for position in nearest if task.train[position].id != row.id][:count]
            drawn.append(self._sets_among(others, seeded("sets", self._settings.seed, task.name, row.id)))
        return drawn

    def _sets_among(self, nearest: Sequence[int], random: Random) -> list[list[int]]:
        """The nearest rows, and then random sets of the candidates. Within a set, the nearest comes first."""
        size = self._settings.set_size
        ranks = {tuple(range(size)): None}
        while len(ranks) < self._settings.sets:
            ranks[tuple(sorted(random.sample(range(len(nearest)), size)))] = None
        return [[nearest[rank] for rank in members] for members in ranks]

    def _loss(self, tower: str, sets: Vectors, vectors: Mapping[str, Tensor]) -> Tensor:
        from kshot.retrievers.ceil.loss import margin_loss, set_scores

        return margin_loss(set_scores(vectors[tower], vectors[tower].new_tensor(sets), self._settings.tau))


def _check_fit(task: TrainingTask, scores: np.ndarray) -> None:
    unscored = int((~np.isfinite(scores)).any(axis=1).sum())
    too_long = "a prompt that is too long for the language model or for --max-tokens"
    if unscored == len(scores):
        raise KshotError(f"Every row of {task.name} has {too_long}. Lower --set-size, or allow more tokens.")
    if unscored:
        log.warning("%s: %d rows are left out of training, since each has %s.", task.name, unscored, too_long)

"""UDR's training (Li et al., 2023): rank each row's candidates by LM feedback, learn that ranking, mine, and repeat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from kshot.plugin import (
    DEFAULT_MODEL,
    Arrays,
    Batch,
    Demo,
    Design,
    Encode,
    KshotError,
    NearestNeighbours,
    Teacher,
    TrainingSettings,
    TrainingTask,
    log,
    seeded,
    shuffled_batches,
)
from kshot.retrievers.udr import candidates
from kshot.retrievers.udr.candidates import Lists, draw_ranks, task_probabilities
from kshot.retrievers.udr.settings import EPR_PRESETS, UDR_PRESETS, UDRSettings
from kshot.retrievers.udr.towers import TaskTowers, batches_in, tower_names

if TYPE_CHECKING:
    from torch import Tensor

_VOTERS = 8


class UDRTrainer:
    """Train UDR on tasks or on your own file, from a language model's feedback."""

    Settings: ClassVar[type[TrainingSettings]] = UDRSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = UDR_PRESETS
    reads: ClassVar[Literal["tasks", "records"]] = "tasks"
    model: ClassVar[str | None] = DEFAULT_MODEL
    method = "udr"

    def __init__(self, settings: UDRSettings, tasks: Sequence[TrainingTask]) -> None:
        if settings.mining and settings.mined < 2 and not settings.keep_candidates:
            raise KshotError("One mined candidate cannot be ranked alone. Give --mined 2, or --keep-candidates.")
        if settings.anchor and not settings.scale:
            raise KshotError("An anchor is a cosine, and cannot be mixed with a raw inner product. Give --scale 20.")
        self._settings, self._tasks, self.uses_teacher = settings, tasks, self.model is not None
        self._towers = {task.name: TaskTowers.of(dict(settings), task.name, task.instruction) for task in tasks}
        epochs = [settings.epochs, *[settings.mining_epochs] * (settings.mining_rounds if settings.mining else 0)]
        batches = [batches_in(count, tasks, settings.batch_size) for count in epochs]
        names = tower_names(self._towers.values())
        self.design = Design(self.method, names, settings.scale > 0, batches, settings.restart)

    def rehearse(self, teacher: Teacher) -> int:
        self.first(teacher)
        mined = sum(len(task.train) * min(self._settings.mined, len(task.train) - 1) for task in self._tasks)
        return mined * (len(self.design.batches) - 1)

    def first(self, teacher: Teacher) -> Arrays:
        material: Arrays = {}
        for task in self._tasks:
            rows = [*task.train, *task.dev]
            lists = self._scored(task, rows, candidates.by_bm25(task, rows, self._settings.candidates), teacher)
            material |= self._stored(task, "train", lists.part(slice(len(task.train))))
            material |= self._stored(task, "dev", lists.part(slice(len(task.train), None)))
        return material

    def following(self, material: Arrays, teacher: Teacher, encode: Encode) -> Arrays:
        material = dict(material)
        for task in self._tasks:
            log.info("Mining candidates for %s.", task.name)
            found = candidates.by_towers(task, self._towers[task.name], encode, self._settings.mined)
            if self._settings.keep_candidates:
                old = _lists(material, task, "train")
                new = self._scored(task, task.train, candidates.unknown_to(old, found), teacher)
                lists = candidates.joined(old, new)
            else:
                lists = self._scored(task, task.train, found, teacher)
            material |= self._stored(task, "train", lists)
        return material

    def batches(self, material: Arrays, round_: int) -> Iterator[Batch]:
        settings, random = self._settings, seeded("batches", self._settings.seed, round_)
        lists = {task.name: _lists(material, task, "train") for task in self._tasks}
        available = {name: np.isfinite(each.scores).sum(axis=1) for name, each in lists.items()}
        queues = {
            name: shuffled_batches(np.flatnonzero(counts >= 2).tolist(), settings.batch_size, random)
            for name, counts in available.items()
        }
        # Towers that serve one task each should see its rows `epochs` times, however large the others are.
        odds = task_probabilities([len(task.train) for task in self._tasks], 0.5 if settings.multi_task else 1)
        while True:
            task = random.choices(self._tasks, odds)[0]
            towers, rows, counts = self._towers[task.name], next(queues[task.name]), available[task.name]
            size = int(min(settings.list_size if settings.rank_loss else 2, *counts[rows]))
            chosen = [
                lists[task.name].positions[at, draw_ranks(random, int(counts[at]), size, settings)] for at in rows
            ]
            passages = {
                towers.query_tower: towers.queries([task.train[at] for at in rows]),
                towers.demo_tower: towers.demos([task.train[at] for at in np.concatenate(chosen)]),
            }
            yield Batch(passages, partial(self._loss, towers))

    def measure(self, material: Arrays, encode: Encode) -> dict[str, dict[str, float]]:
        return {
            task.name: self._figures(task, _lists(material, task, "dev"), encode) for task in self._tasks if task.dev
        }

    def _scored(self, task: TrainingTask, rows: Sequence[Demo], lists: Lists, teacher: Teacher) -> Lists:
        return candidates.scored(task, rows, lists, partial(teacher.feedback, task.name, rule=self._settings.feedback))

    def _stored(self, task: TrainingTask, split: str, lists: Lists) -> Arrays:
        short = int((np.isfinite(lists.scores).sum(axis=1) < 2).sum()) if split == "train" else 0
        too_long = "their one-shot prompts are too long for the language model or for --max-tokens"
        if short == len(task.train):
            raise KshotError(f"No row of {task.name} has two scored candidates: {too_long}. Allow more tokens.")
        if short:
            log.warning("%s: %d rows have too few scored candidates to train on: %s.", task.name, short, too_long)
        return {f"{task.name}/{split}/{name}": array for name, array in lists._asdict().items()}

    def _loss(self, towers: TaskTowers, vectors: Mapping[str, Tensor]) -> Tensor:
        from kshot.retrievers.udr.loss import in_batch_loss, udr_loss

        settings = self._settings
        sim = (settings.scale or 1) * vectors[towers.query_tower] @ vectors[towers.demo_tower].T
        return (
            udr_loss(sim, settings.pair_weights, settings.reduction, settings.rank_weight)
            if settings.rank_loss
            else in_batch_loss(sim).mean()
        )

    def _figures(self, task: TrainingTask, lists: Lists, encode: Encode) -> dict[str, float]:
        """`agreement` is the share of pairs of a row's first candidates that the towers order as their scores do.

        `vote` is the accuracy of a majority vote among the training rows that the towers retrieve.
        """
        towers, figures = self._towers[task.name], {}
        queries = encode(towers.query_tower, towers.queries(task.dev))
        needed = np.arange(len(task.train)) if task.kind == "classification" else np.unique(lists.positions)
        demos = encode(towers.demo_tower, towers.demos([task.train[at] for at in needed]))
        sim, scores = np.einsum("qd,qkd->qk", queries, demos[needed.searchsorted(lists.positions)]), lists.scores
        ordered = (scores[:, :, None] > scores[:, None, :]) & np.isfinite(scores)[:, None, :]
        if ordered.any():
            figures["agreement"] = float((sim[:, :, None] > sim[:, None, :])[ordered].mean())
        if task.kind == "classification":
            found = NearestNeighbours(demos).search(queries, _VOTERS)
            votes = [Counter(task.train[at].target for at in each).most_common(1)[0][0] for each in found]
            figures["vote"] = fmean(vote == row.target for vote, row in zip(votes, task.dev, strict=True))
        return figures


class EPRTrainer(UDRTrainer):
    """Train EPR (Rubin et al., 2022): towers for each task, which learn to put its best candidates above its worst."""

    presets = EPR_PRESETS
    method = "epr"


class DRTargetTrainer(EPRTrainer):
    """Train DR-Target: EPR with BM25 between targets in the language model's place. For generation only."""

    model = None
    method = "dr-target"

    def __init__(self, settings: UDRSettings, tasks: Sequence[TrainingTask]) -> None:
        for task in tasks:
            if task.kind != "generation":
                raise KshotError(
                    f"DR-Target ranks rows by how alike their targets are, which says nothing in {task.name}, "
                    f"a {task.kind} task. Train epr or udr on it."
                )
        if settings.mining:
            raise KshotError("DR-Target has no language model to score mined candidates. Leave out --mining.")
        super().__init__(settings, tasks)

    def _scored(self, task: TrainingTask, rows: Sequence[Demo], lists: Lists, teacher: Teacher) -> Lists:
        return lists


def _lists(material: Arrays, task: TrainingTask, split: str) -> Lists:
    return Lists(*(material[f"{task.name}/{split}/{name}"] for name in Lists._fields))

"""The two stages that come before the prompts: annotation, and selection."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial

from kshot.choosing.annotation import Stage, choose
from kshot.choosing.ceilings import Oracle, Setting
from kshot.choosing.lending import Loan, Shelf
from kshot.choosing.scorer import ModelScorer, Withheld
from kshot.data.task import Task
from kshot.models.base import Model
from kshot.models.cache import Spent
from kshot.plugins.method import Method
from kshot.prompts import PromptBuilder
from kshot.protocol import Context, Demo, Query, Retriever
from kshot.results.records import (
    AnnotationFacts,
    CheckpointFacts,
    MethodFacts,
)


@dataclass(frozen=True)
class Pool:
    """A task as a retriever meets it: whole, or with its pool cut to what an annotator chose."""

    task: Task
    facts: AnnotationFacts | None = None
    spent: Spent = field(default_factory=Spent)


class Chooser:
    """Chooses for one task. Methods that have the same stage and seed share its annotation."""

    def __init__(self, task: Task, builder: PromptBuilder, shelf: Shelf, model: Model, dry: bool) -> None:
        self._task, self._builder, self._shelf, self._model, self._dry = task, builder, shelf, model, dry
        self.pool = cache(self._annotate)

    def select(
        self, method: Method[Retriever] | Oracle, pool: Pool, seed: int
    ) -> tuple[list[list[Demo]], MethodFacts, Spent]:
        model = self._model_for(method.name)
        with self._lending(model, seed) as (context, loan, spent):
            setting = Setting(pool.task, self._builder.settings, context, model, spent)
            if isinstance(method, Oracle):
                ranked = method.ceiling.rank(setting) if setting.prompt.k else [[] for _ in pool.task.rows]
            else:
                ranked = setting.retrieve(method, setting.prompt.k)
        used = MethodFacts(
            retriever=method.name,
            options=method.options,
            encoders=loan.encoders,
            checkpoints=self._checkpoints(loan),
            ceiling=isinstance(method, Oracle),
            annotation=pool.facts,
        )
        return ranked, used, spent

    def _annotate(self, stage: Stage | None, seed: int) -> Pool:
        if stage is None:
            return Pool(self._task)
        demos, annotator = self._task.pool, stage.annotator
        rows, targets = [Query(demo.id, demo.text, demo.choices) for demo in demos], [demo.target for demo in demos]
        with self._lending(self._model_for(annotator.name), seed) as (context, loan, spent):
            chosen = choose(stage, context, rows, targets.__getitem__)
        used = AnnotationFacts(
            annotator=annotator.name,
            origin=stage.origin,
            options=annotator.options,
            encoders=loan.encoders,
            checkpoints=self._checkpoints(loan),
            chosen=[demos[at].id for at in chosen.positions],
            approximation=chosen.approximation,
        )
        # A new Task finds its twins again. The rows keep their order, so a budget of the whole pool changes nothing.
        return Pool(replace(self._task, pool=[demos[at] for at in sorted(chosen.positions)]), used, spent)

    def _checkpoints(self, loan: Loan) -> list[CheckpointFacts]:
        return [trained.facts(self._task.key(row.query) for row in self._task.rows) for trained in loan.checkpoints]

    def _model_for(self, asker: str) -> Model:
        return Withheld(self._model, asker) if self._dry else self._model

    @contextmanager
    def _lending(self, model: Model, seed: int) -> Iterator[tuple[Context, Loan, Spent]]:
        spent, start = Spent(), time.perf_counter()
        # Nothing that the plugin holds may lead to the task, and its gold answers.
        loan = Loan(self._shelf, partial(ModelScorer, self._builder, model, self._builder.settings.k, seed, spent))
        yield Context(self._task.name, self._task.definition.instruction, seed, loan), loan, spent
        spent.seconds = round(time.perf_counter() - start, 3)

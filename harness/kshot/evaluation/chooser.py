"""The two stages that come before the prompts: annotation, and selection."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial

from kshot.checkpoints.manifest import CheckpointFacts
from kshot.data.task import Task, input_key
from kshot.errors import log
from kshot.evaluation.ceilings import Oracle, Setting
from kshot.evaluation.cross_fitting import Selection
from kshot.models.base import Model
from kshot.models.cache import Spent
from kshot.plugin import Context, Demo, Query, Retriever
from kshot.plugin.protocols import Ridge
from kshot.prompting.builder import PromptBuilder
from kshot.results.records import AnnotationFacts, MethodFacts
from kshot.selection.annotation import Stage, choose, drawn
from kshot.selection.method import Method
from kshot.selection.resources import OpenEncoders, Resources
from kshot.selection.scorer import ModelScorer, Withheld

_REPEATS_TO_WARN_AT = 0.02


@dataclass(frozen=True)
class Pool:
    """A task as a retriever meets it: whole, or with its pool cut to what an annotator chose."""

    task: Task
    facts: AnnotationFacts | None = None
    spent: Spent = field(default_factory=Spent)


class Chooser:
    """Chooses for one task. Methods that have the same stage, seed and draw share its annotation."""

    def __init__(self, task: Task, builder: PromptBuilder, opened: OpenEncoders, model: Model, ridge: Ridge) -> None:
        self._task, self._builder, self._opened, self._model, self._ridge = task, builder, opened, model, ridge
        self.pool = cache(self._annotate)

    def context(self, seed: int, resources: Resources) -> Context:
        about = self._task.definition
        labels = about.described(self._task.template, self._builder.descriptions)
        return Context(
            about.name, about.instruction, seed, resources, answers=about.answers, labels=labels, ridge=self._ridge
        )

    def select(
        self, method: Method[Retriever] | Oracle, pool: Pool, seed: int
    ) -> tuple[list[list[Demo]], MethodFacts, Spent]:
        model = self._model_for(method.name)
        with self._context(model, seed) as (context, resources, spent):
            setting = Setting(pool.task, self._builder.settings, context, model, spent)
            if isinstance(method, Oracle):
                selection = Selection(
                    method.ceiling.rank(setting) if setting.prompt.k else [[] for _ in pool.task.rows]
                )
            else:
                selection = setting.retrieve(method, setting.prompt.k)
        _warn_of_repeats(self._task.name, method.name, selection.ranked)
        used = MethodFacts(
            retriever=method.name,
            options=method.options,
            encoders=resources.encoders,
            cross_encoders=sorted(resources.cross_encoders),
            checkpoints=self._checkpoints(resources),
            ceiling=isinstance(method, Oracle),
            annotation=pool.facts,
            folds=selection.folds,
            classifier_encoder=None if isinstance(method, Oracle) else method.trait("classifier_encoder"),
            ridge=self._ridge,
        )
        return selection.ranked, used, spent

    def _annotate(self, stage: Stage | None, seed: int, draw: int | None) -> Pool:
        if stage is None:
            return Pool(self._task)
        demos, annotator = drawn(self._task.pool, stage.budget, seed, draw), stage.annotator
        rows, targets = [Query(demo.id, demo.text, demo.choices) for demo in demos], [demo.target for demo in demos]
        with self._context(self._model_for(annotator.name), seed) as (context, resources, spent):
            chosen = choose(stage, context, rows, targets.__getitem__)
        used = AnnotationFacts(
            annotator=annotator.name,
            origin=stage.origin,
            options=annotator.options,
            encoders=resources.encoders,
            checkpoints=self._checkpoints(resources),
            chosen=[demos[position].id for position in chosen.positions],
            approximation=chosen.approximation,
            draw=draw,
        )
        # A new Task finds its twins again. The rows keep their order, so a budget of the whole pool changes nothing.
        return Pool(replace(self._task, pool=[demos[position] for position in sorted(chosen.positions)]), used, spent)

    def _checkpoints(self, resources: Resources) -> list[CheckpointFacts]:
        return [
            trained.facts(self._task.key(row.query) for row in self._task.rows) for trained in resources.checkpoints
        ]

    def _model_for(self, asker: str) -> Model:
        return Withheld(self._model, asker) if self._model.meter.dry else self._model

    @contextmanager
    def _context(self, model: Model, seed: int) -> Iterator[tuple[Context, Resources, Spent]]:
        spent, start = Spent(), time.perf_counter()
        # Nothing that the plugin holds may lead to the task, and its gold answers.
        resources = Resources(
            self._opened, partial(ModelScorer, self._builder, model, self._builder.settings.k, seed, spent)
        )
        yield self.context(seed, resources), resources, spent
        spent.seconds = round(time.perf_counter() - start, 3)


def _warn_of_repeats(task: str, method: str, ranked: list[list[Demo]]) -> None:
    """Rows that a pool holds several times tie with each other, and can fill a prompt between them."""
    shown = sum(map(len, ranked))
    repeats = shown - sum(len({(input_key(demo.text), demo.target) for demo in demos}) for demos in ranked)
    if repeats > _REPEATS_TO_WARN_AT * shown:
        log.warning(
            f"{task}, {method}: {repeats:,} of {shown:,} demonstrations repeat another in the same prompt. "
            "Remove the repeated rows from the pool, or use dpp, which prefers variety."
        )

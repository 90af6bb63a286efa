"""Selections that read the gold answers. They show what there is to gain, and are never ranked.

A ceiling is not a retriever. Only the classes named here are handed a task, so no plugin can become one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from kshot.data.task import Task
from kshot.evaluation.cross_fitting import Selection, select
from kshot.models.base import Model
from kshot.models.cache import Spent
from kshot.plugin import Context, Demo, Retriever
from kshot.selection.feedback import Feedback
from kshot.selection.method import Method
from kshot.selection.registry import CEILINGS, built_in, resolve, summary
from kshot.settings import PromptSettings, whole_number


@dataclass(frozen=True)
class Setting:
    """What a ceiling chooses in."""

    task: Task
    prompt: PromptSettings
    context: Context
    model: Model
    spent: Spent

    def retrieve(self, method: Method[Retriever], k: int) -> Selection:
        own_rows, queries = {} if self.prompt.allow_overlap else self.task.twins, [row.query for row in self.task.rows]
        return select(method, self.context, self.task.pool, queries, k, own_rows)


class Ceiling(ABC):
    @abstractmethod
    def rank(self, setting: Setting) -> list[list[Demo]]:
        """For each row of the task, up to k demonstrations, best first. k is at least 1."""


class Leak(Ceiling):
    """The evaluation row itself with its gold answer, and then random rows. It measures copying."""

    def rank(self, setting: Setting) -> list[list[Demo]]:
        others = setting.retrieve(resolve("random"), setting.prompt.k - 1).ranked
        return [[row.answered(), *demos] for row, demos in zip(setting.task.rows, others, strict=True)]


class BestFeedback(Ceiling):
    """Of a shortlist, the rows that each make the gold answer likeliest in a one-shot prompt."""

    def __init__(self, shortlist: int = 50, by: str = "bm25") -> None:
        self._shortlist, self._by = whole_number("The shortlist of oracle-feedback", shortlist, 1), resolve(by)

    def rank(self, setting: Setting) -> list[list[Demo]]:
        task, k = setting.task, setting.prompt.k
        size = max(self._shortlist, k)
        # A retriever may return fewer rows than it is asked for, but a uniform draw of all of them is all of them.
        shortlists = setting.retrieve(self._by if size < len(task.pool) else resolve("random"), size).ranked
        pairs = [(row.answered(), demo) for row, demos in zip(task.rows, shortlists, strict=True) for demo in demos]
        feedback = Feedback(task.definition, task.template, setting.model, setting.spent, setting.prompt.max_tokens)
        scores = iter(feedback.scores(pairs))
        position_of = {demo.id: position for position, demo in enumerate(task.pool)}
        ranked = [sorted((-next(scores), position_of[demo.id]) for demo in demos) for demos in shortlists]
        return [[task.pool[position] for _, position in rows[:k]] for rows in ranked]


_CEILINGS = dict(zip(CEILINGS, (BestFeedback, Leak), strict=True))


@dataclass(frozen=True)
class Oracle:
    """A ceiling with its options, where a retriever has a Method."""

    name: str
    options: dict[str, Any]
    ceiling: Ceiling


def resolve_any(spec: Any) -> Method[Retriever] | Oracle:
    """What `-r` names."""
    if isinstance(spec, str) and (method := built_in(spec, _CEILINGS)):
        return Oracle(method.name, method.options, method.make())
    return resolve(spec)


def with_ceilings(retrievers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For `kshot list retrievers`."""
    return [
        *({**retriever, "ceiling": False} for retriever in retrievers if retriever["name"] not in _CEILINGS),
        *({**summary(name, kind), "ceiling": True} for name, kind in _CEILINGS.items()),
    ]

"""How much one demonstration z helps a model to the gold answer y of an input x (Li et al., 2023):

    generation:                       s(z) = log p(y | z, x)
    classification, multiple choice:  s(z) = log p(y | z, x) - log sum over the choices y' of p(y' | z, x)

It reads gold answers, so it serves trainers and ceilings, and is never lent to a retriever.
"""

import math
from collections.abc import Sequence
from typing import cast

from scipy.special import logsumexp

from kshot.data.definition import Definition, Template
from kshot.io.progress import progress
from kshot.models.base import Model, Score, Scoring
from kshot.models.cache import CachedModel, Spent
from kshot.plugin import Demo, Query
from kshot.prompting.builder import PromptBuilder
from kshot.settings import PromptSettings

DemoPair = tuple[Demo, Demo]
"""The input with its gold answer, and the candidate."""


class Feedback:
    def __init__(
        self, task: Definition, template: Template, model: Model, spent: Spent, max_tokens: int | None = None
    ) -> None:
        self._name, self._tokenizer, self._model = task.name, model.tokenizer, CachedModel(model, spent)
        self._builder = PromptBuilder(task, template, model.tokenizer, PromptSettings(max_tokens=max_tokens))
        self._spent = spent

    def requests(self, pairs: Sequence[DemoPair]) -> list[Scoring | None]:
        """Each pair's one-shot prompt, or None where it does not fit the token budget."""
        requests = []
        with progress(f"Building one-shot prompts for {self._name}", len(pairs)) as advance:
            for row, candidate in pairs:
                request = self._builder.scoring_of(Query(row.id, row.text, row.choices or (row.target,)), [candidate])
                size = self._tokenizer.size(request)
                requests.append(request if size <= self._builder.budget else None)
                self._spent.tokens += size if requests[-1] else 0
                advance(1)
        return requests

    def scores(self, pairs: Sequence[DemoPair], rule: str = "normalised") -> list[float]:
        """s(z) for each pair, or minus infinity where it does not fit.

        The rules "sum" and "mean" take the gold answer's log-probability alone, in all or per token.
        """
        requests = self.requests(pairs)
        answers = self._model.answer(filter(None, requests))
        return [
            _score(row, cast("list[Score]", answers[request]), rule) if request else -math.inf
            for (row, _), request in zip(pairs, requests, strict=True)
        ]


def _score(row: Demo, scores: Sequence[Score], rule: str) -> float:
    gold = scores[row.choices.index(row.target) if row.choices else 0]
    if rule == "normalised" and row.choices:
        return gold.logprob - float(logsumexp([score.logprob for score in scores]))
    return gold.logprob / (gold.tokens if rule == "mean" else 1)

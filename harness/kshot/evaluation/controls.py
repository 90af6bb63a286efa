"""What a task's rows score with no language model, which shows how much of a score the pool alone explains.

The classifier reads words and characters, so that it needs no download. Beside a retriever that has opened a sentence
encoder, a second classifier has that encoder too. A record's controls thus depend on no other retriever of the run.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from kshot.data.task import Task
from kshot.evaluation.cross_fitting import folds
from kshot.plugin import Context, Demo, Query
from kshot.predictor import CLASSIFIER, COPY, MAJORITY, VOTE, WITH_ENCODER, Guess, Predictor
from kshot.results.records import MethodFacts
from kshot.selection.resources import OpenEncoders, Resources


def controls_of(kind: str, method: MethodFacts) -> list[str]:
    """Multiple choice has none, since each question has options of its own."""
    classifiers = [CLASSIFIER, WITH_ENCODER] if method.encoder_for(WITH_ENCODER) else [CLASSIFIER]
    return {"generation": [COPY], "classification": [MAJORITY, *classifiers, VOTE]}.get(kind, [])


class Controls:
    """The guesses for one task and pool. A classifier is fitted when it is first needed, once for all retrievers."""

    def __init__(self, task: Task, opened: OpenEncoders, allow_overlap: bool) -> None:
        self._task = task
        self._own_rows = {} if allow_overlap else task.twins
        self._context = Context(task.name, task.definition.instruction, 0, Resources(opened))
        self._predictor = Predictor(task.pool, self._context)
        self._chances = cache(self._classify)

    def guesses(self, query: Query, method: MethodFacts, demos: Sequence[Demo]) -> dict[str, Guess]:
        """By control. `demos` are those of the query's prompt, best first."""
        if self._task.definition.kind == "generation":  # to estimate all its answers would take too long
            return {COPY: self._predictor.guess(COPY, {}, demos)} if demos else {}
        if not (controls := controls_of(self._task.definition.kind, method)):
            return {}
        # An analysis may have moved the query to another template, which has other words for the labels.
        guesses, labels = {}, self._task.rows[0].query.choices
        ours = [replace(demo, target=labels[query.choices.index(demo.target)]) for demo in demos]
        for control in controls:
            if demos or control != VOTE:
                guess = self._predictor.guess(control, self._chances(method.encoder_for(control))[query.id], ours)
                guesses[control] = guess._replace(label=query.choices[labels.index(guess.label)])
        return guesses

    def _classify(self, encoder: str | None) -> dict[str, dict[str, float]]:
        """By the query's id. A classifier is cross-fitted just as retrievers are."""
        pool, queries = self._task.pool, [row.query for row in self._task.rows]
        strangers = [query for query in queries if query.id not in self._own_rows]
        chances: dict[str, dict[str, float]] = {query.id: {} for query in queries}
        for rows, asked in ((pool, strangers), *folds(pool, queries, self._own_rows)):
            if rows and asked:
                found = Predictor(rows, self._context).chances(asked, encoder)
                chances |= zip((query.id for query in asked), found, strict=True)
        return chances

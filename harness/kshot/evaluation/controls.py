"""What a task's rows score with no language model, which shows how much of a score the pool alone explains.

The classifier reads words and characters, so that it needs no download. Beside a retriever that has opened a sentence
encoder, a second classifier has that encoder too. A record's controls thus depend on no other retriever of the run.
In generation there are classifiers only where the answers recur.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from kshot.data.task import Task
from kshot.evaluation.cross_fitting import folds
from kshot.plugin import Context, Demo, Query
from kshot.predictor import CLASSIFIER, COPY, MAJORITY, VOTE, WITH_ENCODER, Guess, Predictor, answers_recur
from kshot.results.records import MethodFacts


def controls_of(kind: str, method: MethodFacts) -> list[str]:
    """Multiple choice has none, since each question has options of its own."""
    classifiers = [CLASSIFIER, WITH_ENCODER] if method.encoder_for(WITH_ENCODER) else [CLASSIFIER]
    return {"generation": [*classifiers, COPY], "classification": [MAJORITY, *classifiers, VOTE]}.get(kind, [])


class Controls:
    """The guesses for one task and pool. A classifier is fitted when it is first needed, once for all retrievers."""

    def __init__(self, task: Task, context: Context, allow_overlap: bool) -> None:
        self._task, self._context = task, context
        self._own_rows = {} if allow_overlap else task.twins
        self._predictor = Predictor(task.pool, context, task.definition.abstains_with(task.template))
        self._chances = cache(self._classify)
        self.classifies = task.definition.kind != "generation" or answers_recur(task.pool)

    def guesses(self, query: Query, method: MethodFacts, demos: Sequence[Demo]) -> dict[str, Guess]:
        """By control. `demos` are those of the query's prompt, best first."""
        if not self.classifies:
            return {COPY: self._predictor.guess(COPY, {}, demos)} if demos else {}
        if not (controls := controls_of(self._task.definition.kind, method)):
            return {}
        # An analysis may have moved the query to another template, which has other words for the labels.
        labels = self._task.rows[0].query.choices
        ours, theirs = dict(zip(query.choices, labels, strict=True)), dict(zip(labels, query.choices, strict=True))
        demos, guesses = [replace(demo, target=ours.get(demo.target, demo.target)) for demo in demos], {}
        for control in controls:
            if demos or control not in (VOTE, COPY):
                guess = self._predictor.guess(control, self._chances(method.encoder_for(control))[query.id], demos)
                guesses[control] = guess._replace(label=theirs.get(guess.label, guess.label))
        return guesses

    def classified(self, encoder: str | None) -> list[Guess]:
        """The classifier's guess for each of the task's rows."""
        return [self._predictor.guess(CLASSIFIER, self._chances(encoder)[row.query.id], []) for row in self._task.rows]

    def confidences_left_out(self, encoder: str | None) -> list[float]:
        """Those that the classifier of the whole pool has in new inputs like its rows."""
        left_out = self._predictor.classifier(encoder).chances_left_out()
        return [self._predictor.guess(CLASSIFIER, chances, []).confidence for chances in left_out]

    def _classify(self, encoder: str | None) -> dict[str, dict[str, float]]:
        """By the query's id. A classifier is cross-fitted just as retrievers are."""
        pool, queries = self._task.pool, [row.query for row in self._task.rows]
        strangers = [query for query in queries if query.id not in self._own_rows]
        chances: dict[str, dict[str, float]] = {query.id: {} for query in queries}
        for rows, asked in ((pool, strangers), *folds(pool, queries, self._own_rows)):
            if rows and asked:
                found = Predictor(rows, self._context, self._predictor.abstain).chances(asked, encoder)
                chances |= zip((query.id for query in asked), found, strict=True)
        return chances

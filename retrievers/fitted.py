"""Predict the query's answer from the pool's own pairs, and retrieve the rows that show it.

Y has a row of features for each answer of the pool: its labels, or the 1- to 4-grams of its skeleton. Kernel ridge
regression gives p, the chance that the query's answer has each feature. With weights w on the features, add k times the
row d with the largest

    gain(d) / max gain + s k(q, d) / max k

For one label, gain(d) = Y_d . w. Otherwise it is Y_d . w / (|Y_d| + sum p), which with w = p is half an expected F1
between d's answer and the query's. w starts as p, or as its square, which heeds the sure features most. After each
pick, it may be lowered on the features that d has shown.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from sys import intern
from typing import NamedTuple

import numpy as np

from kshot.plugin import DEFAULT_ENCODER, Chances, Context, Demo, KernelRidge, Query, log, top, unknown
from kshot.retrievers.greedy import best
from kshot.retrievers.skeletons import Skeletons


class _Weights(NamedTuple):
    power: int  # w starts as p to this power
    left: float  # the share of w that is left on a feature once it is shown
    s: float


_FOR_LABELS = {"likeliest": _Weights(2, 1.0, 0.3), "plausible": _Weights(1, 0.25, 0.3)}
_FOR_TEXT = {"likeliest": _Weights(2, 0.35, 0.05), "plausible": _Weights(1, 0.5, 0.1)}
_LONGEST_NGRAM = 4


class Fitted:
    """Rows that show the answer which a model of the pool, fitted in seconds, expects of the query."""

    nested = True

    def __init__(self, encoder: str = DEFAULT_ENCODER, show: str = "likeliest", prefix: str | None = None) -> None:
        if show not in _FOR_LABELS:
            raise unknown("value of show", show, _FOR_LABELS)
        self.classifier_encoder, self._show, self._prefix = None if encoder in (None, "none") else encoder, show, prefix

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        self._one_label, self._weights, skeleton = bool(pool[0].choices), _FOR_LABELS[self._show], None
        answers: Sequence[Collection[str]]
        if self._one_label:
            answers = [{demo.target} for demo in pool]
        elif context.answers == "set":
            answers = [{label.strip('[]"') for label in demo.target.split(", ")} for demo in pool]  # or a JSON list
        else:
            skeletons = Skeletons(pool)
            answers = _shared(ngrams(skeletons.of_answer(demo)) for demo in pool)
            self._weights, skeleton = _FOR_TEXT[self._show], skeletons.of_input
        if reason := _unlearnable(pool, answers):
            log.warning("fitted ranks the rows of %s by similarity alone, since %s.", context.task, reason)
            answers, skeleton = [() for _ in pool], None
        texts = [demo.text for demo in pool]
        self._model = KernelRidge(
            texts, answers, context, self.classifier_encoder, prefix=self._prefix, skeleton=skeleton, neighbours=500
        )

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        return [self._choose(estimate, k) for estimate in self._model.estimates([query.text for query in queries])]

    def _choose(self, estimate: Chances, k: int) -> list[int]:
        Y, (similarity, p), (power, left, s) = self._model.Y, estimate, self._weights
        if not p.any():
            return list(top(similarity, k).tolist())
        w, sizes = p**power, 1 if self._one_label else np.diff(Y.indptr) + p.sum()
        chosen: list[int] = []
        while len(chosen) < min(k, len(similarity)):
            gains = Y @ w / sizes
            gains[chosen] = 0
            scores = gains / (gains.max() or 1) + s * similarity / (similarity.max() or 1)
            scores[chosen] = -np.inf
            chosen.append(d := int(best(scores)[0]))
            w[Y.indices[Y.indptr[d] : Y.indptr[d + 1]]] *= left
        return chosen


def ngrams(words: Sequence[str]) -> set[str]:
    return {" ".join(words[at : at + n]) for n in range(1, _LONGEST_NGRAM + 1) for at in range(len(words) - n + 1)}


def _shared(answers: Iterable[set[str]]) -> list[list[str]]:
    """Of each answer, the features that another has too: nothing can be learnt about the rest."""
    held = [tuple(map(intern, answer)) for answer in answers]  # a large pool's copies would fill the memory
    rows_with = Counter(chain.from_iterable(held))
    return [[feature for feature in answer if rows_with[feature] > 1] for answer in held]


def _unlearnable(pool: Sequence[Demo], answers: Sequence[Collection[str]]) -> str | None:
    if len({frozenset(demo.choices) for demo in pool}) > 1:
        return "each has options of its own, so that one row's answer tells nothing of another's"
    if sum(map(len, answers)) == len(set(chain.from_iterable(answers))):
        return "the pool is too small to learn from: no two answers have anything in common"
    return None

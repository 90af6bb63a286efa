"""Predict the query's answer from the pool's own pairs, and retrieve the rows that show it.

Y has a row of features for each answer of the pool: its labels, or its 1- to 4-grams, both as written and with its
values masked. Kernel ridge regression gives p, the chance that the query's answer has each feature. With weights w on
the features, add k times the row d with the largest

    gain(d) / max gain + s k(q, d) / max k

For one label, gain(d) = Y_d . w. Otherwise it is Y_d . w / (|Y_d| + sum p), which with w = p is half an expected F1
between d's answer and the query's. w starts as p, or as its square, which heeds the sure features most. After each
pick, it may be lowered on the features that d has shown.

For text, the pool chooses whether the n-grams as written count, and how far w is lowered: each row in turn is left out,
and the weights win under which the other rows show most of its answer.
"""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from kshot.plugin import (
    DEFAULT_ENCODER,
    WRITTEN,
    Chances,
    Context,
    Demo,
    Floats,
    KernelRidge,
    Query,
    answer_features,
    log,
    top,
    unknown,
)
from kshot.retrievers.greedy import best


class _Weights(NamedTuple):
    power: float  # w starts as p to this power
    left: float  # the share of w that is left on a feature once it is shown
    s: float
    written: float = 0  # 1 if the n-grams as written count too, beside the masked ones


_FOR_LABELS = {"likeliest": _Weights(2, 1.0, 0.3), "plausible": _Weights(1, 0.25, 0.3)}
_FOR_TEXT = {  # the first of each is the default
    show: [_Weights(power, left, 0.1, written) for written in (0, 1) for left in lefts]
    for show, power, lefts in (("likeliest", 2, (0.7, 0.5, 0.85)), ("plausible", 1, (0.5, 0.35)))
}
_FIXED_FOR_TEXT = {"likeliest": _Weights(2, 0.35, 0.05), "plausible": _Weights(1, 0.5, 0.1)}
_ROWS_LEFT_OUT, _SHOWN, _LEAST_LEFT_OUT = 200, 4, 20
_TOO_FEW, _ENOUGH = 20, 100  # labelled rows


class Fitted:
    """Rows that show the answer which a model of the pool, fitted in seconds, expects of the query."""

    nested = thread_safe = True

    def __init__(self, encoder: str = DEFAULT_ENCODER, show: str = "likeliest", prefix: str | None = None) -> None:
        if show not in _FOR_LABELS:
            raise unknown("value of show", show, _FOR_LABELS)
        self.classifier_encoder = None if encoder in (None, "none") else encoder
        self._show, self._prefix = show, prefix

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        (kind, answers, skeleton), labels = answer_features(pool, context), context.labels
        self._one_label, fixed = kind == "labels", context.ridge == "fixed"
        if reason := _unlearnable(pool, answers):
            log.warning("fitted ranks the rows of %s by similarity alone, since %s.", context.task, reason)
            kind, answers, skeleton, labels = "nothing", [() for _ in pool], None, {}
        self._model = KernelRidge(
            [demo.text for demo in pool],
            answers,
            context,
            self.classifier_encoder,
            prefix=self._prefix,
            skeleton=skeleton,
            labels=labels,
            neighbours=500 if fixed else None,
            name=kind,
        )
        # For the masked n-grams, and then for all: which features they are, and how many each row has.
        written = np.array([bool(skeleton) and feature.startswith(WRITTEN) for feature in self._model.features], bool)
        self._kinds = [(kind, self._model.Y @ kind.astype(np.float64)) for kind in (~written, np.ones_like(written))]
        self._trust = 1.0
        if skeleton is None:
            self._weights = _FOR_LABELS[self._show]
            if self._one_label and not fixed:  # a classifier of a few rows would mislead the model
                self._trust = float(np.interp(len(pool), (_TOO_FEW, _ENOUGH), (0, 1)))
        elif fixed:
            self._weights = _FIXED_FOR_TEXT[self._show]
        else:
            self._weights = _Weights(*context.lasting(f"weights of fitted, {self._show}", self._best_weights).tolist())

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        estimates = self._model.estimates([query.text for query in queries])
        return [self._choose(estimate, k, self._weights) for estimate in estimates]

    def _choose(self, estimate: Chances, k: int, weights: _Weights) -> list[int]:
        Y = self._model.Y
        similarity, p = estimate
        power, left, s, written = weights
        counts, lengths = self._kinds[int(written)]
        p = p * counts
        if not p.any() or not self._trust:
            return list(top(similarity, k).tolist())
        if len(rows := np.flatnonzero(similarity >= 0)) < len(similarity):  # the others are left out
            Y, similarity, lengths = Y[rows], similarity[rows], lengths[rows]
        w = p**power
        sizes = 1 if self._one_label else lengths + p.sum()
        chosen: list[int] = []
        while len(chosen) < min(k, len(rows)):
            gains = Y @ w / sizes
            gains[chosen] = 0
            scores = self._trust**2 * gains / (gains.max() or 1) + s * similarity / (similarity.max() or 1)
            scores[chosen] = -np.inf
            chosen.append(d := int(best(scores)[0]))
            w[Y.indices[Y.indptr[d] : Y.indptr[d + 1]]] *= left
        return list(rows[chosen].tolist())

    def _best_weights(self) -> Floats:
        candidates = _FOR_TEXT[self._show]
        shown = [
            [self._shown(row, self._choose(estimate, _SHOWN, weights)) for weights in candidates]
            for row, estimate in self._model.left_out(_ROWS_LEFT_OUT)
        ]
        winner = int(np.mean(shown, axis=0).round(9).argmax()) if len(shown) >= _LEAST_LEFT_OUT else 0
        return np.array(candidates[winner], dtype=np.float64)

    def _shown(self, row: int, chosen: list[int]) -> float:
        """The share of the row's n-grams that any chosen row has, plus their mean F1 with it: masked, and all."""
        Y, total = self._model.Y, 0.0
        for counts, _ in self._kinds:
            features = (Y.indices[Y.indptr[d] : Y.indptr[d + 1]] for d in (row, *chosen))
            own, *others = (set(columns[counts[columns]].tolist()) for columns in features)
            if own and others:
                total += len(own & set().union(*others)) / len(own)
                total += sum(2 * len(own & other) / (len(own) + len(other)) for other in others) / len(others)
        return total


def _unlearnable(pool: Sequence[Demo], answers: Sequence[Collection[str]]) -> str | None:
    if len({frozenset(demo.choices) for demo in pool}) > 1:
        return "each has options of its own, so that one row's answer tells nothing of another's"
    if sum(map(len, answers)) == len(set(chain.from_iterable(answers))):
        return "the pool is too small to learn from: no two answers have anything in common"
    return None

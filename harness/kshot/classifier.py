"""The probability of each of the pool's answers for an input, by kernel ridge regression on the answers' features.

An answer's score s is the regression's estimate for its label or, if it has several features, its expected F1. With
x = log(s + 0.03) for the best answer and y the same for the next, the best one is right with the probability

    logistic(a + b x + c y)

The other answers share the rest as (s + 0.03)^3, less what goes to answers that the pool lacks. Where a label is for
inputs that fit no other, the chance of that is a logistic function of the similarity to the nearest row. All the
numbers are fitted on rows that the regression left out. A row without the others of its label shows how far from the
pool an input lies that fits none.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kshot.plugin import Chances, Context, Demo, Floats, KernelRidge, answer_features, top

_FLOOR = 0.03
_LISTED = 200  # answers
_ROWS_LEFT_OUT = 2000
_WITHOUT_ROWS = np.array([0, 1.5, -1.5])  # a, b and c
_PULL = 2
_STRANGERS = 0.1  # the share of inputs that are taken to fit no label
_TIE_BREAK = 0.01  # the weight of similarity among answers whose features are alike


class Classifier:
    """It reads words and, with an encoder, embeddings. `abstain` is the label for an input that fits no other."""

    def __init__(self, pool: Sequence[Demo], context: Context, encoder: str | None, abstain: str | None) -> None:
        kind, features, skeleton = answer_features(pool, context)
        texts, self._abstain, self._one_label = [demo.text for demo in pool], abstain, kind == "labels"
        self._ridge = KernelRidge(
            texts, features, context, encoder, skeleton=skeleton, labels=context.labels, name=kind
        )
        self._answers = self._ridge.features if self._one_label else list(dict.fromkeys(demo.target for demo in pool))
        column_of = {answer: column for column, answer in enumerate(self._answers)}
        self._columns = np.array([column_of[demo.target] for demo in pool])
        numbers = context.lasting(f"calibration with {encoder}", self._calibration)
        self._for_the_best, self._for_strangers, self._share_listed = numbers[:3], numbers[3:5], numbers[5]

    def chances(self, texts: Sequence[str]) -> Iterator[dict[str, float]]:
        """For each text, the probabilities of its likeliest answers, the likeliest first."""
        return map(self._chances, self._ridge.estimates(texts))

    def chances_left_out(self) -> Iterator[dict[str, float]]:
        """The same for rows of the pool, each as if it were a new input."""
        return (self._chances(estimate) for _, estimate in self._ridge.left_out(_ROWS_LEFT_OUT))

    def _chances(self, estimate: Chances) -> dict[str, float]:
        scores = self._scores(estimate)
        best = top(scores.round(6), _LISTED)
        first, others = _logistic(_evidence(scores[best]), self._for_the_best), (scores[best[1:]] + _FLOOR) ** 3
        shares = np.append(first, (1 - first) * self._share_listed * others / others.sum())
        strange = _logistic([1, estimate.similarity.max()], self._for_strangers) if self._abstain else 0
        shares *= 1 - strange
        chances = dict(zip((self._answers[column] for column in best), shares.tolist(), strict=True))
        if self._abstain is not None:
            chances[self._abstain] = chances.get(self._abstain, 0) + strange
        return chances

    def _scores(self, estimate: Chances) -> Floats:
        """For each answer. A row that was left out has a negative similarity, and gives none."""
        Y, (similarity, p) = self._ridge.Y, estimate
        if self._one_label:
            return p
        f1 = 2 * (Y @ p) / np.maximum(np.diff(Y.indptr) + p.sum(), 1)
        scores = np.zeros(len(self._answers))
        np.maximum.at(scores, self._columns, np.where(similarity < 0, 0, f1 + _TIE_BREAK * similarity))
        return scores

    def _calibration(self) -> Floats:
        evidence, right, listed, nearest = [], [], [], []
        # An answer with several features is compared with every row's, which takes long in a large pool.
        most = _ROWS_LEFT_OUT if self._one_label else np.clip(10**7 // len(self._columns), 300, _ROWS_LEFT_OUT)
        for row, estimate in self._ridge.left_out(int(most)):
            scores, own = self._scores(estimate), self._columns[row]
            best = top(scores.round(6), _LISTED)
            known = own in best and (self._one_label or scores[own] > 0)  # else only this row has its answer
            evidence.append(_evidence(scores[best]))
            right.append(known and best[0] == own)
            listed.append(known)
            nearest.append([1, estimate.similarity.max()])
            nearest.append([1, estimate.similarity[self._columns != own].max(initial=0)])
        rows, hits = len(right), sum(right)
        for_the_best = _logistic_fit(evidence, right, [1] * rows, _WITHOUT_ROWS)
        for_strangers = np.array([np.log(_STRANGERS / (1 - _STRANGERS)), 0])
        if self._abstain:
            for_strangers = _logistic_fit(
                nearest, [False, True] * rows, [1 - _STRANGERS, _STRANGERS] * rows, for_strangers
            )
        return np.array([*for_the_best, *for_strangers, (sum(listed) - hits + 1) / (rows - hits + 1)]).round(4)


def _evidence(best_scores: Floats) -> list[float]:
    return [1, *np.log(np.append(best_scores, 0)[:2] + _FLOOR)]


def _logistic(x: Sequence[float], weights: Floats) -> float:
    return float(np.exp(-np.logaddexp(0, -(weights @ x))))


def _logistic_fit(X: Sequence[Sequence[float]], y: Sequence[bool], counts: Sequence[float], start: Floats) -> Floats:
    """Logistic regression, in which each row has a count. Where the rows are few, it stays near `start`."""
    from scipy.optimize import minimize

    if not len(y):
        return start
    inputs, signs = np.array(X), np.where(y, 1, -1)
    means, spreads = np.append(0, inputs.mean(axis=0)[1:]), np.append(1, inputs.std(axis=0)[1:].clip(len(y) ** -0.5))
    standard, known = (inputs - means) / spreads, inputs @ start

    def loss(shift: Floats) -> float:
        return float(np.logaddexp(0, -signs * (known + standard @ shift)) @ counts + _PULL * shift @ shift)

    # A slope keeps its sign, so that more evidence never makes for less confidence.
    bounds = [(None, None), *((-slope / 2, None) if slope > 0 else (None, -slope) for slope in (start * spreads)[1:])]
    weights: Floats = minimize(loss, np.zeros(len(start)), method="L-BFGS-B", bounds=bounds).x / spreads
    weights[0] -= weights @ means
    return start + weights

"""Macro-F1, as scikit-learn's: the mean F1 over the labels that occur as a gold answer or as a prediction."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kshot.data.metric import RESAMPLES, Outcome, WeightedScore
from kshot.plugin import Floats

_ENOUGH = 3  # rows of a label
_BIASES = 2  # that are allowed for, since the estimate of one is itself low on few rows
_RARE_LABELS = 3  # that an interval can bear


@dataclass(frozen=True)
class MacroF1:
    name: str
    binary: bool = False
    resamples: int = RESAMPLES

    def scorer(self, outcomes: Sequence[Outcome]) -> WeightedScore:
        from scipy.sparse import csr_array

        labels: dict[str, int] = {}
        gold = np.array([labels.setdefault(outcome.references[0].strip(), len(labels)) for outcome in outcomes])
        said = np.array([labels.setdefault(outcome.prediction.strip(), len(labels)) for outcome in outcomes])
        # Sparse, because generated answers can bring as many labels as there are rows.
        rows, shape = np.arange(len(outcomes)), (len(labels), len(outcomes))
        is_gold, is_said = (csr_array((np.ones(len(rows)), (label, rows)), shape=shape) for label in (gold, said))
        hits, mentions = is_gold * is_said, is_gold + is_said

        def score(weights: Floats) -> Floats:
            columns = np.ascontiguousarray(weights.T)
            mentioned = mentions @ columns
            f1 = np.divide(2 * (hits @ columns), mentioned, out=np.zeros_like(mentioned), where=mentioned > 0)
            return np.asarray(f1.sum(axis=0) / np.count_nonzero(mentioned, axis=0))

        return score

    def margins(self, outcomes: Sequence[Outcome], weight: float) -> tuple[float, float] | str:
        """From each label's own interval, since a label without a hit varies in no resample.

        A label's F1 is 2J / (1 + J), where J is the share of hits among the rows that have or predict it, which has
        Wilson's interval. The labels' margins add in squares, twice over, since each error counts against two labels.
        """
        from kshot.stats.intervals import wilson

        pairs = [(outcome.references[0].strip(), outcome.prediction.strip()) for outcome in outcomes]
        rows, hits = Counter(gold for gold, _ in pairs), Counter(gold for gold, said in pairs if gold == said)
        mentions = rows + Counter(said for gold, said in pairs if gold != said)
        if len(mentions) == 1:
            return "only one label occurs, and a single error would halve macro-F1. Use more rows, or accuracy"
        if (rare := sum(rows[label] * weight < _ENOUGH for label in mentions)) > _RARE_LABELS:
            return (
                f"{rare} of {len(mentions)} labels have fewer than {_ENOUGH} rows, which biases macro-F1. "
                "Use more rows, or accuracy"
            )
        hit, n = np.array([(hits[label], count) for label, count in mentions.items()]).T * weight
        f1, low, high = (2 * j / (1 + j) for j in (hit / n, *np.array([*map(wilson, hit / n, n)]).T))
        below, above = (np.linalg.norm(side) * min(2, len(n)) ** 0.5 / len(n) for side in (f1 - low, high - f1))
        bias = -np.mean(f1 * (1 - f1 / 2) * (1 - f1) / np.maximum(n, 1))  # of that concave function, to second order
        return float(below), float(above - _BIASES * bias)

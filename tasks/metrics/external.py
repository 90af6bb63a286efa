"""Metrics of the `evaluate` library, named evaluate:NAME_OR_FOLDER[:KEY].

They declare neither their scale nor their direction, so each is tried on a few known rows when it is loaded.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from numbers import Real
from pathlib import Path
from statistics import fmean
from typing import Any
from warnings import catch_warnings

import numpy as np

from kshot.data.metric import EVALUATE, RESAMPLES, Metric, Outcome, WeightedScore
from kshot.errors import KshotError, first_line, unknown
from kshot.plugin import Floats
from kshot.tasks.metrics.mean import Once, RecordedMean, mean_of

RECOMPUTATIONS = 200  # a metric that gives only a total must be computed again for each resample

_WRAP = "Choose another metric, or adapt this one in a folder of your own and name that."
_NUMBERINGS = ((0, 1, 2), (1, 2, 0), (2, 0, 1))
_SENTENCES = (
    "The ferry leaves the harbour at noon .",
    "Snow closed both roads over the pass .",
    "A baker opened her second shop today .",
)
_UNEVEN_TRIAL = (
    Outcome(_SENTENCES[0], (_SENTENCES[0],), _SENTENCES[0]),
    Outcome("The ferry leaves", (_SENTENCES[0],), _SENTENCES[1]),
    Outcome("Snow closed both roads at noon and opened her second shop .", (_SENTENCES[1],), _SENTENCES[2]),
)
_ROWS_TO_CHECK = 16


def load(name: str, folders: Sequence[Path]) -> Metric:
    address = name.removeprefix(EVALUATE)
    keyed = re.fullmatch(r"(.+):([^:/\\]+)", address)
    source, key = keyed.groups() if keyed else (address, None)
    module = _module(source, folders)
    # A metric may accept several layouts. One with a list of references loses none of them.
    layouts = module.features if isinstance(module.features, list) else [module.features]
    features = max(layouts, key=lambda layout: hasattr(layout.get("references"), "feature"))
    metric = External(name, module, features)
    if not {"predictions", "references"} <= set(features) <= {"predictions", "references", "sources"} or not all(
        re.match("string|large_string|u?int", _dtype(feature)) for feature in features.values()
    ):
        raise KshotError(f"{name} takes {features}, but kshot has only texts or labels to give. Choose another metric.")
    metric = _calibrated(metric, key)
    return RecordedMean(name, Once(metric.each)) if metric.per_row else Total(metric)


class Total:
    """A metric that gives one number for all rows. If that proves to be their mean, each row is scored once."""

    binary = False

    def __init__(self, metric: "External") -> None:
        self.name, self.facts = metric.name, dict[str, str]()
        self._total, self._total_of_few = metric.total, cache(metric.total)
        self._alone = Once(lambda outcomes: [metric.total([outcome]) for outcome in outcomes])
        self._is_mean = self._adds_up(_UNEVEN_TRIAL)

    @property
    def resamples(self) -> int:
        return RESAMPLES if self._is_mean else RECOMPUTATIONS

    def scores(self, outcomes: Sequence[Outcome]) -> list[float] | None:
        # The trial's rows are not enough: F1 over the items of all lists is a mean wherever each list has one item.
        self._is_mean = self._is_mean and self._adds_up(outcomes)
        return self._alone.many(outcomes) if self._is_mean else None

    def scorer(self, outcomes: Sequence[Outcome]) -> WeightedScore:
        if scores := self.scores(outcomes):
            return mean_of(scores)

        def score(weights: Floats) -> Floats:
            samples = (np.repeat(np.arange(len(outcomes)), counts.astype(int)).tolist() for counts in weights)
            return np.array([self._total([outcomes[row] for row in sample]) for sample in samples])

        return score

    def _adds_up(self, outcomes: Sequence[Outcome]) -> bool:
        """Whether the total is the mean of the rows' own scores, on rows from the worst to the best."""
        try:
            with catch_warnings(action="ignore"):  # about being given a single row
                ranked = sorted(outcomes, key=self._alone)
                places = np.linspace(0, len(ranked) - 1, min(len(ranked), _ROWS_TO_CHECK)).astype(int)
                some = tuple(ranked[at] for at in places)
                return len(some) < 2 or abs(self._total_of_few(some) - fmean(map(self._alone, some))) < 1e-10
        except KshotError:  # it cannot score a single row
            return False


@dataclass(frozen=True)
class External:
    name: str
    module: Any
    features: Mapping[str, Any]
    key: str = ""
    scale: float = 1
    per_row: bool = False

    @property
    def numbered(self) -> bool:
        return "int" in _dtype(self.features["predictions"])

    def each(self, outcomes: Sequence[Outcome]) -> list[float]:
        scores = [float(value) / self.scale for value in self.compute(outcomes)[self.key]]
        if not all(map(math.isfinite, scores)):
            raise KshotError(f"{self.name} gave a row a score that is no number. {_WRAP}")
        return scores

    def total(self, outcomes: Sequence[Outcome]) -> float:
        value = float(np.mean(self.compute(outcomes)[self.key])) / self.scale
        if not math.isfinite(value):
            raise KshotError(f"{self.name} gave {value} on {len(outcomes)} rows. Use more rows or another metric.")
        return value

    def compute(self, outcomes: Sequence[Outcome]) -> Mapping[str, Any]:
        predictions: list[Any] = [outcome.prediction for outcome in outcomes]
        references: list[list[Any]] = [list(outcome.references) for outcome in outcomes]
        if self.numbered:
            numbers = {label: number for number, label in enumerate(sorted(set(predictions).union(*references)))}
            predictions = [numbers[label] for label in predictions]
            references = [[numbers[label] for label in labels] for labels in references]
        listed = hasattr(self.features["references"], "feature")
        columns = {
            "predictions": predictions,
            "references": references if listed else [labels[0] for labels in references],
            "sources": [outcome.text for outcome in outcomes],
        }
        try:
            result = self.module.compute(**{column: columns[column] for column in self.features})
        except Exception as error:  # the metric's own code, which may raise anything
            raise KshotError(f"{self.name} failed: {first_line(error)}. {_WRAP}") from error
        return result if isinstance(result, Mapping) else {"score": result}


def _module(source: str, folders: Sequence[Path]) -> Any:
    try:
        import evaluate
    except ImportError as error:
        raise KshotError(
            f"Cannot import the evaluate library: {first_line(error)}. Run: pip install evaluate"
        ) from error
    path = next((str(folder / source) for folder in folders if source and (folder / source).exists()), source)
    try:
        return evaluate.load(path, keep_in_memory=True)
    except Exception as error:
        raise KshotError(
            f"Cannot load {EVALUATE}{source}: {first_line(error).rstrip('.')}. A name needs the Hugging Face hub; "
            "offline, name a folder NAME that holds the metric's NAME.py."
        ) from error


def _dtype(feature: Any) -> str:
    return str(getattr(getattr(feature, "feature", feature), "dtype", ""))


def _calibrated(metric: External, key: str | None) -> External:
    """The metric with its key and scale, or an error if its numbers would mislead."""
    perfect = _trial((0, 1, 2), (0, 1, 2))
    result = metric.compute(perfect)
    keys = [key for key, value in result.items() if _is_number(value) or _is_per_row(value, len(perfect))]
    if key is None:
        key = next((key for key in (metric.module.name, "score") if key in keys), keys[0] if len(keys) == 1 else None)
    if key is None:
        raise KshotError(f"{metric.name} has no single score. Write {metric.name}:KEY, with one of {keys}.")
    if key not in keys:
        raise unknown(f"score of {metric.name}", key, keys)
    metric = replace(metric, key=key, per_row=not _is_number(result[key]))

    best, worst = metric.total(perfect), metric.total(_trial((1, 2, 0), (0, 1, 2)))
    if best <= worst or not (0 < best < 1.001 or 20 < best < 100.1):
        raise KshotError(
            f"{metric.name} gives right answers {best:g} and wrong ones {worst:g}, but a score must rise "
            f"towards 1 or 100 as answers improve. {_WRAP}"
        )
    if metric.numbered:
        # The same predictions under three numberings of the labels.
        scores = [metric.total(_trial((a, a, b, b, b, c), (a, a, a, b, c, c))) for a, b, c in _NUMBERINGS]
        if np.ptp(scores) > 1e-9:
            raise KshotError(f"{metric.name} depends on how labels are numbered, and kshot's are words. {_WRAP}")
    return replace(metric, scale=100 if best > 20 else 1)


def _trial(predicted: Sequence[int], gold: Sequence[int]) -> list[Outcome]:
    return [
        Outcome(_SENTENCES[said], (_SENTENCES[right],), f"As we hear , {_SENTENCES[right]}")
        for said, right in zip(predicted, gold, strict=True)
    ]


def _is_number(value: object) -> bool:
    return isinstance(value, Real)


def _is_per_row(value: object, rows: int) -> bool:
    return isinstance(value, list | np.ndarray) and np.shape(value) == (rows,) and all(map(_is_number, value))

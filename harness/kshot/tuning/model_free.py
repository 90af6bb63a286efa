"""The best way to answer with no model, and the cascades that send the model only the rows it is unsure of."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kshot.data.metric import JUDGE
from kshot.data.task import Task
from kshot.errors import KshotError, log
from kshot.pipeline import Pipeline
from kshot.plugin import DEFAULT_ENCODER
from kshot.predictor import CLASSIFIER, COPY, MAJORITY, WITH_ENCODER, Guess, commonest
from kshot.stats.scores import score
from kshot.tasks.metrics import is_built_in, load_metrics
from kshot.tuning.grid import Point
from kshot.tuning.planner import Planner

SHARES = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7)  # of the rows that a cascade sends to the model
LARGER_ENCODER = "sentence-transformers/all-mpnet-base-v2"
_MOST_FOR_THE_LARGER = 300_000  # characters of the pool, which it reads in about a minute on one core
_ROWS_FOR_A_SLOW_METRIC = 100


class Way(NamedTuple):
    """A control. `point` has the demonstrations of one that copies."""

    control: str
    encoder: str | None = None
    point: Point | None = None

    def guesses(self, planner: Planner) -> list[Guess]:
        """For each of the planner's rows."""
        if self.point:
            return [row.get(COPY, Guess("", 0)) for row in planner.trial(self.point).guesses()]
        if self.control == MAJORITY:
            return [commonest(planner.task.pool)] * len(planner.task.rows)
        return planner.controls.classified(self.encoder)

    def added_to(self, pipeline: Pipeline, threshold: float | None) -> Pipeline:
        return pipeline.predicting_by(self.control, self.encoder, threshold)


class ModelFree(NamedTuple):
    """Multiple choice has neither. There is no classifier where written answers do not recur."""

    best: Way | None
    classifier: Way | None  # the best of those, whose confidence decides in a cascade


def model_free(planner: Planner, points: Sequence[Point], tolerance: float, larger_encoder: bool) -> ModelFree:
    """By their scores on the race's rows. Of equals the simplest wins, and the larger encoder must earn its time."""
    task, scores = planner.task, dict[Way, float]()
    metric = task.metrics[0]
    if metric.name.startswith(JUDGE):  # which would be paid for every way, before the race has begun
        (metric,) = load_metrics("rouge-l" if task.definition.kind == "generation" else "accuracy", None)
    rows = None if is_built_in(metric.name) else _ROWS_FOR_A_SLOW_METRIC

    def scored(way: Way) -> float:
        answers = (guess.label for guess in way.guesses(planner))
        return round(score(metric, planner.trial(points[0]).outcomes(answers)[:rows]), 10)

    for way in _ways(planner, [point for point in points if point.k]):
        scores[way] = scored(way)
    if larger_encoder and Way(WITH_ENCODER, DEFAULT_ENCODER) in scores and _suits_the_larger(task):
        try:
            scores[Way(WITH_ENCODER, LARGER_ENCODER)] = scored(Way(WITH_ENCODER, LARGER_ENCODER)) - tolerance
        except KshotError as error:
            log.warning(f"The classifier is not tried with {LARGER_ENCODER}. {error}")
    classifiers = [way for way in scores if way.control in (CLASSIFIER, WITH_ENCODER)]
    return ModelFree(
        best=max(scores, key=scores.__getitem__, default=None),
        classifier=max(classifiers, key=scores.__getitem__, default=None),
    )


def thresholds(confidences: Sequence[float]) -> list[float]:
    """For each of the shares, the confidence that so many rows are below. Ties may make several shares one."""
    found = np.quantile(confidences, SHARES, method="higher").round(4).tolist()
    by_rows = {sum(confidence < threshold for confidence in confidences): threshold for threshold in found}
    return [threshold for rows, threshold in by_rows.items() if 0 < rows < len(confidences)]


def _ways(planner: Planner, points: Sequence[Point]) -> Iterator[Way]:
    kind = planner.task.definition.kind
    methods = [planner.trial(point).method for point in points]
    if kind == "classification":
        yield Way(MAJORITY)
    if kind != "multiple-choice" and planner.controls.classifies:
        yield Way(CLASSIFIER)
        encoders = dict.fromkeys(method.encoder_for(WITH_ENCODER) for method in methods)
        yield from (Way(WITH_ENCODER, encoder) for encoder in encoders if encoder)
    if kind == "generation":
        own = zip(points, methods, strict=True)
        yield from (
            Way(COPY, method.encoder_for(COPY), point) for point, method in own if not (point.model or point.system)
        )


def _suits_the_larger(task: Task) -> bool:
    characters = sum(len(demo.text) for demo in task.pool)
    return task.definition.kind == "classification" and characters <= _MOST_FOR_THE_LARGER

"""A point of the grid with what the model has answered for it, and the pipelines that those answers measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import eq
from statistics import fmean
from typing import NamedTuple

import numpy as np

from kshot.evaluation import evaluator
from kshot.evaluation.trials import Trial
from kshot.models.base import Answer, Model, Request, receipt_of
from kshot.models.meter import Usage
from kshot.pipeline import Pipeline
from kshot.plugin import Floats
from kshot.predictor import Guess
from kshot.stats.scores import RowMean, Scores, scored
from kshot.tuning.grid import Point
from kshot.tuning.model_free import Way
from kshot.tuning.stored import Latency

_OF_A_TOKEN = 1e-15  # in money, so that of free models' prompts the shorter is the cheaper


class Cascades(NamedTuple):
    """A classifier, its guess for each row, and the confidences below which the model may be asked in its place."""

    way: Way
    guesses: Sequence[Guess]
    thresholds: Sequence[float]


@dataclass(frozen=True, eq=False)
class Option:
    """A pipeline on some rows. Its tokens and money are those of an average query, of which `share` ask the model."""

    pipeline: Pipeline
    answers: list[str]
    scores: Scores
    share: float = 0
    tokens: float = 0
    money: float | None = None  # None without prices
    asked_rows: Sequence[bool] | None = None  # None if the model is asked for all rows, or for none

    @cached_property
    def asked(self) -> list[bool]:
        """For each row, whether the model is."""
        return [self.share > 0] * len(self.answers) if self.asked_rows is None else list(self.asked_rows)

    @property
    def cost(self) -> float:
        return self.tokens if self.money is None else self.money + _OF_A_TOKEN * self.tokens


@dataclass(eq=False)
class Candidate:
    """`trial` has its prompts. The lists have an entry for each row that is answered, from the first."""

    point: Point
    trial: Trial
    model: Model
    replies: list[str] = field(default_factory=list)  # empty where the model gave no answer
    usages: list[Usage] = field(default_factory=list)
    seconds: list[float | None] = field(default_factory=list)

    def note(self, part: Trial, answers: Mapping[Request, Answer]) -> None:
        """The answers for the next rows."""
        for row, built, prediction in zip(
            part.task.rows, part.built, evaluator.predictions_of(part, answers), strict=True
        ):
            self.replies.append(prediction.answer(row.query.choices))
            self.usages.append(Usage.total(self.model.usage(request, answers[request]) for request in built.requests))
            times = [receipt_of(answers[request]).seconds for request in built.requests]
            self.seconds.append(None if None in times else sum(filter(None, times)))

    @property
    def failures(self) -> int:
        return self.replies.count("")

    @property
    def latency(self) -> Latency | None:
        if not (times := [seconds for seconds in self.seconds if seconds is not None]):
            return None
        return Latency(
            median=np.median(times).item(), p95=np.quantile(times, 0.95, method="lower").item(), calls=len(times)
        )

    def options(self, cascades: Cascades | None) -> list[Option]:
        """The model for every row, and then each cascade. Those take no further request."""
        rows, metric = len(self.replies), self.trial.task.metrics[0]
        tokens, money = np.array([usage.input + usage.output for usage in self.usages]), self._money()
        own, pipeline = scores_of(self.trial, self.replies), self.trial.pipeline
        priced = self.model.prices is not None
        always = cascades.way.added_to(pipeline, None) if cascades else pipeline
        options = [Option(always, self.replies[:rows], own, 1, max(tokens.mean(), 1), money.mean() if priced else None)]
        if not (cascades and cascades.thresholds):
            return options
        guessed = scores_of(self.trial, [guess.label for guess in cascades.guesses[:rows]])
        by_row = isinstance(metric.scorer(self.trial.outcomes(self.replies[:1])), RowMean)
        for threshold in cascades.thresholds:
            cascade = cascades.way.added_to(pipeline, threshold)
            answers = list(map(cascade.answer, cascades.guesses, self.replies))
            if by_row:  # so that no answer is run or graded again
                scores = Scores(np.where(list(map(eq, answers, self.replies)), own.values, guessed.values), own.units)
            else:
                scores = scores_of(self.trial, answers)
            asked = list(map(cascade.asks, cascades.guesses))
            share = fmean(asked)
            spent = share * money.mean() if priced else None
            options.append(Option(cascade, answers, scores, share, share * options[0].tokens, spent, asked[:rows]))
        return options

    def _money(self) -> Floats:
        """Of each row but the first few, if they met a server's cache cold, as queries in use seldom do."""
        prices, warm = self.model.prices, self.usages
        if any(usage.cached for usage in warm):
            warm = warm[min(self.model.settings.concurrency, len(warm) // 2) :]
        return np.array([prices.of(usage) if prices else 0 for usage in warm])


def scores_of(trial: Trial, answers: Sequence[str]) -> Scores:
    units = list(trial.task.units.values())[: len(answers)]
    return scored(trial.task.metrics[0], trial.outcomes(answers), units)

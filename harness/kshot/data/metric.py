"""What a metric is, and what its name says about it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from kshot.plugin import Floats

JUDGE = "judge"
EVALUATE = "evaluate:"
IN_A_FILE = re.compile(r"(?P<file>.+\.py):(?P<function>\w+)")

RESAMPLES = 10_000
"""What a metric can afford if a resample costs it only a matrix product. The least sampled p-value is its inverse."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """One row's prediction, its right answers (the first is the gold one), and the input that it answers."""

    prediction: str
    references: tuple[str, ...]
    text: str


WeightedScore = Callable[[Floats], Floats]
"""Maps weights of shape (resamples, rows) to scores of shape (resamples,).

A weight is how many times that row counts: all ones gives the score itself. This one form serves the bootstrap and
the permutation test, also for metrics such as corpus BLEU that are not a mean over rows.
"""


class Metric(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def binary(self) -> bool:
        """Whether the score is the share of rows that are right, which has exact tests."""

    @property
    def resamples(self) -> int:
        """How many resamples an interval or a test can afford."""

    def scorer(self, outcomes: Sequence[Outcome]) -> WeightedScore:
        """Do the work per row once. Scores are on a scale of 0 to 1."""


@runtime_checkable
class Recorded(Protocol):
    """A metric that runs a user's code or asks a judge. Records keep its scores, so that they open without either."""

    @property
    def facts(self) -> Mapping[str, str]:
        """What decides the scores, beyond the metric's name."""

    def scores(self, outcomes: Sequence[Outcome]) -> list[float] | None:
        """Each row's, or None if the score is not their mean."""


@runtime_checkable
class Paid(Protocol):
    """A metric that may ask a server."""

    @property
    def fee(self) -> Callable[[Outcome], float] | None:
        """The most that scoring a row should cost, which is 0 without prices. None if no server is asked."""


MetricSpec = str | Callable[..., float]
"""What `--metric` takes, or a function of a prediction and its references."""


def name_of(spec: str) -> str:
    """A judge goes without its options, which may hold a private address."""
    return JUDGE if spec.startswith(f"{JUDGE}:") else spec


def names_code(name: str) -> bool:
    """Whether the name says where the metric's code is. That of a judge, or of a function given in Python, does not."""
    return name_of(name) != JUDGE and (name.startswith(EVALUATE) or IN_A_FILE.fullmatch(name) is not None)

"""What an analysis is: a way to expand a run into cells, and a way to read their scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from kshot.analysis.findings import Findings
from kshot.errors import KshotError
from kshot.evaluation.evaluator import Grid
from kshot.evaluation.grids import checked_grid
from kshot.evaluation.runner import Cell, Runner
from kshot.lists import each_once, listed
from kshot.models.base import Model
from kshot.settings import ModelSettings, Settings
from kshot.stats.comparison import Performance


@dataclass(frozen=True)
class Call:
    """An analysis as it was asked for."""

    kind: str
    tasks: Sequence[Any]
    retrievers: Sequence[Any]
    seeds: Sequence[int]
    options: Mapping[str, Any]

    def each(self, option: str) -> list[Any]:
        """The values of an option that is swept."""
        given = self.options.get(option)
        return [] if given is None else listed(given)

    def settings(self, **swept: Any) -> Settings:
        return Settings.of({**self.options, **swept})

    def grid(self, **swept: Any) -> Grid:
        return checked_grid(self.tasks, self.retrievers, self.seeds, self.settings(**swept))


class Study(ABC):
    """Making one checks all that a user can get wrong, and touches no model."""

    title: ClassVar[str]
    method: ClassVar[str]  # what the report says was done
    grid: Grid
    models: Sequence[ModelSettings]

    @abstractmethod
    def __init__(self, call: Call) -> None: ...

    @abstractmethod
    def cells(self, runner: Runner, model: Model) -> Iterator[Cell]:
        """Called once for each of `models`, in their order."""

    @staticmethod
    @abstractmethod
    def findings(performances: Sequence[Performance]) -> Findings: ...


def two_or_more(kind: str, values: Sequence[object], remedy: str) -> None:
    if len(values) < 2:
        raise KshotError(f"This analysis compares {kind}s, so it needs at least two. {remedy}")
    each_once(kind, values)

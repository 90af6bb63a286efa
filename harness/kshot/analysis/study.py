"""What an analysis is: a way to expand a run into variants, and a way to read what their scores show."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from kshot.errors import KshotError
from kshot.evaluation.api import checked_grid
from kshot.evaluation.runner import Runner, Variant
from kshot.evaluation.trials import Grid
from kshot.lists import each_once, listed
from kshot.models.base import Model
from kshot.models.server.chat_apis import with_known_chat
from kshot.reporting.blocks import Panel, Table
from kshot.results.comparison import Comparison, Performance
from kshot.settings import ModelSettings, Settings


@dataclass(frozen=True)
class Findings:
    tables: Sequence[Table]  # one without rows is not shown
    conclusions: Sequence[str]
    panels: Sequence[Panel]
    caption: str
    comparisons: Sequence[Comparison]
    means: Sequence[Comparison] | None = None  # over tasks; None if the analysis has its own, in `details`
    details: Mapping[str, Any] = field(default_factory=dict)  # the analysis's own keys of the JSON


@dataclass(frozen=True)
class Call:
    """An analysis as it was asked for."""

    kind: str
    tasks: Sequence[Any]
    retrievers: Sequence[Any]
    seeds: Sequence[int]
    options: Mapping[str, Any]
    shuffles: int | None = None

    def each(self, option: str) -> list[Any]:
        """The values of an option that is swept."""
        given = self.options.get(option)
        return [] if given is None else listed(given)

    def settings(self, **swept: Any) -> Settings:
        return Settings.of(with_known_chat({**self.options, **swept}))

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
    def cells(self, runner: Runner, model: Model) -> Iterator[Variant]:
        """Called once for each of `models`, in their order."""

    @staticmethod
    @abstractmethod
    def findings(performances: Sequence[Performance]) -> Findings: ...


def two_or_more(kind: str, values: Sequence[object], remedy: str) -> None:
    if len(values) < 2:
        raise KshotError(f"This analysis compares {kind}s, so it needs at least two. {remedy}")
    each_once(kind, values)

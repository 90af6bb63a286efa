"""What a run on a board returns: its report, the tasks that it left out, and after a trial the size of the whole."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple, Self

from kshot.errors import KshotError
from kshot.evaluation.trials import Trial, requests
from kshot.reporting.blocks import Block, Table, Words
from kshot.reporting.document import Document
from kshot.reporting.figures import MISSING
from kshot.reporting.report import Forecast, Report

_ABOUT_THE_WHOLE = (
    "These are the trial's figures, multiplied up to the board's rows, so they hold for this data and this model. "
    "Tokens count each prompt in full, with the longest answer. The time is this machine's, and has the trial's own "
    "time for annotating, indexing and selecting only once. It is missing where the model computed nothing."
)


class Whole(NamedTuple):
    """What one task would take with all the board's rows."""

    task: str
    rows: int
    requests: int
    tokens: int
    seconds: float | None  # None in a dry run, or if the cache had every answer

    @classmethod
    def of(cls, trials: Sequence[Trial], rows: int, choosing: float = 0, seconds_a_prompt: float | None = None) -> Self:
        task = trials[0].task
        scale = rows / len(task.rows)
        distinct = len(set(requests(trials)))
        tokens = sum({tuple(built.requests): built.tokens for trial in trials for built in trial.built}.values())
        seconds = None if seconds_a_prompt is None else choosing + seconds_a_prompt * distinct * scale
        return cls(task.name, rows, round(distinct * scale), round(tokens * scale), seconds)


@dataclass(frozen=True, repr=False)
class BoardRun(Document):
    """`failed` has the cause for each task whose data could not be loaded."""

    _report: Report | Forecast
    failed: Mapping[str, str]
    whole: Sequence[Whole]

    def to_dict(self) -> dict[str, Any]:
        whole = {"whole": [task._asdict() for task in self.whole]} if self.whole else {}
        return self._report.to_dict() | ({"failed": dict(self.failed)} if self.failed else {}) | whole

    def to_rows(self) -> list[dict[str, Any]]:
        if isinstance(self._report, Forecast):
            raise KshotError("A dry run has no scores. Use to_dict() for its counts.")
        return self._report.to_rows()

    def blocks(self) -> Iterator[Block]:
        yield from self._report.blocks()
        if self.whole:
            lines = [*(_line(task.task, [task]) for task in self.whole), _line("all", self.whole)]
            yield Table(["task", "rows", "requests", "tokens", "time"], lines, 1, "The whole board", _ABOUT_THE_WHOLE)
        for task, cause in self.failed.items():
            yield Words(f"{task} was left out. {cause}", "red")


def _line(name: str, tasks: Sequence[Whole]) -> list[str]:
    _, rows, asked, tokens, seconds = zip(*tasks, strict=True)
    time = MISSING if None in seconds else str(timedelta(seconds=round(sum(seconds))))
    return [name, f"{sum(rows):,}", f"{sum(asked):,}", f"{sum(tokens):,}", time]

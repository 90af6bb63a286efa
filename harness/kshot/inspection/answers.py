"""One task's answers side by side: a line for each row under each seed, and a column for each method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kshot.errors import KshotError, log
from kshot.inspection.parts import kind_of
from kshot.plugin import Floats
from kshot.results.comparison import Performance, by_task, outcomes
from kshot.results.records import Record, Sample, Text
from kshot.results.restore import stored_performance
from kshot.results.row_scores import stored_scores
from kshot.stats.scores import DIGITS, RowMean, score
from kshot.tasks.metrics import is_built_in, load_metrics


class Marked(NamedTuple):
    sample: Sample
    text: Text
    right: bool
    score: float  # of the row alone: 1 or 0 for a choice, and otherwise by the first metric

    @property
    def prediction(self) -> str:
        return self.sample.prediction(self.text.labels)

    @property
    def gold(self) -> int:
        """Its position among the labels, which holds in every template."""
        return self.text.labels.index(self.text.references[0])


@dataclass(frozen=True, eq=False)
class Answers:
    """`columns` follow `performances`. Each has all rows under the first of `replicates`, then under the next."""

    performances: Sequence[Performance]
    replicates: list[str]
    columns: list[list[Marked]]

    @classmethod
    def of(cls, performances: Sequence[Performance]) -> Self:
        """A method with fewer seeds or draws than another has them in turn, as in a paired test."""
        most = max((each.whole for each in performances), key=len)
        columns = []
        for each in performances:
            own = [_answers(record, values) for record, values in zip(each.whole, each.scores.values, strict=True)]
            columns.append([answer for at in range(len(most)) for answer in own[at % len(own)]])
        return cls(performances, [_replicate(record) for record in most], columns)

    @property
    def task(self) -> str:
        return self.performances[0].task

    @property
    def kind(self) -> str:
        return self.performances[0].result.task.kind

    @property
    def answer_kind(self) -> str:
        return kind_of(self.performances[0].metric) if self.kind == "generation" else "text"

    @property
    def labels(self) -> list[str]:
        """Only in classification, where all rows have the same."""
        return self.columns[0][0].text.labels if self.kind == "classification" else []

    @cached_property
    def names(self) -> list[str]:
        return method_names(self.performances)


def by_tasks(performances: Sequence[Performance]) -> list[Answers]:
    return [Answers.of(own) for own in by_task(performances).values()]


def method_names(performances: Sequence[Performance]) -> list[str]:
    """Of one task's, each with as much as tells it from the others."""
    in_cells = len({each.cell for each in performances if not each.has_setup}) > 1
    annotated = len({(each.cell, each.retriever) for each in performances}) < len(performances)
    return [
        f"{each.method.annotator} + " * annotated + each.name + f", {each.cell}" * in_cells for each in performances
    ]


def _replicate(record: Record) -> str:
    return f"seed {record.result.seed}" + f", draw {record.result.draw}" * bool(record.result.draw)


def _answers(record: Record, values: Floats) -> list[Marked]:
    rows = zip(record.samples, record.texts, marks(record, values), strict=True)
    return [Marked(sample, text, score == 1, score) for sample, text, score in rows]


def marks(record: Record, values: Floats | None = None) -> list[float]:
    """Each row's own score by the leading metric. A row is right if that is 1.

    `values` are what the statistics read, where those are at hand. Under a corpus metric, such as BLEU, they are no
    scores of single rows.
    """
    name, answered = next(iter(record.result.metrics)), outcomes(record.samples, record.texts)
    if stored := stored_scores(record, name):
        return stored
    matches = [float(outcome.prediction.strip() in map(str.strip, outcome.references)) for outcome in answered]
    if record.result.task.kind != "generation" or not is_built_in(name):
        return matches
    if name == "execution-accuracy":
        return list((_executed(record, name, matches) if values is None else values).tolist())
    (metric,) = load_metrics(name, None)
    scorer = metric.scorer(answered)
    own = scorer.values.tolist() if isinstance(scorer, RowMean) else [score(metric, [outcome]) for outcome in answered]
    # BLEU and SARI give a short answer less than 1 even where it is the reference itself.
    return [round(max(value, match), DIGITS) for value, match in zip(own, matches, strict=True)]


def _executed(record: Record, name: str, matches: list[float]) -> Floats:
    try:
        return stored_performance(record, [name]).scores.rows
    except KshotError as error:
        log.warning(f"The queries cannot be run again, so only the same text counts as right. {error}")
        return np.array(matches)

"""Pool rows that may be mislabelled: those that go with wrong answers, and those that their neighbours contradict."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging import LogRecord
from math import ceil
from statistics import fmean
from typing import NamedTuple

import numpy as np

from kshot.errors import KshotError, log
from kshot.inspection.answers import Answers
from kshot.plugin import Demo
from kshot.plugin.kernel import Mix, TextKernel
from kshot.results.restore import reopen_task

MOST_ROWS_CHECKED = 10_000
_ROWS_AT_ONCE = 2500  # a fit takes the cube of this
_RIDGE = 0.3  # as in the classifier among the controls
_LEAST_MARGIN = 0.4


class KnownPool(NamedTuple):
    rows: dict[str, Demo]  # by id, in the first method's template
    whole: bool  # or only the rows that the prompts showed, since the data could not be read again


class Misleading(NamedTuple):
    row: Demo
    shown: int  # in so many prompts
    wrong: int  # of their answers
    copied: int  # of those, as this row's own answer
    excess: float  # wrong answers, beyond what the same methods give on average


class Contradicted(NamedTuple):
    row: Demo
    shown: int
    suggested: str
    margin: float  # by which the suggested label's estimated chance exceeds that of the row's own
    neighbour: Demo  # the most similar row that has the suggested label


def pool_of(answers: Answers) -> KnownPool:
    """A partial record keeps only the answers of its demonstrations, so there a row may lack its text."""
    try:
        with _only_downloads_logged():
            return KnownPool({row.id: row for row in reopen_task(answers.performances[0].whole[0]).pool}, True)
    except KshotError as error:
        log.warning("%s: only the pool rows that the prompts showed are looked at. %s", answers.task, error)
    rows: dict[str, Demo] = {}
    for sample, text, *_ in (answer for column in answers.columns for answer in column):
        for at, id_ in enumerate(sample.demos):
            if id_ not in rows and id_ != sample.id:
                rows[id_] = Demo(id_, text.demo_inputs[at] if text.demo_inputs else "", text.demo_targets[at])
    return KnownPool(rows, False)


@contextmanager
def _only_downloads_logged() -> Iterator[None]:
    """The run has already said how it read the data, and that advice is about its options."""

    def is_of_a_download(record: LogRecord) -> bool:
        return record.module == "download"

    log.addFilter(is_of_a_download)
    try:
        yield
    finally:
        log.removeFilter(is_of_a_download)


def misleading(answers: Answers, pool: KnownPool) -> list[Misleading]:
    """Those shown with more wrong answers than is usual, on two rows or more; the furthest from usual first.

    A row that is merely shown often is not among them. A ceiling chooses by the gold answer, and is left out.
    """
    shown, wrong, copied, excess = Counter[str](), Counter[str](), Counter[str](), defaultdict[str, float](float)
    failed_rows = defaultdict(set)
    for performance, column in zip(answers.performances, answers.columns, strict=True):
        usual = fmean(each.score for each in column)
        for each in () if performance.method.ceiling else column:
            prediction = each.prediction
            for id_, target in zip(each.sample.demos, each.text.demo_targets, strict=True):
                shown[id_] += 1
                excess[id_] += usual - each.score
                if not each.right:
                    wrong[id_] += 1
                    copied[id_] += target == prediction
                    failed_rows[id_].add(each.sample.id)
    found = [
        Misleading(pool.rows[id_], shown[id_], wrong[id_], copied[id_], excess[id_])
        for id_, rows in failed_rows.items()
        if len(rows) > 1 and excess[id_] > 1e-6
    ]
    return sorted(found, key=lambda each: -each.excess)


def contradicted(answers: Answers, pool: KnownPool) -> list[Contradicted]:
    """Those to which a classifier, fitted to the other rows, clearly gives another label; the clearest first.

    Of a very large pool, the rows that were shown most are checked.
    """
    if not answers.labels:
        return []
    shown = Counter(id_ for column in answers.columns for each in column for id_ in each.sample.demos)
    rows = sorted((row for row in pool.rows.values() if row.text), key=lambda row: -shown[row.id])[:MOST_ROWS_CHECKED]
    rows.sort(key=lambda row: row.target)  # so that each part has its share of every label
    parts = ceil(len(rows) / _ROWS_AT_ONCE)
    found = [each for first in range(parts) for each in _left_out(rows[first::parts], shown)]
    return sorted(found, key=lambda each: -each.margin)


def _left_out(rows: Sequence[Demo], shown: Counter[str]) -> Iterator[Contradicted]:
    """With A = (K + 0.3 I)^-1, kernel ridge regression without row i predicts Y_i - (A (Y - mean))_i / A_ii for it."""
    from scipy.linalg import inv

    labels, own = np.unique([row.target for row in rows], return_inverse=True)
    K, Y = (
        TextKernel([row.text for row in rows], None, None).among(np.arange(len(rows)), Mix()),
        np.eye(len(labels))[own],
    )
    A = inv(K + _RIDGE * np.eye(len(rows)))
    p = Y - A @ (Y - Y.mean(axis=0)) / A.diagonal()[:, None]
    margins = p.max(axis=1) - p[np.arange(len(rows)), own]
    for at in np.flatnonzero(margins > _LEAST_MARGIN).tolist():
        suggested = p[at].argmax()
        neighbour = rows[int(np.where(own == suggested, K[at], -1).argmax())]
        yield Contradicted(rows[at], shown[rows[at].id], neighbour.target, float(margins[at]), neighbour)

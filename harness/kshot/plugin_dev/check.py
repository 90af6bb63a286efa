"""The function behind `kshot check`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

from kshot.errors import KshotError, log
from kshot.evaluation.ceilings import Oracle, resolve_any
from kshot.plugin import Retriever, Trainer
from kshot.plugin_dev import cases
from kshot.plugin_dev.cases import Case, WithCheckpoints
from kshot.plugin_dev.checkup import Checkup, Declined
from kshot.plugin_dev.elsewhere import Elsewhere, Unreachable
from kshot.plugin_dev.probes import CHECKS, Failed, Failure, Selections, Unwilling, compare, examine
from kshot.plugin_dev.trainers import check_trainer
from kshot.selection.method import Method


def check(spec: str | Retriever | type[Retriever] | type[Trainer], *, trainer: bool = False) -> Checkup:
    """Test a retriever offline, as `kshot check` does. `spec` is what `-r` takes, or a class or an instance.

    >>> assert kshot.check("./mine.py:Mine").passed

    Its faults are in the result, whose `passed` sums them up. Only a retriever that cannot be made raises an error.
    With `trainer`, `spec` is a trainer's name, `./file.py:Class` or class.
    """
    if trainer:
        return check_trainer(cast("str | type[Trainer]", spec))
    method = resolve_any(cast("str | Retriever | type[Retriever]", spec))
    if isinstance(method, Oracle):
        raise KshotError(f"{method.name} is a ceiling, which reads the gold answers. Only a retriever can be checked.")
    elsewhere, trial = Elsewhere(spec), _Trial(method)
    with _each_warning_once():
        accepted = [case for case in cases.kinds() if trial.accepts(case)]
        if not accepted and trial.models.trained_on:
            task = trial.models.trained_on[0]
            trial.notes.append(f"Its checkpoint knows {task}, so the cases were put again under that task's name.")
            renamed = [replace(case, name=f"{case.name} as {task}", task=task) for case in cases.kinds()]
            accepted = [case for case in renamed if trial.accepts(case)]
        for case in cases.edges(accepted[0]) if accepted else ():
            trial.put(case)
    trial.repeat(elsewhere)
    return trial.result()


class _Trial:
    def __init__(self, method: Method[Retriever]) -> None:
        self._method, self.models = method, WithCheckpoints()
        self._answers: dict[Case, Selections] = {}  # of the cases without a fault so far
        self._failures: list[Failure] = []
        self._declined: list[Declined] = []
        self._skipped: list[str] = []
        self.notes: list[str] = []

    def accepts(self, kind: Case) -> bool:
        """A retriever may refuse a whole kind of task, but not an awkward form of one that it accepts."""
        if isinstance(failed := self.put(kind), Unwilling):
            self._declined.append(Declined(kind.name, self._failures.pop().cause))
        return not isinstance(failed, Unwilling)

    def put(self, case: Case) -> Failed | None:
        try:
            self._answers[case] = examine(self._method, case, self.models)
        except Failed as failed:
            self._failures.append(failed.failure)
            return failed
        return None

    def repeat(self, elsewhere: Elsewhere) -> None:
        asked = list(self._answers)
        try:
            answers = elsewhere.answers(asked) if asked else []
        except Unreachable as error:
            self._skipped.append("other process")
            self.notes.append(
                f"Another process cannot make this retriever ({error}), so a use of hash() or of a set's order would "
                "go unnoticed. To test that too, give it by its name or as ./file.py:Class."
            )
            return
        for case, answer in zip(asked, answers, strict=True):
            try:
                if isinstance(answer, Failure):
                    raise Failed("other process", case, f"With another PYTHONHASHSEED: {answer.cause}")
                compare("other process", case, self._answers[case], answer, "with another PYTHONHASHSEED")
            except Failed as failed:
                self._failures.append(failed.failure)
                del self._answers[case]

    def result(self) -> Checkup:
        chosen = [positions for answer in self._answers.values() for positions in answer]
        if chosen and not any(chosen) and not self._failures:
            self.notes.append("It never chose a demonstration.")
        sound, lent = [case.name for case in self._answers], sorted(self.models.lent)
        return Checkup(
            self._method.name, CHECKS, sound, self._failures, self._declined, self._skipped, lent, self.notes
        )


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """A retriever that warns in `index` would otherwise do so several times for every case."""
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        count = len(seen)
        seen.add(record.getMessage())
        return len(seen) > count

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)

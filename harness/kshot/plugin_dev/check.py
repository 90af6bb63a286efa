"""The function behind `kshot check`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from kshot.errors import KshotError, log
from kshot.evaluation.ceilings import Oracle, resolve_any
from kshot.lists import grouped
from kshot.plugin import Retriever
from kshot.plugin_dev import cases
from kshot.plugin_dev.cases import Case, WithCheckpoints
from kshot.plugin_dev.elsewhere import Elsewhere, Unreachable
from kshot.plugin_dev.probes import CHECKS, Failed, Failure, Selections, Unwilling, compare, examine
from kshot.reporting.blocks import Block, Style, Table, Words
from kshot.reporting.document import Document
from kshot.selection.method import Method

_STAND_INS = {
    "checkpoint": "The checkpoint's settings and files were read, but a stand-in gave its vectors.",
    "cross-encoder": "A stand-in took the place of the cross-encoder.",
    "encoder": "A stand-in took the place of the encoder.",
    "scorer": "A stand-in with arbitrary scores took the place of the language model.",
}
_STYLES: dict[str, Style] = {"passed": "green", "failed": "red", "not run": "yellow"}


class Declined(NamedTuple):
    case: str
    reason: str


@dataclass(frozen=True, repr=False)
class Checkup(Document):
    """True if the retriever passed. It prints as `kshot check` shows it."""

    retriever: str
    cases_passed: list[str]
    failures: list[Failure]
    declined: list[Declined]
    skipped: list[str]  # checks
    stand_ins: list[str]
    notes: list[str]

    @property
    def passed(self) -> bool:
        return bool(self.cases_passed) and not self.failures

    @property
    def checks(self) -> dict[str, str]:
        """Each check's status. A case stops at its first fault, so a later check may have had none to run on."""
        failed = {failure.check for failure in self.failures}
        reached = len(CHECKS) if self.cases_passed else max(map(CHECKS.index, failed), default=0)
        ran = set(CHECKS[:reached]) - set(self.skipped)
        return {name: "failed" if name in failed else "passed" if name in ran else "not run" for name in CHECKS}

    def to_dict(self) -> dict[str, Any]:
        return {
            "retriever": self.retriever,
            "passed": self.passed,
            "checks": self.checks,
            "cases_passed": self.cases_passed,
            "failures": [failure._asdict() for failure in self.failures],
            "declined": [each._asdict() for each in self.declined],
            "stand_ins": self.stand_ins,
            "notes": self.notes,
        }

    def __bool__(self) -> bool:
        return self.passed

    def blocks(self) -> Iterator[Block]:
        yield Table(["check", "result"], [[name, Words(each, _STYLES[each])] for name, each in self.checks.items()], 2)
        remarks = [*self._declines(), *(_STAND_INS[name] for name in self.stand_ins), *self.notes]
        yield from (*self._faults(), *map(Words, remarks), Words(self._verdict(), "bold"))

    def _faults(self) -> Iterator[Words]:
        """One fault often shows in every case, and is spelled out for the first."""
        alike = grouped(
            self.failures, lambda each: (each.check, each.cause if each.check == "no error" else each.remedy)
        )
        for first, *others in alike.values():
            yield Words(f'Failed "{first.check}" on {first.case}: {first.cause}', "red")
            if others:
                yield Words(f"  Also on: {'; '.join(other.case for other in others)}.")
            yield Words(f"  Remedy: {first.remedy}\n")

    def _declines(self) -> Iterator[str]:
        for reason in dict.fromkeys(each.reason for each in self.declined):
            yield f"Declined {', '.join(each.case for each in self.declined if each.reason == reason)}: {reason}"

    def _verdict(self) -> str:
        if self.failures:
            failed = len(self.failures)
            return f"{self.retriever} failed {failed} of {failed + len(self.cases_passed)} cases."
        if not self.passed:
            return f"{self.retriever} has not passed: it declined every kind of task, so nothing was tested."
        return f"{self.retriever} passed {len(self.cases_passed)} cases. How well it chooses is for `kshot run`."


def check(spec: str | Retriever | type[Retriever]) -> Checkup:
    """Test a retriever offline, as `kshot check` does. `spec` is what `-r` takes, or a class or an instance.

    >>> assert kshot.check("./mine.py:Mine").passed

    Its faults are in the result, whose `passed` sums them up. Only a retriever that cannot be made raises an error.
    """
    method = resolve_any(spec)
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
        return Checkup(self._method.name, sound, self._failures, self._declined, self._skipped, lent, self.notes)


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

"""The result of `kshot check`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from kshot.lists import grouped
from kshot.plugin_dev.probes import Failure
from kshot.reporting.blocks import Block, Style, Table, Words
from kshot.reporting.document import Document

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
    """True if the plugin passed. It prints as `kshot check` shows it."""

    retriever: str
    names: Sequence[str]  # of the checks, in their order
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
        reached = len(self.names) if self.cases_passed else max(map(self.names.index, failed), default=0)
        ran = set(self.names[:reached]) - set(self.skipped)
        return {name: "failed" if name in failed else "passed" if name in ran else "not run" for name in self.names}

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

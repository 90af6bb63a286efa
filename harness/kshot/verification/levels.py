"""Takes records through the levels, each of which builds on the one before, and says what they found."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from kshot.data.task import Task
from kshot.evaluation.trials import rebuilt
from kshot.io.progress import progress
from kshot.lists import grouped
from kshot.models.base import Model
from kshot.models.opening import with_model
from kshot.reporting.blocks import Words
from kshot.reporting.document import Document
from kshot.results.records import Textless
from kshot.selection.resources import OpenEncoders
from kshot.settings import ModelSettings
from kshot.verification.replay import replay
from kshot.verification.reproduction import differences, select_again


@dataclass(frozen=True)
class Fault:
    record: str
    level: str
    fault: str


@dataclass(frozen=True, repr=False)
class Verdict(Document):
    """True if there is no fault. `level` is the one asked for; `seed` drew the rows that were scored again."""

    level: str
    records: int
    faults: Sequence[Fault]
    seed: int | None = None

    @property
    def passed(self) -> bool:
        return not self.faults

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, **asdict(self)}

    def __bool__(self) -> bool:
        return self.passed

    def blocks(self) -> Iterator[Words]:
        yield from (Words(f"Not {each.level}: {each.record}: {each.fault}.") for each in self.faults)
        wrong = len({each.record for each in self.faults})
        drawn = "" if self.seed is None else f" The rows to score again were drawn with --seed {self.seed}."
        outcome = (
            f"Faults in {wrong} of {self.records} records." if wrong else f"{self.records} record(s): {self.level}."
        )
        yield Words(outcome + drawn, "bold")


@dataclass(frozen=True)
class Claim:
    """A consistent record, with what the further levels need. Its relative paths are from `start`."""

    name: str
    record: Textless
    task: Task
    model: ModelSettings
    start: Path = Path()
    source: "Claim | None" = None  # the same as it was selected, if an analysis carried the selection over


def with_models(claims: Sequence[Claim], level: str, rows: int, seed: int) -> list[Fault]:
    """The faults of the levels above `consistent`, up to `level`. Each model is loaded once."""
    faults = []
    for (settings, start), group in grouped(claims, lambda claim: (claim.model, claim.start)).items():
        opened = OpenEncoders(settings.device, settings.trust_remote_code, start)
        faults += with_model(settings, partial(_check, group, level, rows, Random(seed), opened))
    return faults


def _check(
    claims: Sequence[Claim], level: str, rows: int, random: Random, opened: OpenEncoders, model: Model
) -> list[Fault]:
    faults = []
    with progress(f"Verifying with {model.identity.name}", len(claims)) as advance:
        for claim in claims:
            record, task = claim.record, claim.task
            found = [Fault(claim.name, "replayed", each) for each in replay(record, task, model, rows, random)]
            if level == "reproduced" and not found:
                found = [Fault(claim.name, "reproduced", each) for each in _reproduce(claim, model, opened)]
            faults += found
            advance(1)
    return faults


def _reproduce(claim: Claim, model: Model, opened: OpenEncoders) -> Iterator[str]:
    source = claim.source or claim
    select = partial(select_again, source.record, source.task, opened, source.start)
    trial = select(model) if source.model == claim.model else with_model(source.model, select)
    if claim.source:
        trial = rebuilt(trial, model, claim.record.result.pipeline.prompt, task=claim.task)
    return differences(claim.record, trial)

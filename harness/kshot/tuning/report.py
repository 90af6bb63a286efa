"""A tuning and its dry run as tables, sentences or JSON, and the contents of its page."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kshot.inspection.stored import performances
from kshot.lists import grouped
from kshot.models.meter import amount
from kshot.page.document import Contents, Section
from kshot.page.run import tokens_vary
from kshot.reporting import figures
from kshot.reporting.blocks import Block, Mark, Panel, Table, Words
from kshot.reporting.document import Document
from kshot.reporting.report import Forecast
from kshot.tuning import stored, verdict
from kshot.tuning.stored import Described, Measured, RowCounts, TuningFile

_OF_THE_MODEL = "The errors and rows below are the model's. The choice's own answers come from the selector's predict."


class Tuning(Document):
    """What `kshot.tune` returns. Print it for the verdict; `to_dict()` is what `kshot tune --json` prints."""

    def __init__(self, stored: TuningFile) -> None:
        self._stored = stored

    def to_dict(self) -> dict[str, Any]:
        choice = self._stored.measured[0]
        return {
            "choice": self._stored.choice.model_dump(),
            **{"score": choice.estimate.score, "low": choice.estimate.low, "high": choice.estimate.high},
            **choice.model_dump(include={"tokens_per_query", "cost_per_1000_queries"}),
            "verdict": verdict.sentences(self._stored),
            **self._stored.model_dump(exclude={"format", "records"}),
        }

    def blocks(self) -> Iterator[Block]:
        headline, *rest = verdict.sentences(self._stored)
        yield Words(f"{self._stored.task}: {', '.join(facts(self._stored))}\n")
        yield from (race_table(self._stored), held_out_table(self._stored))
        yield from (Words(headline, "bold"), Words("\n".join(rest)))


def facts(tuning: TuningFile) -> list[str]:
    asked = f"{sum(tuning.requests.values()):,} requests, where the full grid takes {tuning.full_grid_requests:,}"
    return [tuning.model, f"a pool of {tuning.rows.pool:,}", asked]


def race_table(tuning: TuningFile) -> Table:
    order = sorted(
        tuning.candidates, key=lambda candidate: (candidate.fate != "chosen", -candidate.rows, -(candidate.score or 0))
    )
    rows = [
        {
            "candidate": candidate.name,
            "outcome": candidate.fate,
            "prompt tokens": figures.MISSING if candidate.prompt_tokens is None else f"{candidate.prompt_tokens:,.0f}",
            "rows": f"{candidate.rows:,}",
            tuning.metric: figures.MISSING if candidate.score is None else figures.points(candidate.score),
        }
        for candidate in order
    ]
    tolerance = f"{100 * tuning.tolerance:g}"
    note = (
        f"The cheapest candidate within {tolerance} point{'s' * (tolerance != '1')} of the best is chosen. Scores on "
        "different numbers of rows cannot be compared, and the winner's is too high."
    )
    if borrowed := tuning.rows.race_from_pool:
        note += f" Of the race's {tuning.rows.race:,} rows, {borrowed:,} are the pool's, each predicted from others."
    return Table.of(rows, 2, "The race", note)


def held_out_table(tuning: TuningFile) -> Table:
    priced = all(candidate.cost_per_1000_queries is not None for candidate in tuning.measured)

    def cells(candidate: Measured) -> dict[str, str]:
        return {
            "candidate": candidate.name,
            tuning.metric: figures.with_interval(candidate.estimate),
            "tokens": f"{candidate.tokens_per_query:,.0f}",
            **({"1,000 queries": amount(candidate.cost_per_1000_queries or 0)} if priced else {}),
            "the choice gains": figures.difference(candidate.gain) if candidate.gain else "chosen",
            "p": figures.p_value(candidate.gain) if candidate.gain else "",
        }

    note = "Scores are out of 100, with 95% intervals. p: paired by row, with Holm's correction."
    return Table.of(
        [cells(candidate) for candidate in tuning.measured], 1, f"{tuning.rows.held_out:,} held-out rows", note
    )


@dataclass(frozen=True, repr=False)
class TuningForecast(Document):
    """Only the first round is known. The answers to it decide what is asked next."""

    candidates: list[Described]
    starting: int  # of them
    rows: RowCounts
    first_round: Forecast
    most_requests: int
    most_cost: float | None
    full_grid_requests: int

    def to_dict(self) -> dict[str, Any]:
        return {
            "candidates": [candidate.model_dump() for candidate in self.candidates],
            "starting": self.starting,
            "rows": self.rows.model_dump(),
            "first_round": self.first_round.to_dict(),
            "most_requests": self.most_requests,
            "most_cost": self.most_cost,
            "full_grid_requests": self.full_grid_requests,
        }

    def blocks(self) -> Iterator[Words]:
        yield Words(f"{len(self.candidates)} candidates", "bold")
        lines = grouped(self.candidates, lambda candidate: candidate.name if candidate.control else candidate.retriever)
        for name, own in lines.items():
            ks = sorted(candidate.k for candidate in own if candidate.needs_model and candidate.k)
            yield Words(f"{name}, k = {', '.join(map(str, ks))}" if ks else name)
        if self.starting < len(self.candidates):
            yield Words(f"The limit leaves room to try only {self.starting} of them.")
        yield Words("\nThe first round", "bold")
        yield from replace(self.first_round, methods=[]).blocks()
        cost = "" if self.most_cost is None else f", which should cost at most {amount(self.most_cost)}"
        yield Words("\nThe whole tuning", "bold")
        yield Words(
            f"It races on up to {self.rows.race:,} rows and measures on up to {self.rows.held_out:,} others. That "
            f"takes at most {self.most_requests:,} requests{cost}, and fewer if the contest is not close. The full "
            f"grid would take {self.full_grid_requests:,}."
        )


def contents(folder: Path, trust_code: bool) -> Contents | None:
    """None, if a later run has taken the folder over."""
    if not stored.is_tuning(folder):
        return None
    tuning = stored.read(folder)
    metric, measured = tuning.metric, tuning.measured
    panels = [
        Panel(metric, "with 95% intervals", {"": [Mark(candidate.name, candidate.estimate) for candidate in measured]})
    ]
    if tokens_vary([candidate.tokens_per_query for candidate in measured]):
        series = {candidate.name: [Mark(candidate.tokens_per_query, candidate.estimate)] for candidate in measured}
        panels.append(Panel(metric, "against the tokens of a query", series, "tokens"))
    whose = [] if tuning.choice.needs_model else [Words(_OF_THE_MODEL, "dim")]
    return Contents(
        "Tuning",
        tuning.task,
        verdict.sentences(tuning),
        facts(tuning),
        [Section("", [held_out_table(tuning)], panels), Section("", [race_table(tuning), *whose])],
        performances(folder, trust_code),
        tuning.cautions,
    )

"""A tuning and its dry run as tables, sentences or JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kshot.lists import grouped
from kshot.models.meter import amount
from kshot.reporting import figures
from kshot.reporting.blocks import Block, Table, Words
from kshot.reporting.document import Document
from kshot.reporting.report import Forecast
from kshot.tuning import verdict
from kshot.tuning.stored import Described, Measured, Raced, RowCounts, TuningFile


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
            **self._stored.model_dump(exclude={"format", "records", "choice_rows"}),
            "frontier": [point.model_dump() | point.model_dump()["estimate"] for point in self._stored.frontier],
        }

    def blocks(self) -> Iterator[Block]:
        headline, *rest = verdict.sentences(self._stored)
        yield Words(f"{self._stored.task}: {', '.join(facts(self._stored))}\n")
        yield from (race_table(self._stored), held_out_table(self._stored), *frontier_tables(self._stored))
        yield from (Words(headline, "bold"), Words("\n".join(rest)))


def facts(tuning: TuningFile) -> list[str]:
    asked = f"{sum(tuning.requests.values()):,} requests, where the full grid takes {tuning.full_grid_requests:,}"
    return [tuning.model, f"a pool of {tuning.rows.pool:,}", asked]


def race_table(tuning: TuningFile) -> Table:
    priced = any(candidate.cost_per_1000_queries for candidate in tuning.candidates)
    order = sorted(
        tuning.candidates, key=lambda candidate: (candidate.fate != "chosen", -candidate.rows, -(candidate.score or 0))
    )
    rows = [
        {
            "candidate": candidate.name,
            "outcome": candidate.fate,
            "tokens": figures.MISSING if (tokens := _tokens(candidate)) is None else f"{tokens:,.0f}",
            **(
                {"1,000 queries": amount(candidate.cost_per_1000_queries or 0) if candidate.rows else figures.MISSING}
                if priced
                else {}
            ),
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
    if any(candidate.threshold for candidate in order):
        note += " A candidate's line has its most promising cascade, if that is not to ask the model for every row."
    if tuning.untried:
        note += f" {tuning.untried:,} other combinations were not near enough to the best to be tried."
    if borrowed := tuning.rows.race_from_pool:
        note += f" Of the race's {tuning.rows.race:,} rows, {borrowed:,} are the pool's, each predicted from others."
    return Table.of(rows, 2, "The race", note)


def _tokens(candidate: Raced) -> float | None:
    return candidate.prompt_tokens if candidate.tokens_per_query is None else candidate.tokens_per_query


def held_out_table(tuning: TuningFile) -> Table:
    rows = [
        cells | {"the choice gains": figures.difference(point.gain), "p": figures.p_value(point.gain)}
        if point.gain
        else cells | {"the choice gains": "chosen", "p": ""}
        for point, cells in zip(tuning.measured, _cells(tuning, tuning.measured), strict=True)
    ]
    title = (
        f"{tuning.rows.held_out:,} {'rows, by cross-validation' if tuning.rows.cross_validated else 'held-out rows'}"
    )
    return Table.of(
        rows, 1, title, "Scores are out of 100, with 95% intervals. p: paired by row, with Holm's correction."
    )


def frontier_tables(tuning: TuningFile) -> Iterator[Table]:
    if tuning.frontier[1:]:
        note = "Of all that were measured on those rows, these are not beaten by any that costs less."
        note += " No score here is cross-validated, so the choice's may differ." * tuning.rows.cross_validated
        yield Table.of(_cells(tuning, tuning.frontier), 1, "The frontier", note)


def _cells(tuning: TuningFile, points: Sequence[Measured]) -> list[dict[str, str]]:
    priced = all(point.cost_per_1000_queries is not None for point in points)
    timed, rows = any(point.latency for point in points), []
    for point in points:
        cells = {"candidate": point.name, tuning.metric: figures.with_interval(point.estimate)}
        cells["tokens"] = f"{point.tokens_per_query:,.0f}"
        if priced:
            cells["1,000 queries"] = amount(point.cost_per_1000_queries or 0)
        if timed:
            times = [point.latency.median, point.latency.p95] if point.latency else []
            cells["s: median, 95%"] = ", ".join(map(verdict.seconds, times))
        rows.append(cells)
    return rows


@dataclass(frozen=True, repr=False)
class TuningForecast(Document):
    """Only the first round is known. The answers to it decide what is asked next."""

    candidates: list[Described]
    starting: int  # of them
    held_back: bool  # whether a limit keeps some from starting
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
        lines = grouped(
            self.candidates,
            lambda point: point.name if point.control else point.retriever + ", shortlist" * point.shortlist,
        )
        for name, own in lines.items():
            ks = sorted({candidate.k for candidate in own if candidate.needs_model and candidate.k})
            yield Words(f"{name}, k = {', '.join(map(str, ks))}" if ks else name)
        if setups := dict.fromkeys(candidate.setup for candidate in self.candidates if candidate.setup):
            yield Words(f"Each on: {'; '.join(setups)}")
        if self.held_back:
            yield Words(f"The limit leaves room to try only {self.starting} of them.")
        elif self.starting < len(self.candidates):
            yield Words(f"{self.starting} of them start, and others join if they are near the best.")
        yield Words("\nThe first round", "bold")
        yield from replace(self.first_round, methods=[]).blocks()
        cost = "" if self.most_cost is None else f", which should cost at most {amount(self.most_cost)}"
        yield Words("\nThe whole tuning", "bold")
        measured = (
            "the same, by cross-validation" if self.rows.cross_validated else f"up to {self.rows.held_out:,} others"
        )
        yield Words(
            f"It races on up to {self.rows.race:,} rows and measures on {measured}. That "
            f"takes at most {self.most_requests:,} requests{cost}, and fewer if the contest is not close. The full "
            f"grid would take {self.full_grid_requests:,}."
        )

"""Replays the race of `kshot tune` on the per-row scores of real runs, and holds it to its floors.

    python benchmarks/race.py [--replays 300] [RUN_DIR ...]

A contest is one task with all the entries that a board has for it, or with all the records of a run or an analysis.
A replay draws the race's rows and the held-out rows from the task's, independently and with replacement. So each
candidate's mean over the task's rows is its true score, which the race never sees. Where a record has a
classifier's confidences, that classifier races too, alone and in a cascade with every entry.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kshot.leaderboards.board import find_board
from kshot.leaderboards.entries import Scored, entries_of_run, submissions_in
from kshot.lists import grouped
from kshot.plugin import Floats, Positions
from kshot.predictor import WITH_ENCODER
from kshot.reporting import markdown
from kshot.reporting.blocks import Table
from kshot.stats.scores import Scores
from kshot.stats.statistics import estimate
from kshot.tuning.model_free import thresholds
from kshot.tuning.race import Race, choice, leader, out_of_fold
from kshot.tuning.race import mean as mean_of
from kshot.tuning.rows import FEW_ROWS, HELD_OUT, ROWS

BOARDS = ("core", "core-budget")
FLOORS = {"saving": 6, "near_best": 0.9, "covered": 0.92}
NEAR, TOLERANCE = 0.02 + 1e-9, 0.01
FREE = -1  # the classifier, among the candidates


class Contest(NamedTuple):
    name: str
    scores: Floats  # candidates by rows
    tokens: Floats
    classifier: Floats | None = None  # its score and its confidence, by rows


class Option(NamedTuple):
    scores: Scores
    cost: float
    truth: float


class Figures(NamedTuple):
    """Of one replay, or the means of several."""

    requests: float
    grid: float
    near_best: float
    grid_near_best: float  # the same rule of choice, after every candidate has answered all the race's rows
    covered: float

    @property
    def saving(self) -> float:
        return self.grid / self.requests


def contests(source: str) -> Iterator[Contest]:
    """Ceilings are left out, and so is a task on which no choice could be wrong."""
    entries = submissions_in(find_board(source).results) if source in BOARDS else entries_of_run(Path(source), False)
    records = [
        each for entry in entries for each in entry.records if not (each.result.method.ceiling or each.result.seed)
    ]
    first_draws = [each for each in records if (each.result.draw or 1) == 1]
    for task, own in grouped(first_draws, lambda each: each.result.task.name).items():
        scores = np.array([each.rows.scores for each in own])
        if np.ptp(scores.mean(axis=1)) > NEAR:
            tokens = np.array([each.result.cost.tokens / len(each.samples) for each in own])
            yield Contest(f"{Path(source).name}, {task}", scores, tokens, classifier_of(own))


def classifier_of(records: Sequence[Scored]) -> Floats | None:
    for record in records:
        if record.result.method.ridge == "chosen" and WITH_ENCODER in record.rows.controls:
            confidences = [sample.confidences[WITH_ENCODER] for sample in record.samples]
            return np.array([record.rows.controls[WITH_ENCODER], confidences])
    return None


def close(contest: Contest) -> Contest:
    """Without the candidates that are over 15 points behind, which any rule drops at once."""
    kept = contest.scores.mean(axis=1) >= contest.scores.mean(axis=1).max() - 0.15
    return contest._replace(scores=contest.scores[kept], tokens=contest.tokens[kept])


def pipelines(contest: Contest, drawn: Positions) -> dict[int, list[tuple[Floats, float]]]:
    """For each candidate and option, the scores on all the task's rows and the cost. `drawn` are the race's rows."""
    found = {line: [(scores, contest.tokens[line])] for line, scores in enumerate(contest.scores)}
    if contest.classifier is None:
        return found
    guessed, confidences = contest.classifier
    for threshold in thresholds(confidences[drawn].tolist()):
        asked = confidences < threshold
        for line, options in found.items():
            options.append((np.where(asked, contest.scores[line], guessed), asked[drawn].mean() * contest.tokens[line]))
    return found | {FREE: [(guessed, 0)]}


def replay(contest: Contest, random: np.random.Generator, rows: int = ROWS) -> Figures:
    """Up to 300 rows are cross-validated, as those of a small file are."""
    drawn, small = random.integers(contest.scores.shape[1], size=rows), rows <= FEW_ROWS
    raced, held = (drawn, drawn) if small else np.split(drawn, [rows - int(HELD_OUT * rows)])
    field = pipelines(contest, raced)

    def options(line: int, some: Positions) -> list[Option]:
        units = np.arange(len(some))
        return [Option(Scores(scores[None, some], units), cost, scores.mean()) for scores, cost in field[line]]

    paid = list(range(len(contest.scores)))
    race = Race(paid, len(paid), len(raced), TOLERANCE, [FREE] if FREE in field else [])
    placings = race.run(lambda racing, count: {line: options(line, raced[:count]) for line in racing})
    (winner,) = (line for line, placing in placings.items() if placing.status == "chosen")

    # As the tuner does, it measures zero-shot, the best candidate, the winner and, with few rows, close rivals.
    paid.sort(
        key=lambda line: (-placings[line].rows, -mean_of(leader(options(line, raced[: placings[line].rows or 1]))))
    )
    undecided = [line for line in paid if placings[line].status == "undecided"][: 2 * small]
    measured = {int(contest.tokens.argmin()), paid[0], winner, *undecided} - {FREE}
    chosen = options(winner, held)[placings[winner].option]
    if small:
        finalists = [option for line in field if line in (*measured, FREE) for option in options(line, held)]
        chosen = choice(finalists, TOLERANCE)
        values = [
            finalists[position].scores.rows[row] for row, position in enumerate(out_of_fold(finalists, TOLERANCE))
        ]
        chosen = chosen._replace(scores=Scores.of(values))
    everything = [option for line in field for option in options(line, raced)]
    reported, best = estimate(chosen.scores), max(option.truth for option in everything)
    return Figures(
        requests=sum(placings[line].rows for line in paid if not (small and line in measured))
        + len(measured) * len(held),
        grid=len(paid) * rows,
        near_best=chosen.truth >= best - NEAR,
        grid_near_best=choice(everything, TOLERANCE).truth >= best - NEAR,
        covered=reported.low <= chosen.truth <= reported.high,
    )


def replayed(some: Iterable[Contest], replays: int, rows: int = ROWS) -> list[Figures]:
    random = np.random.default_rng(0)
    return [mean([replay(contest, random, rows) for _ in range(replays)]) for contest in some]


def mean(figures: Sequence[Figures]) -> Figures:
    return Figures(*np.mean(figures, axis=0))


def missed(figures: Figures) -> list[str]:
    return [name for name, floor in FLOORS.items() if getattr(figures, name) < floor]


def _row(name: str, candidates: str, figures: Figures) -> list[str]:
    shares = (f"{share:.1%}" for share in figures[2:])
    return [name, candidates, f"{figures.requests:,.0f}", f"{figures.saving:.1f}", *shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", nargs="*", default=BOARDS, metavar="RUN_DIR")
    parser.add_argument("--replays", type=int, default=300, help="of each contest")
    parser.add_argument("--limit", type=int, default=ROWS, help="as in kshot tune")
    arguments = parser.parse_args()
    whole = [contest for source in arguments.sources for contest in contests(source)]
    tight = [each for each in map(close, whole) if len(each.scores) >= 8]
    each, closer = (replayed(some, arguments.replays, arguments.limit) for some in (whole, tight))
    rows = [_row(contest.name, str(len(contest.scores)), own) for contest, own in zip(whole, each, strict=True)]
    rows.append(_row(f"All {len(whole)}", "", mean(each)))
    if cascades := [own for contest, own in zip(whole, each, strict=True) if contest.classifier is not None]:
        rows.append(_row(f"The {len(cascades)} with cascades", "", mean(cascades)))
    rows += [_row(f"The {len(tight)} with 8 or more close candidates, those alone", "", mean(closer))] if tight else []
    headers = ["Contest", "Candidates", "Requests", "Times fewer", "Within 2 points", "The grid's is", "Covered"]
    print(markdown.table(Table(headers, rows)))
    if below := missed(mean(each)):
        sys.exit(f"Below the floor: {', '.join(below)}.")


if __name__ == "__main__":
    main()

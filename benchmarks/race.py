"""Replays the race of `kshot tune` on the per-row scores of real runs, and holds it to its floors.

    python benchmarks/race.py [--replays 300] [RUN_DIR ...]

A contest is one task with all the entries that a board has for it, or with all the records of a run or an analysis.
A replay draws the race's rows and the held-out rows from the task's, independently and with replacement. So each
candidate's mean over the task's rows is its true score, which the race never sees.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kshot.leaderboards.board import find_board
from kshot.leaderboards.entries import entries_of_run, submissions_in
from kshot.lists import grouped
from kshot.plugin import Floats
from kshot.reporting import markdown
from kshot.reporting.blocks import Table
from kshot.stats.scores import Scores
from kshot.stats.statistics import estimate
from kshot.tuning.race import Race
from kshot.tuning.rows import HELD_OUT, ROWS

BOARDS = ("core", "core-budget")
FLOORS = {"saving": 4, "near_best": 0.9, "covered": 0.92}
NEAR, TOLERANCE = 0.02 + 1e-9, 0.01
_MEASURED = 2  # zero-shot and the choice


class Contest(NamedTuple):
    name: str
    scores: Floats  # candidates by rows
    tokens: Floats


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
            yield Contest(f"{Path(source).name}, {task}", scores, tokens)


def close(contest: Contest) -> Contest:
    """Without the candidates that are over 15 points behind, which any rule drops at once."""
    kept = contest.scores.mean(axis=1) >= contest.scores.mean(axis=1).max() - 0.15
    return Contest(contest.name, contest.scores[kept], contest.tokens[kept])


def replay(contest: Contest, random: np.random.Generator, rows: int = ROWS) -> Figures:
    truth, held = contest.scores.mean(axis=1), int(HELD_OUT * rows)
    drawn = contest.scores[:, random.integers(contest.scores.shape[1], size=rows)]
    race = Race(dict(enumerate(contest.tokens.tolist())), rows - held, TOLERANCE)
    placings = race.run(lambda racing, n: {line: Scores(drawn[[line], :n], np.arange(n)) for line in racing}).values()
    chosen = [placing.status for placing in placings].index("chosen")
    by_the_grid = race.choice(dict(enumerate(drawn[:, :-held].mean(axis=1))))
    reported = estimate(Scores.of(drawn[chosen, -held:]))
    return Figures(
        requests=sum(placing.rows for placing in placings) + _MEASURED * held,
        grid=drawn.size,
        near_best=truth[chosen] >= truth.max() - NEAR,
        grid_near_best=truth[by_the_grid] >= truth.max() - NEAR,
        covered=reported.low <= truth[chosen] <= reported.high,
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
    rows += [_row(f"The {len(tight)} with 8 or more close candidates, those alone", "", mean(closer))] if tight else []
    headers = ["Contest", "Candidates", "Requests", "Times fewer", "Within 2 points", "The grid's is", "Covered"]
    print(markdown.table(Table(headers, rows)))
    if below := missed(mean(each)):
        sys.exit(f"Below the floor: {', '.join(below)}.")


if __name__ == "__main__":
    main()

"""The race by itself, on tables of scores whose right choice is known."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot.stats.scores import Scores
from kshot.tuning.race import Placing, Race

BENCHMARK = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "race.py"))


Option = BENCHMARK["Option"]


def raced(table, costs, tolerance=0.01, share=0.0, units=None, starters=None, **more):
    table = np.array(table, dtype=float)
    units = np.arange(table.shape[1]) if units is None else np.array(units)
    paid, free = ([line for line, cost in enumerate(costs) if bool(cost) == wanted] for wanted in (True, False))

    def shares(lines):
        return {line: share * bool(costs[line]) for line in lines}

    def ask(racing, n):
        return {line: [Option(Scores(table[[line], :n], units[:n]), costs[line], 0)] for line in racing}

    placings = Race(starters or paid, len(paid), table.shape[1], tolerance, free, shares, **more).run(ask)
    return [placings.get(line, Placing()) for line in range(len(costs))]


def statuses(placings):
    return [placing.status for placing in placings]


def right_in(tenths, rows=400):
    return [at % 10 < tenths for at in range(rows)]


def test_plain_losers_leave_after_one_round():
    placings = raced([right_in(2), right_in(9), right_in(3)], [10, 50, 20])
    assert [(placing.status, placing.rows) for placing in placings] == [("behind", 20), ("chosen", 20), ("behind", 20)]


@pytest.mark.parametrize(("tolerance", "expected"), [(0.05, 1), (0.1, 0), (0.3, 0), (0.8, 2)])
def test_the_cheapest_within_the_tolerance_is_chosen(tolerance, expected):
    placings = raced([right_in(8), right_in(9), right_in(1)], [10, 50, 0], tolerance)
    assert statuses(placings).index("chosen") == expected


def test_of_two_that_cost_about_the_same_the_better_is_chosen():
    assert statuses(raced([right_in(8), right_in(9)], [100, 105], tolerance=0.2)).index("chosen") == 1


def test_a_dearer_twin_leaves_once_it_cannot_be_ahead_by_the_tolerance():
    placings = raced([right_in(7), right_in(7)], [50, 10])
    assert statuses(placings) == ["no better", "chosen"] and 100 <= placings[0].rows < 400


def test_rows_of_one_group_count_as_one():
    table = [[0] * 20, [1] * 20]
    assert statuses(raced(table, [10, 50])) == ["behind", "chosen"]
    assert statuses(raced(table, [10, 50], units=[0] * 20)) == ["undecided", "chosen"]


@given(st.integers(0, 2**32), st.integers(2, 12), st.integers(1, 120), st.integers(10, 2000), st.booleans())
def test_one_is_chosen_within_any_limit_by_scores_that_were_seen(seed, count, rows, limit, model_free):
    random = np.random.default_rng(seed)
    table = random.random((count, rows)) < random.uniform(0.4, 0.7, (count, 1))
    costs = [*random.integers(1, 500, count - 1), 0 if model_free else 30]
    placings = raced(table, costs, share=1 / limit)
    assert statuses(placings).count("chosen") == 1
    assert sum(placing.rows for placing, cost in zip(placings, costs, strict=True) if cost) <= limit
    assert placings[statuses(placings).index("chosen")].rows == max(placing.rows for placing in placings)
    assert all(bool(placing.rows) == (placing.status != "not tried") for placing in placings)


def test_only_the_neighbours_of_the_best_join_and_they_make_up_the_rows_that_they_missed():
    table = [right_in(2), right_in(5), right_in(7), right_in(9), right_in(10)]
    near = {0: [4], 1: [2], 2: [1, 3], 3: [2]}
    placings = raced(table, [10] * 5, starters=[0, 1], neighbours=lambda survivors: near[survivors[0]])
    assert statuses(placings)[3:] == ["chosen", "not tried"]
    assert min(placing.rows for placing in placings[:4]) >= 20


@pytest.mark.slow
def test_a_board_s_contest_is_won_with_a_fifth_of_the_requests():
    (trec,) = (each for each in BENCHMARK["contests"]("core") if each.name.endswith("trec"))
    (figures,) = BENCHMARK["replayed"]([trec], 20)
    assert figures.saving >= 5 and figures.near_best >= 0.9


def test_the_benchmark_misses_a_floor_where_the_race_cannot_tell():
    """On 5 rows, the one that is 5 points ahead of nine cheaper ones is seldom found."""
    scores = np.random.default_rng(0).random((10, 5000)) < np.array([0.55, *[0.5] * 9])[:, None]
    contest = BENCHMARK["Contest"]("hopeless", scores.astype(float), np.array([99.0, *[10] * 9]))
    assert {"saving", "near_best"} <= set(BENCHMARK["missed"](*BENCHMARK["replayed"]([contest], 20, rows=8)))

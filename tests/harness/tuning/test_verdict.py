"""What the verdict says of a rival, for each way that an interval and its test can fall."""

import pytest

from kshot.stats.statistics import Difference, Estimate
from kshot.tuning.stored import Described, Measured, Raced, RowCounts, TuningFile
from kshot.tuning.verdict import sentences


def verdict(gain, k=4):
    choice, cost = {"retriever": "bm25", "k": k}, {"tokens_per_query": 50, "cost_per_1000_queries": None}
    measured = [
        Measured(**choice, **cost, estimate=Estimate(0.6, 0.53, 0.67), gain=None),
        Measured(retriever="zero-shot", k=0, **cost, estimate=Estimate(0.6 - gain.difference, 0, 1), gain=gain),
    ]
    tuning = TuningFile(
        **{"task": "t", "model": "m", "metric": "accuracy", "tolerance": 0.01, "limited": False, "cautions": []},
        choice=Described(**choice),
        measured=measured,
        candidates=[Raced(**choice, prompt_tokens=50, rows=20, score=0.7, fate="chosen")],
        rows=RowCounts(pool=80, race=20, race_from_pool=0, held_out=200),
        requests={"computed": 1},
        full_grid_requests=2,
    )
    return "\n".join(sentences(tuning))


@pytest.mark.parametrize(
    ("gain", "expected"),
    [
        (Difference(0.2, 0.1, 0.3, 0.001), "20.0 points above zero-shot, with an interval of +10.0 to +30.0.\n"),
        (Difference(0.1, -0.1, 0.3, 0.4), "-10.0 to +30.0: these rows cannot tell the two apart."),
        (Difference(0.1, 0.01, 0.2, 0.07), "+20.0, but the stricter paired test leaves room for chance (p = 0.070)."),
        (Difference(-0.2, -0.3, -0.1, 0.001), "20.0 points below zero-shot, with an interval of -30.0 to -10.0.\n"),
    ],
)
def test_a_gain_is_claimed_only_if_its_test_allows(gain, expected):
    assert expected in verdict(gain)


def test_a_larger_k_is_suggested_only_if_the_pool_has_more_rows():
    gain = Difference(0.2, 0.1, 0.3, 0.001)
    assert "No k above 4 was tried" in verdict(gain) and "No k above" not in verdict(gain, k=80)

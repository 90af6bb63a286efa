import runpy
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score

from kshot.data.metric import Outcome
from kshot.errors import KshotError
from kshot.stats import statistics
from kshot.stats.scores import Scores, joined, score, scored
from kshot.stats.statistics import holm
from kshot.tasks.metrics import load_metrics
from kshot.tasks.metrics.mean import Mean

ACCURACY, F1 = load_metrics(["accuracy", "macro-f1"], None)
MEAN = Mean("mean", lambda outcome: float(outcome.prediction))
every_kind = pytest.mark.parametrize("metric", [ACCURACY, F1, MEAN], ids=lambda metric: metric.name)
marks = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1)), min_size=1, max_size=40)


def run(values):
    return [Outcome(str(value), ("1",), f"row {row}") for row, value in enumerate(values)]


def estimate(metric, runs, units=None):
    return statistics.estimate(joined([scored(metric, each, units) for each in runs]))


def compare(metric, ours, theirs, units=None):
    return statistics.compare(*(joined([scored(metric, each, units) for each in runs]) for runs in (ours, theirs)))


def permutation_p(a, b, statistic=np.mean):
    return stats.permutation_test(
        (a, b), lambda x, y: statistic(x) - statistic(y), permutation_type="samples", vectorized=False
    ).pvalue


@given(st.integers(0, 60), st.integers(0, 60))
def test_accuracy_gets_wilsons_interval(right, wrong):
    if right + wrong:
        result = estimate(ACCURACY, [run([1] * right + [0] * wrong)])
        expected = stats.binomtest(right, right + wrong).proportion_ci(method="wilson")
        assert (result.score, result.low, result.high) == pytest.approx((right / (right + wrong), *expected))


def test_a_continuous_metric_gets_nearly_scipys_bca_interval():
    values = np.random.default_rng(0).beta(0.5, 4, 200)
    result = estimate(MEAN, [run(values)])
    expected = stats.bootstrap((values,), np.mean, rng=0).confidence_interval
    assert (result.low, result.high) == pytest.approx(expected, abs=0.002)


def test_eight_wins_and_no_losses_in_100_rows_give_mcnemars_exact_p():
    result = compare(ACCURACY, [run([1] * 58 + [0] * 42)], [run([1] * 50 + [0] * 50)])
    assert (result.difference, result.p) == pytest.approx((0.08, 2 / 2**8))
    assert 0 < result.low < 0.08 < result.high


def test_few_rows_get_scipys_exact_permutation_p():
    a, b = np.random.default_rng(1).random((2, 9))
    assert compare(MEAN, [run(a)], [run(b)]).p == pytest.approx(permutation_p(a, b))


def test_a_rows_seeds_are_swapped_together():
    a, b = np.random.default_rng(2).random((2, 3, 10)) < [[[0.8]], [[0.4]]]
    result = compare(ACCURACY, [run(seed) for seed in a.astype(int)], [run(seed) for seed in b.astype(int)])
    assert result.p == pytest.approx(permutation_p(a.mean(axis=0), b.mean(axis=0)))


@pytest.mark.parametrize("wins", [32, 38, 42])
def test_sampled_permutations_come_close_to_the_exact_p(wins):
    a = np.arange(60) < wins
    result = compare(MEAN, [run(a * 1.0)], [run(1.0 - a)])
    assert result.p == pytest.approx(stats.binomtest(wins, 60).pvalue, rel=0.15, abs=0.001)


def test_a_large_gap_stays_significant_among_506_comparisons():
    gaps = np.random.default_rng(0).uniform(0.5, 0.86, 24)
    p = compare(MEAN, [run(gaps)], [run(0 * gaps)]).p
    assert p == pytest.approx(2 / 2**24)  # only flipping all signs, or none, goes as far
    assert holm([p, *[0.5] * 505])[0] < 0.001


@given(st.lists(st.floats(-1, 1).map(lambda gap: round(gap, 3)), min_size=14, max_size=16), st.floats(0, 1))
@settings(max_examples=20)
def test_p_is_never_far_below_the_exact_one(gaps, shift):
    gaps = np.array(gaps) + shift
    signs = 1 - 2 * (np.arange(2 ** len(gaps))[:, None] >> np.arange(len(gaps)) & 1)
    exact = np.mean(np.abs(signs @ gaps) >= abs(gaps.sum()) - 1e-9)
    assert statistics.compare(Scores.of(gaps), Scores.of(0 * gaps)).p > exact / 4


@every_kind
@settings(max_examples=15)
@given(marks)
def test_three_identical_seeds_give_exactly_what_one_does(metric, rows):
    a, b = map(run, zip(*rows, strict=True))
    assert estimate(metric, [a] * 3) == estimate(metric, [a])
    assert compare(metric, [a] * 3, [b] * 3) == compare(metric, [a], [b])


@every_kind
@settings(max_examples=15)
@given(marks)
def test_swapping_the_two_sides_mirrors_the_result(metric, rows):
    a, b = map(run, zip(*rows, strict=True))
    forth, back = compare(metric, [a], [b]), compare(metric, [b], [a])
    assert forth.difference == pytest.approx(score(metric, a) - score(metric, b))
    assert (forth.low, forth.high, forth.p) == pytest.approx((-back.high, -back.low, back.p))
    assert -1 <= forth.low <= forth.difference <= forth.high <= 1


@every_kind
def test_the_score_is_the_mean_over_seeds(metric):
    runs = [run([1, 1, 0, 0]), run([1, 0, 0, 0]), run([1, 0, 0, 0])]
    assert estimate(metric, runs).score == pytest.approx(np.mean([score(metric, seed) for seed in runs]))


@pytest.mark.parametrize("metric", [ACCURACY, MEAN], ids=lambda metric: metric.name)
def test_identical_systems_give_p_1_and_an_interval_around_0(metric):
    result = compare(metric, [run([0, 1] * 50)], [run([0, 1] * 50)])
    assert (result.difference, result.p) == (0, 1)
    assert -0.05 < result.low < -0.02 and 0.02 < result.high < 0.05


@pytest.mark.parametrize("metric", [ACCURACY, MEAN], ids=lambda metric: metric.name)
@pytest.mark.parametrize("value", [0, 1])
def test_all_right_or_all_wrong_is_not_certainty(metric, value):
    result = estimate(metric, [run([value] * 100)])
    assert result.high - result.low == pytest.approx(stats.binomtest(0, 100).proportion_ci(method="wilson").high)


@every_kind
@pytest.mark.parametrize("n", [1, 2])
def test_one_or_two_rows_claim_nothing(metric, n):
    alone, paired = estimate(metric, [run([1] * n)]), compare(metric, [run([1] * n)], [run([0] * n)])
    assert alone.low < 0.5
    assert paired.low < 0 and paired.p >= 0.5


@pytest.mark.parametrize("metric", [ACCURACY, MEAN], ids=lambda metric: metric.name)
@pytest.mark.parametrize("truth", [0.005, 0.02, 0.04, 0.08])
def test_the_difference_is_covered_when_few_rows_are_discordant(metric, truth):
    results = [compare(metric, [run([1] * wins + [0] * (100 - wins))], [run([0] * 100)]) for wins in range(18)]
    covering = [wins for wins, result in enumerate(results) if result.low <= truth <= result.high]
    assert stats.binom.pmf(covering, 100, truth).sum() > 0.93


def test_runs_over_different_rows_or_seeds_are_refused():
    with pytest.raises(KshotError, match="2 rows with one of 1"):
        compare(ACCURACY, [run([1, 0])], [run([1])])
    with pytest.raises(KshotError, match="3 seeds or draws with 2"):
        compare(ACCURACY, [run([1, 0])] * 3, [run([1, 0])] * 2)


@every_kind
@settings(max_examples=15)
@given(marks, st.integers(2, 5))
def test_copies_of_the_rows_add_no_certainty(metric, rows, copies):
    a, b = map(run, zip(*rows, strict=True))
    units = [*range(len(rows))] * copies
    once, copied = estimate(metric, [a]), estimate(metric, [a * copies], units)
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high), abs=1e-6)
    if metric is not F1:  # whose pseudo-values leave out one copy at a time
        once, copied = compare(metric, [a], [b]), compare(metric, [a * copies], [b * copies], units)
        assert (copied.low, copied.high, copied.p) == pytest.approx((once.low, once.high, once.p))


def labelled(pairs):
    return [Outcome(said, (gold,), str(at)) for at, (gold, said) in enumerate(pairs)]


def test_macro_f1_without_a_hit_does_not_reach_100():
    result = estimate(F1, [labelled([("no", "no")] * 94 + [("yes", "no")] * 4 + [("no", "yes")] * 2)])
    # No hit among 6 rows admits a share of 39% by Wilson, and so an F1 of 56% for that label and 77% for the two.
    assert (result.score, result.withheld) == (pytest.approx(188 / 194 / 2), None)
    assert 0.44 < result.low < 0.48 and 0.75 < result.high < 0.9


def test_macro_f1_has_no_interval_where_most_labels_are_rare():
    result = estimate(F1, [labelled([(str(at % 77), str(at % 70)) for at in range(100)])])
    assert (result.low, result.high) == (0, 1)
    assert "77 of 77 labels have fewer than 3 rows" in result.withheld


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abc")), min_size=1, max_size=12), st.integers(2, 20))
def test_the_rows_values_average_to_the_metric_even_where_it_is_no_mean(pairs, affordable):
    expected = f1_score(*zip(*pairs, strict=True), average="macro")
    assert scored(replace(F1, resamples=affordable), labelled(pairs)).rows.mean() == pytest.approx(expected, abs=1e-9)


def test_a_costly_metric_is_left_out_in_sets_that_vary_as_rows_do():
    rows = labelled(np.random.default_rng(0).choice(list("abc"), (2000, 2)).tolist())
    assert scored(replace(F1, resamples=200), rows).rows.std() == pytest.approx(scored(F1, rows).rows.std(), rel=0.15)


def test_each_task_counts_once_whatever_its_size():
    assert statistics.estimate([Scores.of(np.ones(10)), Scores.of(np.zeros(990))]).score == 0.5


def test_tasks_of_one_size_get_mcnemars_exact_test():
    ours = [Scores.of([1] * 5 + [0] * 45), Scores.of([1] * 4 + [0] * 46)]
    gain = statistics.compare(ours, [Scores.of([0] * 50), Scores.of([0] * 49 + [1])])
    assert (gain.difference, gain.p) == pytest.approx((0.08, stats.binomtest(9, 10).pvalue))


def test_the_interval_of_a_mean_over_tasks_covers_95_times_in_100():
    random, shares, sizes = np.random.default_rng(0), [0.05, 0.5, 0.9], [40, 100, 200]
    results = [
        statistics.estimate([Scores.of(random.random(n) < p) for p, n in zip(shares, sizes, strict=True)])
        for _ in range(1000)
    ]
    assert 0.935 < np.mean([each.low <= np.mean(shares) <= each.high for each in results]) < 0.975


def annotated(shares, names, n=20_000):
    """An annotation for each share, under which the first rows are right."""
    return joined([Scores.of(np.arange(n) < share * n) for share in shares], names)


def test_with_many_rows_annotations_are_compared_as_by_students_test():
    ours, theirs = [0.5, 0.62, 0.55, 0.7, 0.58], [0.45, 0.5, 0.56, 0.52, 0.4]
    gain, expected = (
        statistics.compare(annotated(ours, "abcde"), annotated(theirs, "vwxyz")),
        stats.ttest_rel(ours, theirs),
    )
    assert (gain.low, gain.high) == pytest.approx(expected.confidence_interval(), abs=0.001)
    assert gain.p == pytest.approx(expected.pvalue, rel=0.1)


def test_annotators_that_each_chose_once_are_not_tested_however_many_seeds():
    gain = statistics.compare(annotated([0.9] * 3, "aaa"), annotated([0.1] * 3, "bbb"))
    assert (gain.p, gain.low, gain.high) == (1, -1, 1) and "--draws" in gain.withheld


def test_retrievers_that_share_one_annotation_are_tested_on_it():
    assert statistics.compare(annotated([0.6], "a"), annotated([0.5], "a")).significant


def test_one_annotation_is_held_against_the_spread_of_the_other_side():
    theirs = annotated([0.4, 0.45, 0.5, 0.55, 0.6], "vwxyz")
    assert not statistics.compare(annotated([0.65] * 5, "aaaaa"), theirs).significant
    assert statistics.compare(annotated([0.9] * 5, "aaaaa"), theirs).significant


def test_holm_multiplies_by_the_hypotheses_left_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.9]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])
    assert holm([]) == []


@given(st.lists(st.floats(0, 1), min_size=1))
def test_holm_lies_between_no_correction_and_bonferronis(ps):
    assert all(p <= adjusted <= min(1, p * len(ps)) for p, adjusted in zip(ps, holm(ps), strict=True))


@pytest.mark.slow
def test_10000_rows_need_little_memory():
    a, b = map(run, np.random.default_rng(0).integers(5000, size=(2, 10_000)))
    tracemalloc.start()
    try:
        compare(F1, [a], [b])
        assert tracemalloc.get_traced_memory()[1] < 40e6
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("title", "n", "trials"),
    [
        ("accuracy near 85%", 40, 300),
        ("accuracy near 70%, 3 independent seeds", 30, 300),
        ("continuous, mean near 0.3", 25, 100),
        ("macro-F1, 6 labels", 50, 80),
        ("corpus BLEU-4", 25, 80),
        ("accuracy, each input 1 to 9 times", 30, 150),
        ("budget, 5 draws", 100, 150),
    ],
)
def test_intervals_cover_and_the_test_holds_its_level(title, n, trials):
    benchmark = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "coverage.py"))
    rates = benchmark["simulate"](benchmark["cases"]()[title][0], n, trials)
    allowed = stats.binom.ppf(0.995, trials, 0.05) / trials
    assert max(1 - rates.covered, 1 - rates.gap_covered, rates.false_positives) <= allowed
    assert rates.power > 0.1

"""Contrasts and rank correlations, on points whose rows are right or wrong as the test says."""

from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import kendalltau, spearmanr

from kshot.analysis.agreement import correlations
from kshot.analysis.contrasts import Question, contrasted, mean_tables, which_retriever
from kshot.results.comparison import Performance
from kshot.stats.scores import Scores


def point(cell, retriever, right, rows, task="t", kind="classification", metric="accuracy"):
    """The first `right` rows are right."""
    method = SimpleNamespace(retriever=retriever, ceiling=False)
    result = SimpleNamespace(task=SimpleNamespace(name=task, kind=kind), method=method, selector=None)
    scores = Scores.of([at < right for at in range(rows)])
    return Performance([SimpleNamespace(result=result)], {metric: scores}, cell=cell)


def test_p_is_corrected_for_all_the_questions_together():
    base, eight, six, same = (point("c", name, 50 + gain, 100) for name, gain in zip("abcd", (0, 8, 6, 0), strict=True))
    found = contrasted("", Question("P", "", [(six, base)]), Question("Q", "", [(eight, base), (same, base)]))
    # McNemar's exact p for n wins and no loss is 2 / 2^n, and Holm's factors are 3, 2 and 1 from the smallest up.
    assert [each.gain.p for each in found.comparisons] == pytest.approx([2 * 2 / 2**6, 3 * 2 / 2**8, 1])
    assert found.verdicts[0].startswith("P: 0 of 1 differences")
    assert "1 of 2 differences is significant (b against a on t with c, +8.0)" in found.verdicts[1]


def test_a_mean_over_tasks_shows_what_no_task_alone_can():
    points = [point("c", name, right, 100, task) for task in "tu" for name, right in (("a", 50), ("b", 54))]
    found = contrasted("", which_retriever(points))
    assert [each.gain.p for each in found.comparisons] == pytest.approx([2 * 2 / 2**4] * 2)
    assert [each.gain.p for each in found.means] == pytest.approx([2 / 2**8])
    assert "mean over t, u: 1 of 1 differences is significant (b against a with c, +4.0)" in found.verdicts[0]


def test_only_tasks_of_one_kind_and_metric_are_averaged_and_each_counts_once():
    tasks = [
        (10, 100, "t"),
        (5, 10, "u", "multiple-choice"),
        (1, 1, "v", "generation"),
        (1, 1, "w", "classification", "f1"),
    ]
    points = [point("c", name, *task) for task in tasks for name in "ab"]
    (table,) = mean_tables(points)
    assert table.title == "The mean over t, u: accuracy" and table.rows[0][1].startswith("30.0 [")
    assert [[each.task for each in mean.ours] for mean in contrasted("", which_retriever(points)).means] == [["t", "u"]]


def test_the_ranking_of_the_means_is_compared_too():
    rights = {("t", "a"): (1, 2, 9), ("t", "b"): (3, 2, 1), ("u", "a"): (3, 4, 1), ("u", "b"): (1, 4, 9)}
    points = [
        point(cell, name, right, 10, task)
        for (task, cell), row in rights.items()
        for name, right in zip("xyz", row, strict=True)
    ]
    found = correlations(points)
    assert [each["spearman"] for each in found["correlations"]] == [-1, -0.5]
    (mean,) = found["mean_correlations"]  # the sums are 4, 6 and 10 in both cells
    assert (mean["tasks"], mean["spearman"], mean["kendall"]) == (["t", "u"], 1, 1) and mean["low"] < 1


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2, max_size=6))
def test_rank_correlations_are_scipys_and_lie_within_their_interval(counts):
    a, b = zip(*counts, strict=True)
    points = [point(cell, at, right, 5) for cell, column in (("a", a), ("b", b)) for at, right in enumerate(column)]
    (found,) = correlations(points)["correlations"]
    if min(len(set(a)), len(set(b))) == 1:
        assert found["spearman"] is None
    else:
        assert (found["spearman"], found["kendall"]) == pytest.approx((spearmanr(a, b)[0], kendalltau(a, b)[0]))
        assert -1 <= found["low"] <= found["spearman"] <= found["high"] <= 1


def test_the_interval_of_a_rank_correlation_is_narrow_only_where_the_rows_tell_the_retrievers_apart():
    def low(rights):
        return correlations(
            [point(cell, at, right, 200) for cell, row in rights.items() for at, right in enumerate(row)]
        )["correlations"][0]["low"]

    assert low({"a": (20, 100, 180), "b": (30, 90, 170)}) == 1
    assert low({"a": (100, 101, 102), "b": (50, 51, 52)}) < 0.6

from collections import Counter

from scipy.stats import chisquare

from kshot.retrievers.annotators.uniform import UniformAnnotator

from planted import FIVE, annotated


def test_the_draw_is_uniform_over_the_unlabelled_rows():
    counts = Counter(at for seed in range(300) for at in annotated(UniformAnnotator(), FIVE, 2, [3], seed))
    assert set(counts) == {0, 1, 2, 4}
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_a_larger_budget_extends_a_smaller_one():
    assert annotated(UniformAnnotator(), range(500), 100)[:18] == annotated(UniformAnnotator(), range(500), 18)

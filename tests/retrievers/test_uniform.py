from collections import Counter

from scipy.stats import chisquare

from kshot import Context, Demo, Query
from kshot.retrievers.uniform import Uniform

QUERIES = [Query(f"q{number}", "the same text") for number in range(600)]


def drawn(queries, seed=0):
    retriever = Uniform()
    retriever.index([Demo("", "", "")] * 10, Context("t", "", seed, None))
    return retriever.select(queries, 3)


def test_a_draw_depends_on_the_seed_and_the_row_but_not_on_the_batch():
    assert drawn(QUERIES)[5:9] == drawn(QUERIES[5:9]) != drawn(QUERIES[5:9], seed=1)


def test_draws_are_uniform_and_without_replacement():
    lists = drawn(QUERIES)
    assert {len(set(each)) for each in lists} == {3}
    counts = Counter(position for each in lists for position in each)
    assert chisquare([counts[position] for position in range(10)]).pvalue > 0.01

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot import Context, Demo, Query
from kshot.retrievers.set_bsr import SetBSR
from kshot.selection.resources import OpenEncoders, Resources

from planted import nearest_first, pools, retrieved, unit

WORDS = unit(np.random.default_rng(0).standard_normal((8, 4)))
texts = st.lists(st.integers(0, 7), max_size=4).map(lambda words: WORDS[words])


@given(pools(most=8), st.lists(texts, min_size=9, max_size=9), st.integers(0, 9), st.integers(1, 8))
def test_picks_follow_the_definition_and_coverage_is_cleared_when_nothing_gains(pool, tokens, k, shortlist):
    V, q = pool

    def recall(A):
        return sum(max((x @ z for a in A for z in tokens[a]), default=-1) for x in tokens[len(V)])

    left, current, expected = nearest_first(V, q)[: max(k, shortlist)], [], []
    while left and len(expected) < k:
        if all(recall([*current, j]) <= recall(current) + 1e-9 for j in left):
            current = []
        pick = max(left, key=lambda j: round(recall([*current, j]), 9))
        left.remove(pick)
        current.append(pick)
        expected.append(pick)
    assert retrieved(SetBSR(shortlist=shortlist), V, q, k, tokens) == expected


@pytest.mark.slow
def test_the_second_row_covers_what_the_first_left_out():
    pool = ["", "the weather in Paris", "the weather in Paris", "stock prices", "a violin concert"]
    retriever = SetBSR()
    retriever.index([Demo("", text, "") for text in pool], Context("t", "", 0, Resources(OpenEncoders())))
    covering, empty = retriever.select([Query("", "the weather in Paris and a violin"), Query("", "")], 2)
    assert covering == [1, 4]
    assert len(set(empty)) == 2

"""The search for how many demonstrations fit."""

from itertools import accumulate

from hypothesis import given
from hypothesis import strategies as st

from kshot.plugin import Demo
from kshot.prompting.builder import most_that_fit


@given(
    st.lists(st.tuples(st.integers(0, 300), st.integers(1, 90)), max_size=40), st.integers(1, 99), st.integers(1, 999)
)
def test_the_count_is_exact_however_badly_characters_foretell_tokens(demos, alone, budget):
    ranked = [Demo("", "x" * characters, "") for characters, _ in demos]
    sizes = list(accumulate((tokens for _, tokens in demos), initial=alone))
    assert most_that_fit(ranked, sizes.__getitem__, budget, None) == sum(size <= budget for size in sizes) - 1


def test_no_prompt_far_above_the_budget_is_measured():
    tried = []
    ranked = [Demo("", "word " * 20, "label")] * 512
    assert most_that_fit(ranked, lambda count: tried.append(count) or 30 + 25 * count, 1024, None) == 39
    assert len(tried) <= 4
    assert max(tried) < 50

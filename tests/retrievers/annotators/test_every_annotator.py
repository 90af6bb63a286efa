import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kshot import KshotError
from kshot.selection.registry import resolve_annotator

from planted import Planted, annotated, pools, unit

EXACT, SAMPLING = ["random", "diversity", "gc", "ld"], ["mfl", "fast-vote-k", "ideal", "least-confidence", "vote-k"]
V = unit(np.random.default_rng(0).standard_normal((60, 4))).astype(np.float32)


@pytest.mark.slow
@pytest.mark.parametrize("spec", EXACT + SAMPLING + [f"{name}:sample=3" for name in SAMPLING])
def test_it_spends_exactly_its_budget_on_new_rows_and_repeats_itself(spec):
    make = resolve_annotator(spec).make

    @settings(max_examples=25)
    @given(pools(most=14), st.data())
    def check(pool, data):
        V = pool[0].astype(np.float32)
        known = data.draw(st.sets(st.integers(0, len(V) - 1)))
        for budget in (data.draw(st.integers(0, len(V) - len(known))), len(V) - len(known)):
            chosen = annotated(make(), V, budget, sorted(known))
            assert len(chosen) == len(set(chosen) & set(range(len(V))) - known) == budget
        assert chosen == annotated(make(), V, budget, sorted(known))

    check()


@pytest.mark.parametrize("name", SAMPLING)
def test_a_sample_is_declared_and_only_its_rows_are_encoded(name):
    annotator, models, encoded = resolve_annotator(f"{name}:sample=20").make(), Planted(V), []
    models.encode = lambda texts: encoded.extend(texts) or V[[int(text) for text in texts]]
    annotated(annotator, models, 5, known=[7])
    assert "over a sample of 20 of 59 unlabelled rows" in annotator.approximation
    assert len(encoded) == 21 and "7" in encoded
    annotated(annotator, V[:21], 5, known=[7])
    assert annotator.approximation is None


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("mfl:sample=1", "sample must be a whole number of 2 or more"),
        ("gc:rho=2,balanced=true", "Give only one of them"),
        ("ideal:cascades=0", "cascades must be a whole number of 1 or more"),
        ("vote-k:neighbours=true", "neighbours must be a whole number"),
        ("least-confidence:step=0", "step must be a whole number"),
    ],
)
def test_a_bad_option_is_refused_before_any_work(spec, message):
    with pytest.raises(KshotError, match=message):
        resolve_annotator(spec)

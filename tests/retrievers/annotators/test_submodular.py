import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot.retrievers.annotators.base import features
from kshot.retrievers.annotators.submodular import MFL, GCAnnotator, GraphCut, LDAnnotator, LowRankLogDeterminant
from kshot.retrievers.greedy import FacilityLocation, kernel

from planted import FIVE, annotated, brute_force, gains_along, logdet, pools, shifted, unit


@pytest.mark.parametrize(
    ("annotator", "function", "order", "gains"),
    [
        (MFL(), lambda: FacilityLocation(kernel(FIVE)), [1, 4, 3], [4.230084, 0.261835, 0.258477]),
        (GCAnnotator(), lambda: GraphCut(features(FIVE), 0.5), [1, 0, 3], [3.730084, 2.597398, 1.868591]),
        (GCAnnotator(rho=1), lambda: GraphCut(features(FIVE), 1), [1, 3, 0], [3.230084, 1.268489, -0.173395]),
        (LDAnnotator(), lambda: LowRankLogDeterminant(features(FIVE)), [0, 3, 4], [0.693147, 0.584609, 0.507026]),
    ],
)
def test_worked_examples(annotator, function, order, gains):
    assert annotated(annotator, FIVE.astype(np.float32), 3) == order
    assert gains_along(function(), order) == pytest.approx(gains, abs=1e-5)


@pytest.mark.parametrize(
    ("annotator", "f"),
    [
        (MFL(), lambda S, A: S[:, A].max(axis=1).sum()),
        (GCAnnotator(rho=2), lambda S, A: S[:, A].sum() - 2 * S[np.ix_(A, A)].sum()),
        (LDAnnotator(), lambda S, A: logdet(S + np.eye(len(S)), A)),
    ],
)
@given(pools(), st.sets(st.integers(0, 9), max_size=3))
def test_picks_are_greedy_on_the_definition_from_any_known_rows(annotator, f, pool, known):
    V, _ = pool
    known, S = [at for at in known if at < len(V)], shifted(V, V)
    budget = len(V) - len(known)
    assert annotated(annotator, V, budget, known) == brute_force(lambda A: f(S, A), range(len(V)), budget, known)


def test_facility_location_stays_exact_over_many_rows():
    V = unit(np.random.default_rng(0).standard_normal((150, 5)))
    S = shifted(V, V)
    assert annotated(MFL(), V, 12) == brute_force(lambda A: S[:, A].max(axis=1).sum(), range(150), 12)


def test_a_balanced_graph_cut_brings_the_mean_embedding_near_the_pools():
    V = unit(np.random.default_rng(0).standard_normal((300, 6)) + 1)
    balanced = annotated(GCAnnotator(balanced=True), V, 8, known=[0, 1])
    assert balanced == annotated(GCAnnotator(rho=15), V, 8, known=[0, 1])
    plain = annotated(GCAnnotator(), V, 8, known=[0, 1])
    distances = [np.linalg.norm(V[[0, 1, *A]].mean(axis=0) - V.mean(axis=0)) for A in (balanced, plain)]
    assert distances[0] < distances[1] / 2


def test_a_sample_still_finds_each_cluster_that_has_no_label():
    V = unit(np.eye(4).repeat(100, axis=0) + np.random.default_rng(0).normal(0, 0.05, (400, 4)))
    assert sorted(at // 100 for at in annotated(MFL(sample=40), V, 3, known=[150])) == [0, 2, 3]

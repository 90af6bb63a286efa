import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot.retrievers.greedy import greedy
from kshot.retrievers.insquad.information import (
    FacilityLocationMI,
    GraphCutMI,
    LogDeterminantMI,
    PenalisedGraphCutMI,
    PoolFacilityLocationMI,
)

from planted import FIVE, ITS_QUERY, brute_force, gains_along, logdet, pools, shifted

ONE, TWO = ITS_QUERY[None], np.array([ITS_QUERY, (0, 0, 1)])


@pytest.mark.parametrize(
    ("kind", "Q", "options", "order", "gains"),
    [
        (GraphCutMI, ONE, {}, [0, 1, 2], [0.947214, 0.936436, 0.900892]),
        (FacilityLocationMI, ONE, {}, [0, 1, 2], [1.894427, 0.936436, 0.900892]),
        (FacilityLocationMI, TWO, {}, [3, 0, 1], [2.606797, 1.236313, 0.936436]),
        (LogDeterminantMI, ONE, {}, [0, 2, 3], [2.273358, 1.992268, 2.451894]),
        (LogDeterminantMI, ONE, {"e": 1}, [0, 2, 1], [0.253994, 0.120215, 0.061635]),
        (LogDeterminantMI, ONE, {"plain": True}, [0, 4, 1], [1.608638, 2.608857, 4.347868]),
        (PoolFacilityLocationMI, ONE, {}, [1, 2], [3.804209, 0.138447]),
        (PenalisedGraphCutMI, ONE, {"rho": 0.5}, [0, 2, 1], [0.947214, 0.531369, 0.061238]),
    ],
)
def test_worked_examples(kind, Q, options, order, gains):
    assert greedy(kind(FIVE, Q, **options), len(order)) == order
    assert gains_along(kind(FIVE, Q, **options), order) == pytest.approx(gains, abs=1e-5)


def graph_cut(V, Q, A, rho=0):
    return shifted(V[A], Q).sum() - rho * np.triu(shifted(V[A], V[A]), 1).sum()


def facility_location(V, Q, A, eta):
    return shifted(V[A], Q).max(axis=1).sum() + eta * shifted(V[A], Q).max(axis=0).sum()


def pool_facility_location(V, Q, A, eta):
    return np.minimum(shifted(V, V[A]).max(axis=1), eta * shifted(V, Q).max(axis=1)).sum()


def log_determinant(V, Q, A, eta=1, e=1e-4, plain=False):
    """As f(A) + f(Q) - f(A and Q), with no Schur complement."""
    both = np.vstack([V, Q])
    T = (both @ both.T if plain else shifted(both, both)) + e * np.eye(len(both))
    T[: len(V), len(V) :] *= eta
    T[len(V) :, : len(V)] *= eta
    queries = list(range(len(V), len(both)))
    return logdet(T, A) + logdet(T, queries) - logdet(T, A + queries)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "definition", "options"),
    [
        (GraphCutMI, graph_cut, {}),
        (PenalisedGraphCutMI, graph_cut, {"rho": 0.7}),
        (FacilityLocationMI, facility_location, {"eta": 0.6}),
        (PoolFacilityLocationMI, pool_facility_location, {"eta": 0.9}),
        (LogDeterminantMI, log_determinant, {}),
        (LogDeterminantMI, log_determinant, {"eta": 0.8, "e": 1}),
        (LogDeterminantMI, log_determinant, {"plain": True}),
    ],
)
@given(pools(most=7), st.booleans())
def test_greedy_picks_and_gains_are_those_of_the_definition(kind, definition, options, pool, two_queries):
    V, q = pool
    Q = np.array([q, np.roll(q, 1)][: 1 + two_queries])
    order = brute_force(lambda A: definition(V, Q, A, **options), range(len(V)), len(V))
    assert greedy(kind(V, Q, **options), len(V) + 1) == order
    values = [definition(V, Q, order[: size + 1], **options) for size in range(len(V))]
    assert np.cumsum(gains_along(kind(V, Q, **options), order)) == pytest.approx(values, abs=1e-7)

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qpgd_np.law.qp import solve_qp


def by_enumeration(a, J, target, equality):
    """The d nearest to a with J·d ≥ target (= for the equalities), by trying every set of active rows."""
    candidates = []
    for count in range(len(J) + 1):
        for rows in map(list, combinations(range(len(J)), count)):
            d = a + np.linalg.pinv(J[rows], rcond=1e-10) @ (target - J @ a)[rows] if rows else a
            room = J @ d - target
            if np.all(room >= -1e-9) and np.all(np.abs(room[equality]) <= 1e-9):
                candidates.append(d)
    return min(candidates, key=lambda d: np.linalg.norm(d - a))


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.integers(0, 10**6),
    st.integers(1, 5),
    st.lists(st.sampled_from(["general", "general", "parallel", "opposed", "zero"]), min_size=1, max_size=4),
    st.sampled_from([0, 30]),
)
def test_agrees_with_enumeration_in_any_units(seed, n, kinds, decades):
    rng = np.random.default_rng(seed)
    a, first = rng.normal(size=(2, n))
    special = {"parallel": 2 * first, "opposed": -first, "zero": 0 * first}
    J = np.array([first, *(special.get(kind, rng.normal(size=n)) for kind in kinds)])
    equality = rng.random(len(J)) < 0.3
    target = J @ rng.normal(size=n) - rng.random(len(J)) * ~equality
    units = 10 ** rng.uniform(-decades, decades, len(J))
    scaled = J * units[:, None]
    lam, relaxed = solve_qp(scaled @ scaled.T, units * (target - J @ a), equality, eps=1e-300)
    assert not relaxed
    assert np.all(lam[~equality] >= 0)
    assert a + lam @ scaled == pytest.approx(by_enumeration(a, J, target, equality), abs=1e-6)


def test_a_conflict_is_reported_and_split_evenly():
    J = np.array([[1.0, 0.0], [-1.0, 0.0]])  # d₁ ≥ 3 and d₁ ≤ 1
    lam, relaxed = solve_qp(J @ J.T, [3.0, -1.0])
    assert relaxed
    assert lam @ J == pytest.approx([2.0, 0.0], abs=1e-5)


def test_nan_passes_through_for_the_loop_to_report():
    assert np.isnan(solve_qp(np.eye(2), [np.nan, 1.0]).values).all()

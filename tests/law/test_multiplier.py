"""The law's properties, for Eq. (8) and for the QP routine, and proof that a wrong law fails them."""

import inspect
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from qpgd_np import multiplier
from qpgd_np.law.qp import solve_qp

EPS = 1e-300
norm = np.linalg.norm
seeded = settings(derandomize=True, deadline=None, max_examples=120, database=None)
sizes = st.sampled_from([1.0, 1e-30, 1e-6, 1e6, 1e30])
numbers = st.integers(-1000, 1000).map(lambda k: k / 100)
vectors = st.tuples(numbers, numbers, numbers).map(np.array)


@st.composite
def cases(draw):
    """(a, b, g, c): zero, tiny, huge, parallel, opposed and general gradients, and b ≠ 0."""
    b = draw(vectors.filter(np.any))
    a = draw(st.one_of(vectors, st.sampled_from([0 * b, b, -b])))
    return a * draw(sizes), b * draw(sizes), draw(numbers) * draw(sizes), draw(st.sampled_from([1.0, 0.1, 10.0]))


def through_qp(a, b, g, c, eps):
    return solve_qp([[b @ b]], [c * g - a @ b], eps=eps).values[0]


def exact_solution(a, b, g, c):
    """QP (5) in rational numbers, by comparing its two candidates: no push, or the projection on the plane."""
    a, b = (np.array([Fraction(x) for x in v]) for v in (a, b))
    limit = b @ a - Fraction(c) * Fraction(g)  # the constraint is b·v ≤ limit
    feasible = [v for v in (0 * b, b * limit / (b @ b)) if b @ v <= limit]
    return min(feasible, key=lambda v: v @ v).astype(float)


def check_one_step(law, a, b, g, c):
    alpha = law(a, b, g, c, EPS)
    d, size = a + alpha * b, norm(a) + abs(c * g) / norm(b)
    assert alpha >= 0
    assert norm(-alpha * b - exact_solution(a, b, g, c)) <= 1e-12 * size
    assert abs(b @ d - max(a @ b, c * g)) <= 1e-12 * size * norm(b)
    assert abs(alpha * (b @ d - c * g)) <= 1e-12 * size**2
    assert abs(a @ d - (d @ d - c * alpha * g)) <= 1e-12 * size**2
    assert law(d, b, g, c, EPS) * norm(b) <= 1e-12 * size  # idempotent


@pytest.mark.parametrize("law", [multiplier, through_qp])
@seeded
@given(cases())
def test_the_step_solves_the_qp_and_obeys_its_identities(law, case):
    check_one_step(law, *case)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("-(a @ b)", "(a @ b)"), ("+ c * g", "- c * g"), ("max(excess_rate, 0.0)", "excess_rate"), ("c * g", "g")],
)
def test_a_wrong_law_is_caught(right, wrong):
    source, namespace = inspect.getsource(inspect.getmodule(multiplier)), {}
    assert right in source
    exec(source.replace(right, wrong), namespace)

    @settings(seeded, phases=[Phase.generate], report_multiple_bugs=False)
    @given(cases())
    def check(case):
        check_one_step(namespace["multiplier"], *case)

    with pytest.raises(AssertionError):
        check()


@seeded
@given(cases(), vectors, sizes, st.integers(0, 1000))
def test_symmetries_and_monotonicity(case, other, k, seed):
    a, b, g, c = case
    size = norm(a) + abs(c * g) / norm(b)
    alpha = multiplier(a, b, g, c, EPS)
    same = pytest.approx(alpha, rel=0, abs=1e-12 * size / norm(b))
    rotation = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]
    assert multiplier(a, k * b, k * g, c, EPS) * k == same
    assert multiplier(k * a, b, g, k * c, EPS) / k == same
    assert multiplier(rotation @ a, rotation @ b, g, c, EPS) == same
    assert multiplier(a, b, g + k, c, EPS) >= alpha

    other = other * size
    change = (a + alpha * b) - (other + multiplier(other, b, g, c, EPS) * b)
    assert change @ change <= change @ (a - other) + 1e-10 * size**2  # firmly non-expansive


def test_scaling_f_alone_does_not_scale_alpha():
    assert (multiplier([-1.0], [1.0], 1.0), multiplier([-10.0], [1.0], 1.0)) == (2.0, 11.0)


@seeded
@given(vectors.filter(np.any), numbers, st.sampled_from([0.0, -1.0, 1.0]), st.sampled_from([0.0, 1.0]))
def test_fixed_points_are_the_kkt_points(b, lam, g, aside):
    tangent = np.linalg.svd(b[None])[2][1]
    a = -lam * b + aside * tangent
    kkt = aside == 0 and g <= 0 and lam >= 0 and lam * g == 0
    assert (norm(a + multiplier(a, b, g) * b) < 1e-10) == kkt


@pytest.mark.parametrize("law", [multiplier, through_qp])
@seeded
@given(vectors, vectors, numbers, st.sampled_from([0.0, 1e-200, 1e-3]))
def test_under_the_floor_the_barrier_condition_falls_short_by_a_known_amount(law, a, b, g, scale):
    b = b * scale
    alpha = law(a, b, g, 1.0, 0.01)
    assert 0 <= alpha < math.inf
    if alpha > 0:
        assert b @ (a + alpha * b) - g == pytest.approx(-alpha * (0.01 - b @ b))
    else:
        assert a @ b >= g


def test_float32_gradients_are_multiplied_in_float64():
    assert multiplier(np.float32([-1e8, -1, 1e8]), np.float32([1, 1, 1]), 0.0) == pytest.approx(1 / 3)

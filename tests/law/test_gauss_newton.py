"""Gauss-Newton on plain vectors, against hand computation and SciPy's SLSQP."""

import copy

import numpy as np
import pytest
from scipy.optimize import minimize

import qpgd_np as qp
from qpgd_np.law.least_squares import compressed


def affine(J, target):
    return lambda theta: (np.asarray(J) @ theta - target, J)


def rosenbrock(theta):
    x, y = theta
    return [10 * (y - x * x), 1 - x], [[-20 * x, 10], [-1, 0]]


def solved(model, start, method=None):
    method = method or qp.GaussNewton()
    state = method.init(start, model)
    while not state.converged:
        state = method.step(state, model)
        assert state.step < 400
    return state


def test_first_step_by_hand():
    """f = (θ − 3)² and θ² ≤ 1, from 2 with μ = 1. The violation 3 is halved, so θ² = 2.5."""
    model = qp.LeastSquares({"f": affine([[1.0]], 3), "g": affine([[1.0]], 0)}, {"g": 1.0})
    state = qp.GaussNewton().step(qp.State(np.array([2.0])), model)
    theta = np.sqrt(2.5)
    assert state.theta == pytest.approx([theta], rel=1e-6)
    assert state.weights["g"] == pytest.approx(((3 - theta) + (2 - theta)) / theta, rel=1e-5)
    assert state.losses == {"f": 1.0, "g": 4.0} and state.memory["mu"] == pytest.approx(1 / 3)


def test_free_minimum_of_a_curved_valley():
    assert solved(qp.LeastSquares({"f": rosenbrock}), [-1.2, 1]).theta == pytest.approx([1, 1], abs=1e-6)


def test_valley_in_the_unit_disc_ends_feasible_at_a_kkt_point():
    model = qp.LeastSquares({"f": rosenbrock, "disc": affine(np.eye(2), 0)}, {"disc": 1.0})
    state = solved(model, [-1.2, 1])
    assert state.theta == pytest.approx([0.7864152, 0.6176983], abs=1e-5)
    assert state.theta @ state.theta <= 1
    assert model.evaluate(state.theta).mix(state.weights) == pytest.approx([0, 0], abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_several_constraints_agree_with_slsqp(seed):
    rng = np.random.default_rng(seed)
    terms = {f"{rows} rows": affine(rng.normal(size=(rows, 5)), rng.normal(size=rows)) for rows in (2, 3, 9)}
    bounds = {name: 1.1 * np.sum(term(np.zeros(5))[0] ** 2) for name, term in terms.items()}
    model = qp.LeastSquares({"f": affine(np.eye(5), 3 * rng.normal(size=5)), **terms}, bounds)
    constraints = {"type": "ineq", "fun": lambda theta: [-g for g in model.evaluate(theta).g.values()]}
    best = minimize(lambda theta: model.evaluate(theta).losses["f"], np.zeros(5), constraints=constraints, tol=1e-12)
    assert solved(model, 5 * rng.normal(size=5)).theta == pytest.approx(best.x, abs=1e-3)


def test_a_run_resumes_from_its_state_alone():
    model, method = qp.LeastSquares({"f": rosenbrock, "g": affine(np.eye(2), 0)}, {"g": 1.0}), qp.GaussNewton()
    states = [method.init([-1.2, 1], model)]
    for _ in range(8):
        states.append(method.step(states[-1], model))
    again = qp.GaussNewton().step(copy.deepcopy(states[5]), model)
    assert np.array_equal(again.theta, states[6].theta) and again.weights == states[6].weights


def test_an_impossible_constraint_ends_as_near_as_it_can():
    model = qp.LeastSquares({"f": affine([[1.0]], 5), "g": affine([[1.0], [1.0]], [-1, 1])}, {"g": 1.0})
    assert solved(model, [3.0]).theta == pytest.approx([0], abs=1e-3)


@pytest.mark.parametrize("rows", [2, 30])
def test_compression_keeps_the_sum_of_squares_up_to_a_constant(rows):
    rng = np.random.default_rng(0)
    J, r, s = rng.normal(size=(rows, 6)), rng.normal(size=rows), rng.normal(size=6)
    R, rho = compressed(np.tril(J.T @ J), 2 * r @ J)
    assert len(R) == min(rows, 6)
    assert np.sum((rho + R @ s) ** 2) - rho @ rho == pytest.approx(np.sum((r + J @ s) ** 2) - r @ r)


def test_bad_input():
    with pytest.raises(ValueError, match="kappa"):
        qp.GaussNewton(kappa=2)
    with pytest.raises(TypeError, match="residuals and Jacobians"):
        qp.GaussNewton().init([0.0], object())
    with pytest.raises(ValueError, match=r"'f'.*shape \(2, 2\)"):
        qp.LeastSquares({"f": lambda theta: (theta, np.eye(3))}).evaluate(np.zeros(2))

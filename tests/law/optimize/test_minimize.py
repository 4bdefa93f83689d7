import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

import qpgd_np as qp


def square(x):
    return x @ x


def at_least_zero(*functions):
    return {"constraints": [{"type": "ineq", "fun": fun} for fun in functions]}


@pytest.mark.parametrize("exact", [True, False], ids=["gradients", "differences"])
@pytest.mark.parametrize("scale", [1, 1e4, 1e-8])
def test_hock_schittkowski(hock_schittkowski, scale, exact):
    arguments, optimum = hock_schittkowski(scale, exact)
    result = qp.minimize(**arguments)
    assert result.success, result.message
    assert abs(result.fun - optimum) <= 1e-6 * max(min(scale, 1), abs(optimum))
    assert result.maxcv <= 1e-8 and result.nit < 100


def test_as_scipys_method_with_the_multipliers_of_slsqp(hock_schittkowski):
    arguments, _ = hock_schittkowski()
    ours = optimize.minimize(**arguments, method=qp.minimize, tol=1e-9, options={"maxiter": 200})
    peer = optimize.minimize(**arguments, method="SLSQP", tol=1e-12)
    assert ours.success and ours.x == pytest.approx(peer.x, abs=1e-4)
    if "multipliers" in peer:  # since SciPy 1.16
        assert ours.multipliers == pytest.approx(peer.multipliers, abs=1e-3)


def test_every_form_of_constraint_with_multipliers_by_hand():
    target = np.array([3.0, -3.0, 3.0, 3.0, 3.0])
    result = qp.minimize(
        lambda x, p: (square(x - p) / 2, x - p),
        np.zeros(5),
        args=(target,),
        jac=True,
        bounds=[(None, None)] * 4 + [(None, 0.5)],
        constraints=[
            LinearConstraint(sparse.eye(2, 5, format="csr"), -1, 2),
            NonlinearConstraint(lambda x: x[2] ** 3 + x[2], -np.inf, 2),
            {"type": "eq", "fun": lambda x, k: x[3] - k, "jac": lambda x, k: np.eye(5)[3], "args": (7,)},
        ],
    )
    assert result.success and result.x == pytest.approx([2, -1, 1, 7, 0.5])
    assert np.concatenate(result.v) == pytest.approx([1, -2, 0.5, -4, 0, 0, 0, 0, 2.5])
    assert result.multipliers == pytest.approx([4, 0, 2, 1, 0, 0.5])


@pytest.mark.parametrize(("n", "m"), [(10, 5), (50, 30), (5, 500)])
def test_linear_programs_agree_with_highs(n, m):
    rng = np.random.default_rng(n)
    A, b, c = rng.normal(size=(m, n)), rng.random(m), rng.normal(size=n)
    result = qp.minimize(
        c.dot, np.ones(n), jac=lambda x: c, bounds=Bounds(-1, 1), constraints=LinearConstraint(A, ub=b)
    )
    assert result.success and result.fun == pytest.approx(optimize.linprog(c, A, b, bounds=(-1, 1)).fun)


def test_projection_on_a_simplex_of_100_000_variables_agrees_with_sorting():
    p = np.random.default_rng(0).normal(size=100_000)
    shift = ((np.sort(p)[::-1].cumsum() - 1) / np.arange(1, p.size + 1)).max()
    total = LinearConstraint(np.ones(p.size), 1, 1)
    result = qp.minimize(lambda x: (square(x - p), 2 * (x - p)), 0 * p, jac=True, bounds=Bounds(0), constraints=total)
    assert result.success and np.abs(result.x - np.maximum(p - shift, 0)).max() < 1e-7


def test_no_function_is_called_outside_the_bounds():
    def fun(x):
        assert x[0] >= 0 and x[1] == 2 and 1 <= x[2] <= 1 + 1e-7
        return x[0] ** 1.5 + x[0] + x[1] - x[2]

    result = qp.minimize(fun, [-1, 5, 0], bounds=[(0, None), (2, 2), (1, 1 + 1e-7)])
    assert result.success and result.x == pytest.approx([0, 2, 1 + 1e-7], abs=1e-12)


@pytest.mark.parametrize(
    ("fun", "x0", "more", "optimum"),
    [
        (optimize.rosen, [-1.2, 1], {}, 0),
        (optimize.rosen, [1, 1], {}, 0),
        (lambda x: square(x - 1e6), [0, 0], {}, 0),
        (lambda x: x @ np.log(x), [3, 0.1], {}, -2 / np.e),
        (square, [0, 0], {"constraints": NonlinearConstraint(square, 1, 1)}, 1),
        (square, [1, 3], {"constraints": LinearConstraint([[1, 1], [3, 3]], [1, 3], [1, 3])}, 0.5),
        (np.sum, [0, 0], at_least_zero(lambda x: 1e-12 * (2 - x @ x)), -2),
        (np.sum, [0, 0], at_least_zero(lambda x: 1e12 * (2 - x @ x)), -2),
    ],
    ids=["valley", "solved", "far", "domain", "flat start", "redundant", "tiny g", "huge g"],
)
def test_awkward_problems(fun, x0, more, optimum):
    result = qp.minimize(fun, x0, **more)
    assert result.success and result.fun == pytest.approx(optimum, abs=1e-7)


@pytest.mark.parametrize(
    ("fun", "more", "reason"),
    [
        (square, at_least_zero(lambda x: x[0] - 1e-6, lambda x: -x[0]), "infeasible"),
        (np.sum, at_least_zero(lambda x: -1 - x @ x), "infeasible"),
        (np.sum, at_least_zero(lambda x: 1 - x @ x, lambda x: 1 - square(x - 3)), "infeasible"),
        (square, at_least_zero(lambda x: x.sum() - 3) | {"bounds": Bounds(0, 1)}, "infeasible"),
        (np.sum, {}, "looks unbounded"),
        (lambda x: -np.log(x[0]), {}, "looks unbounded"),
        (lambda x: -np.exp(x[0]), {}, "looks unbounded"),
        (np.sum, {"constraints": LinearConstraint([1, -2], 0.3, 0.3)}, "looks unbounded"),
        (lambda x: -x[0], at_least_zero(lambda x: x[1] - x[0] ** 2), "unbounded"),
        (lambda x: np.nan, {}, "NaN"),
        (lambda x: x[0] if x[0] > 0 else np.nan, {}, "NaN"),
        (square, at_least_zero(lambda x: np.nan), "NaN"),
        (square, {"jac": lambda x: -x}, "jac is right"),
        (optimize.rosen, {"options": {"maxiter": 3}}, "iteration limit"),
    ],
)
def test_a_failure_says_why(fun, more, reason):
    result = qp.minimize(fun, [3, 1], **more)
    assert not result.success and result.status != 0 and reason in result.message


def test_both_kinds_of_callback():
    points = []
    result = optimize.minimize(optimize.rosen, [0, 0], method=qp.minimize, callback=points.append)
    assert len(points) == result.nit and np.array_equal(points[-1], result.x)

    def stop(intermediate_result):
        if intermediate_result.fun < 0.1:
            raise StopIteration

    stopped = optimize.minimize(optimize.rosen, [0, 0], method=qp.minimize, callback=stop)
    assert (stopped.success, stopped.status) == (False, 99) and 1e-3 < stopped.fun < 0.1


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"x0": [np.nan, 0]}, "x0"),
        ({"x0": np.eye(2)}, "vector"),
        ({"fun": lambda x: x}, "one number"),
        ({"fun": lambda x: None}, "real numbers"),
        ({"jac": lambda x: np.ones(3)}, r"shape \(2,\)"),
        ({"jac": True}, "pair"),
        ({"bounds": [(0, 1)] * 3}, "bounds"),
        ({"bounds": [(0, 1), (2, 1)]}, "entry 1"),
        ({"constraints": {"type": "le", "fun": square}}, "'ineq'"),
        ({"constraints": {"type": "eq", "fun": square, "grad": square}}, "'grad'"),
        ({"constraints": square}, r"constraints\[0\]"),
        ({"constraints": LinearConstraint(np.ones((5000, 2)), 0)}, "too many"),
        ({"options": {"maxitr": 5}}, "'maxitr'"),
        ({"method": "SLSQP"}, "scipy"),
        ({"tol": 0}, "tol"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        qp.minimize(**{"fun": square, "x0": [1, 1]} | mistake)

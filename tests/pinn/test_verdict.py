"""The default method's choices, and whether `success` tells right answers from wrong ones."""

import numpy as np
import pytest
import sympy as sp

import qpgd_np as qp
from qpgd_np.pinn.correction import field_errors
from qpgd_np.pinn.sampling import physics_weights

t, k = sp.symbols("t k")
u, SPAN = sp.Function("u")(t), qp.Region({t: (0, 1)})
TIMES, SMALL = np.linspace(0, 1, 200), qp.MLP((10, 10))


def spring(periods):
    return qp.Problem(
        {
            "spring": qp.Equation(u.diff(t, 2) + (2 * sp.pi * periods) ** 2 * u, SPAN),
            "position": qp.Equation(u - 1, SPAN.lower(t)),
            "velocity": qp.Equation(u.diff(t), SPAN.lower(t)),
        }
    )


def error(fit, periods):
    truth = np.cos(2 * np.pi * periods * TIMES)
    return np.linalg.norm(fit.predict(u, t=TIMES) - truth) / np.linalg.norm(truth)


def line(values, **options):
    """A line through the origin with unknown slope."""
    table = {"t": np.linspace(0, 1, len(values)), "u": values}
    terms = {"slope": qp.Equation(u.diff(t) - k, SPAN), "origin": qp.Equation(u, SPAN.lower(t))}
    return qp.Problem(terms | {"readings": qp.Measurements(u, table, sigma=0.05, **options)}, {k: 0.3})


def noisy(count, ratio):
    """Return readings of u = t whose least-squares misfit is `ratio` times their sigma."""
    times, noise = np.linspace(0, 1, count), np.random.default_rng(0).normal(size=count)
    noise -= times * (times @ noise) / (times @ times)
    return times + 0.05 * ratio * np.sqrt(count - 1) * noise / np.linalg.norm(noise)


def test_ten_periods_are_solved_by_default():
    fit = qp.train(spring(10), steps=50, rng=0)
    assert fit.success and error(fit, 10) < 1e-3


def test_a_field_that_died_away_has_a_small_loss_and_is_no_success():
    fit = qp.train(spring(10), network=SMALL, steps=80, rng=0)
    assert sum(fit.losses.values()) < 0.02 and error(fit, 10) > 0.5
    assert not fit.success and "unresolved" in fit.message


@pytest.mark.parametrize(("steps", "right"), [(150, False), (3000, True)])
def test_the_error_of_a_first_order_run_is_told_without_the_truth(steps, right):
    fit = qp.train(spring(1), qp.Adam(), qp.MLP((16, 16)), steps=steps, rng=0)
    assert fit.success == right == (error(fit, 1) < 0.05)
    told = field_errors(fit.run.model, fit.theta, physics_weights(fit.run.model))["u"]
    assert told == pytest.approx(error(fit, 1), rel=0.2) or not right


def test_conflicting_conditions_are_no_success():
    terms = {"flat": qp.Equation(u.diff(t), SPAN), "ends": qp.Equation(u - t, SPAN.boundary)}
    fit = qp.train(qp.Problem(terms), network=SMALL, rng=0)
    assert not fit.success and "unresolved" in fit.message


@pytest.mark.parametrize(("ratio", "bent", "success"), [(0.8, False, True), (1.1, True, True), (4, True, False)])
def test_bending_the_physics_is_told(ratio, bent, success):
    fit = qp.train(line(noisy(6, ratio)), network=SMALL, steps=80, rng=0)
    assert fit.losses["readings"] < 1.01 * fit.problem.terms["readings"].bound
    assert ("bending the physics" in fit.message, fit.success) == (bent, success), fit.message
    assert ("reject the model" in fit.message) != success


@pytest.mark.parametrize("count", [1000, 20_000])
def test_many_readings_just_outside_their_bound_do_not_wreck_the_physics(count):
    fit = qp.train(line(noisy(count, 1 + 1 / np.sqrt(count))), network=SMALL, steps=50, rng=0)
    assert fit.success, fit.message
    assert fit.predict(u, t=TIMES) == pytest.approx(TIMES, abs=0.02)


@pytest.mark.parametrize("p", [1, 4, np.inf])
def test_any_norm_of_the_misfit(p):
    values = noisy(8, 0.3)
    fit = qp.train(line(values, p=p), network=SMALL, steps=60, rng=0)
    difference = fit.unknowns["k"] * np.linspace(0, 1, 8) - values
    assert fit.success and np.linalg.norm(difference, p) / 7 ** (1 / p) < 0.0505


def test_the_run_stops_by_itself():
    fit = qp.train(line(noisy(6, 0.5)), network=SMALL, rng=0)
    assert fit.success and fit.run.state.converged and fit.run.state.step < fit.run.state.budget


def test_what_gauss_newton_cannot_do_is_refused_with_the_way_out():
    with pytest.raises(ValueError, match=r"parameters.*ProjectedAdam"):
        qp.train(spring(1), network=qp.MLP((100_000, 100_000)))
    with pytest.raises(ValueError, match=r"'energy' is no sum of squares.*ProjectedAdam"):
        qp.train(qp.Problem({"energy": qp.Integral(u**2 - u, SPAN)}), qp.GaussNewton())


def laplace_without(missing):
    x, y = sp.symbols("x y")
    v, square = sp.Function("v")(x, y), qp.Region({x: (0, 1), y: (0, 1)})
    terms = {
        "laplace": qp.Equation(v.diff(x, 2) + v.diff(y, 2), square),
        "lid": qp.Equation(v - sp.sin(sp.pi * x), square.upper(y)),
        "walls": qp.Equation(v, square.lower(x) | square.upper(x)),
        "floor": qp.Equation(v, square.lower(y)),
    }
    return qp.Problem({name: term for name, term in terms.items() if name != missing})


@pytest.mark.parametrize("missing", [None, "floor", "walls"])
def test_a_forgotten_boundary_is_no_success(missing):
    fit = qp.train(laplace_without(missing), network=SMALL, steps=25, rng=0)
    assert fit.success == (missing is None) == ("do not determine v" not in fit.message), fit.message


def test_a_forgotten_initial_slope_is_no_success_but_a_free_constant_is_allowed():
    swing = {"spring": qp.Equation(u.diff(t, 2) + 9 * u, SPAN), "position": qp.Equation(u - 1, SPAN.lower(t))}
    assert "do not determine u" in qp.train(qp.Problem(swing), network=SMALL, steps=40, rng=0).faults[-1]
    assert qp.train(qp.Problem({"slope": qp.Equation(u.diff(t) - t, SPAN)}), network=SMALL, steps=40, rng=0).success


@pytest.mark.parametrize(("values", "success"), [(np.sin(9 * TIMES), False), (TIMES + 0.02 * np.sin(9 * TIMES), True)])
def test_with_no_sigma_a_model_must_explain_most_of_the_readings(values, success):
    terms = {"slope": qp.Equation(u.diff(t) - k, SPAN), "readings": qp.Measurements(u, {"t": TIMES, "u": values})}
    answer = qp.estimate(qp.Problem(terms, {k: 0.3}), SMALL, rng=0)
    assert answer.success == success == ("reject the model" not in answer.message), answer.message


def test_predicting_beyond_the_region_warns():
    fit = qp.train(spring(1), network=SMALL, steps=1, rng=0)
    with pytest.warns(UserWarning, match="t=3 is outside 0 to 1"):
        fit.predict(u, t=[0.5, 3])


@pytest.mark.parametrize("missing", [None, "floor"])
def test_an_estimate_says_when_the_readings_fill_in_a_missing_boundary(missing):
    stated = laplace_without(missing).statements
    x, y = sp.symbols("x y")
    table = {"x": [0.3, 0.5, 0.7], "y": [0.9, 0.9, 0.9], "value": np.sin(np.pi * np.array([0.3, 0.5, 0.7])) * 0.73}
    terms = stated | {"readings": qp.Measurements(sp.Function("v")(x, y), table, sigma=0.01)}
    assert ("partly free" in qp.estimate(qp.Problem(terms), SMALL, rng=0).message) == bool(missing)

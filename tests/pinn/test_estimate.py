"""`estimate` against least squares on closed-form solutions."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from scipy.optimize import curve_fit
from scipy.signal import lfilter

import qpgd_np as qp
from qpgd_np.capacitor import exact, geometry
from qpgd_np.capacitor.estimate import estimate_voltage
from qpgd_np.pinn.correlation import correlation_time

t, a, b = sp.symbols("t a b")
k = sp.Symbol("k", positive=True)
u, SPAN = sp.Function("u")(t), qp.Region({t: (0, 2)})
SMALL = qp.MLP((10, 10))


def readings(count, noise=0.02, seed=0):
    times = np.linspace(0, 2, count)
    return times, 3 * np.exp(-1.5 * times) + noise * np.random.default_rng(seed).normal(size=count)


def decay(times, values, sigma, rate=k, start=3, unknowns=None):
    terms = {
        "decay": qp.Equation(u.diff(t) + rate * u, SPAN),
        "readings": qp.Measurements(u, {"t": times, "u": values}, sigma=sigma),
    }
    if start is not None:
        terms["start"] = qp.Equation(u - start, SPAN.lower(t))
    return qp.Problem(terms, unknowns or {k: 0.5})


def least_squares(times, values, sigma, free_start=False):
    """Return the rate, and perhaps the start, with their covariance."""
    guess = [1.5, 3] if free_start else [1.5]
    sigmas = None if sigma is None else np.broadcast_to(sigma, len(times))
    return curve_fit(lambda t, k, u0=3: u0 * np.exp(-k * t), times, values, guess, sigmas, sigma is not None)


def assert_agrees(answer, best, covariance, name="k"):
    assert answer.success, answer.message
    std = np.sqrt(covariance[0, 0])
    assert answer.unknowns[name] == pytest.approx(best[0], abs=0.1 * std)
    assert answer.std[name] == pytest.approx(std, rel=0.03)


def test_two_unknowns_with_a_sigma_for_each_reading(tmp_path):
    (times, values), sigma = readings(25), np.linspace(0.02, 0.05, 25)
    answer = qp.estimate(decay(times, values, sigma, start=a, unknowns={k: 0.5, a: 1}), SMALL, rng=0)
    best, covariance = least_squares(times, values, sigma, free_start=True)
    assert_agrees(answer, best, covariance)
    np.testing.assert_allclose(answer.covariance, covariance, rtol=0.03)
    residuals = values - best[1] * np.exp(-best[0] * times)
    np.testing.assert_allclose(answer.residuals["readings"], residuals, atol=2e-3)
    assert answer.p_value == pytest.approx(stats.chi2.sf(np.sum((residuals / sigma) ** 2), 23), abs=0.01)
    assert answer.interval(a, 0.9) == pytest.approx(
        stats.norm.interval(0.9, best[1], covariance[1, 1] ** 0.5), abs=2e-3
    )

    answer.save(tmp_path / "answer")
    loaded = qp.load(tmp_path / "answer")
    assert str(loaded) == str(answer) and loaded.interval("k") == answer.interval("k")
    assert np.array_equal(loaded.covariance, answer.covariance)
    assert np.array_equal(loaded.residuals["readings"], answer.residuals["readings"])
    with pytest.raises(ValueError, match="Its unknowns are k, a"):
        answer.interval("c")
    with pytest.raises(ValueError, match="level"):
        answer.interval("k", 95)


def test_sigma_from_few_residuals_gives_students_interval():
    times, values = readings(5)
    answer = qp.estimate(decay(times, values, None, rate=a, unknowns={a: 0.5}), SMALL, rng=0)
    best, covariance = least_squares(times, values, None)
    assert_agrees(answer, best, covariance, "a")
    assert np.ptp(answer.interval("a")) == pytest.approx(2 * stats.t.ppf(0.975, 4) * answer.std["a"], rel=0.01)


@pytest.mark.parametrize("count", [8, 30_000])
def test_an_unstated_initial_value_is_fitted_too(count):
    times, values = readings(count)
    answer = qp.estimate(decay(times, values, 0.02, start=None), SMALL, rng=0)
    assert_agrees(answer, *least_squares(times, values, 0.02, free_start=True))


def test_exact_readings_give_the_truth_within_the_networks_own_error():
    answer = qp.estimate(decay(*readings(20, noise=0), None), SMALL, rng=0)
    assert answer.success, answer.message
    assert abs(answer.unknowns["k"] - 1.5) < 3 * answer.std["k"] < 1e-4


def test_residuals_larger_than_sigma_widen_the_interval():
    times, values = readings(60)
    sigma = np.std(values - 3 * np.exp(-1.5 * times)) / 1.37
    answer = qp.estimate(decay(times, values, sigma), SMALL, rng=0)
    assert 1e-6 < answer.p_value < 1e-3 and "larger than the given sigma" in answer.message
    assert_agrees(answer, *least_squares(times, values, None))


def test_correlated_residuals_widen_the_interval():
    times, clean = readings(1000, noise=0)
    values = clean + lfilter([0.01], [1, -0.8], np.random.default_rng(0).normal(size=1000))
    answer = qp.estimate(decay(times, values, None), SMALL, rng=0)
    assert answer.success and "correlated" in answer.message
    assert answer.std["k"] == pytest.approx(3 * least_squares(times, values, None)[1][0, 0] ** 0.5, rel=0.15)


def test_correlation_is_found_in_any_order_and_seldom_by_chance():
    rng = np.random.default_rng(0)
    points = rng.random((300, 2))
    assert correlation_time(points, np.sin(9 * points[:, 0]) * np.sin(9 * points[:, 1]), 0.001) > 3
    assert sum(correlation_time(points, rng.normal(size=300), 0.01) > 1 for _ in range(300)) <= 7


def test_data_that_reject_the_model_are_no_success():
    times, values = readings(30)
    answer = qp.estimate(decay(times, values + 0.3 * np.sin(4 * times), 0.02), SMALL, rng=0)
    assert not answer.success and "reject the model" in answer.message


def test_a_product_of_unknowns_is_not_identifiable_but_a_third_unknown_is():
    times, values = readings(20)
    answer = qp.estimate(decay(times, values, 0.02, k * b, a, {k: 0.5, b: 1, a: 2}), SMALL, rng=0)
    assert not answer.success and "k and b are not identifiable" in answer.message
    assert answer.std["k"] == answer.std["b"] == np.inf and answer.interval("k") == (0, np.inf)
    assert answer.std["a"] == pytest.approx(least_squares(times, values, 0.02, True)[1][1, 1] ** 0.5, rel=0.03)


def test_one_reading_cannot_tell_its_own_noise():
    answer = qp.estimate(decay([1.0], [0.7], None), SMALL, rng=0)
    assert not answer.success and "too few readings" in answer.message and answer.std["k"] == np.inf


def test_an_eigenvalue_comes_from_the_equations_and_an_amplitude_from_the_readings():
    times = np.linspace(0.2, 1.8, 9)
    shape = np.sin(np.pi * times / 2)
    values = 2 * shape + 0.05 * np.random.default_rng(0).normal(size=9)
    terms = {
        "mode": qp.Equation(u.diff(t, 2) + k * u, SPAN),
        "ends": qp.Equation(u, SPAN.boundary),
        "slope": qp.Equation(u.diff(t) - a * sp.pi / 2, SPAN.lower(t)),
        "readings": qp.Measurements(u, {"t": times, "u": values}, sigma=0.05),
    }
    answer = qp.estimate(qp.Problem(terms, {k: 2, a: 1}), SMALL, rng=0)
    assert_agrees(answer, [shape @ values / (shape @ shape)], np.array([[0.05**2 / (shape @ shape)]]), "a")
    assert abs(answer.unknowns["k"] - np.pi**2 / 4) < 3 * answer.std["k"] < 1e-2


def test_a_short_run_is_no_success_and_resumes_exactly(tmp_path):
    problem = decay(*readings(20), 0.02)
    whole = qp.estimate(problem, SMALL, rng=0)
    assert not qp.estimate(problem, SMALL, rng=0, steps=3).success
    part = qp.estimate(problem, SMALL, rng=0, checkpoint=tmp_path / "run", callback=lambda state: state.step == 30)
    assert not part.success and "callback" in part.message
    resumed = qp.estimate(problem, SMALL, rng=0, checkpoint=tmp_path / "run")
    assert np.array_equal(resumed.theta, whole.theta) and resumed.std == whole.std


@pytest.mark.parametrize("network", [qp.MLP(dtype="float32"), qp.MLP(activation="gelu")])
def test_other_networks(network):
    times, values = readings(20)
    assert_agrees(qp.estimate(decay(times, values, 0.02), network, rng=0), *least_squares(times, values, 0.02))


def test_the_capacitor():
    values = exact.unit_potential(geometry.FIXED_PROBES) + np.random.default_rng(0).normal(0, 0.1, 4)
    best, std = exact.least_squares(geometry.FIXED_PROBES, values, 0.1)
    assert_agrees(estimate_voltage(geometry.FIXED_PROBES, values, 0.1, rng=0), [best], np.array([[std**2]]), "V0")


def test_nothing_to_estimate():
    with pytest.raises(ValueError, match="nothing to estimate"):
        qp.estimate(qp.Problem({"flat": qp.Equation(u - 1, SPAN)}))

"""Each kind of problem, trained with the default method and compared with a closed form or a classical solver."""

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import solve_bvp, solve_ivp

import qpgd_np as qp

x, y, z, t = sp.symbols("x y z t")
U, V = sp.Function("u"), sp.Function("v")
LINE, S = qp.Region({x: (0, 1)}), np.linspace(0, 1, 41)
SMALL = qp.MLP(hidden=(14, 14))


def solved(terms, unknowns=None, *, steps=50):
    fit = qp.train(qp.Problem(terms, unknowns), network=SMALL, steps=steps, rng=0)
    assert fit.success, fit.message
    return fit


def error(fit, what, exact, region):
    """The largest error over the region, relative to the exact solution's range."""
    points = region.sample(500, np.random.default_rng(1))
    truth = sp.lambdify(region.symbols, exact)(*points.T)
    found = fit.predict(what, **dict(zip(map(str, region.symbols), points.T, strict=True)))
    return abs(found - truth).max() / np.ptp(truth)


@pytest.mark.parametrize("start", [50, 10, 0.5])
def test_nonlinear_ode(start):
    u, span = U(t), qp.Region({t: (0, 10)})
    fit = solved(
        {"growth": qp.Equation(u.diff(t) - u * (1 - u / 500), span), "start": qp.Equation(u - start, span.lower(t))}
    )
    assert error(fit, u, 500 / (1 + (500 / start - 1) * sp.exp(-t)), span) < 1e-3


def test_second_order_ode_set_off_by_a_velocity():
    u, span = U(t), qp.Region({t: (0, 2)})
    fit = solved(
        {
            "spring": qp.Equation(u.diff(t, 2) + 2 * u.diff(t) + 26 * u, span),
            "position": qp.Equation(u, span.lower(t)),
            "velocity": qp.Equation(u.diff(t).subs(t, 0) - 5e-3, span.lower(t)),
        }
    )
    assert error(fit, u, 1e-3 * sp.exp(-t) * sp.sin(5 * t), span) < 1e-3


def test_system_with_two_unknowns():
    times = np.linspace(0, 5, 30)
    exact = solve_ivp(
        lambda _, w: [w[0] * (1.1 - 0.04 * w[1]), w[1] * (2e-4 * w[0] - 0.8)],
        (0, 5),
        [3e3, 10],
        t_eval=times,
        rtol=1e-9,
    ).y
    a, b = sp.symbols("a b", positive=True)
    u, v, span = U(t), V(t), qp.Region({t: (0, 5)})
    terms = {
        "prey": qp.Equation(u.diff(t) - u * (a - 0.04 * v), span),
        "predators": qp.Equation(v.diff(t) - v * (b * u - 0.8), span),
        "start": qp.Equation(v - 10, span.lower(t)),
        "counts": qp.Measurements(u, {"t": times, "u": exact[0]}, sigma=50),
    }
    answer = qp.estimate(qp.Problem(terms, {a: 0.5, b: 1e-4}), rng=0)
    assert answer.unknowns == pytest.approx({"a": 1.1, "b": 2e-4}, rel=2e-3)
    assert answer.predict(v, t=times) == pytest.approx(exact[1], rel=0.01)


def test_heat_equation_with_an_insulated_end():
    u, rod = U(x, t), qp.Region({x: (0, 1), t: (0, 0.5)})
    exact = 300 + 2 * sp.sin(sp.pi * x / 2) * sp.exp(-(sp.pi**2) * t / 4)
    fit = solved(
        {
            "heat": qp.Equation(sp.Eq(u.diff(t), u.diff(x, 2)), rod),
            "start": qp.Equation(u - exact.subs(t, 0), rod.lower(t)),
            "held": qp.Equation(u - 300, rod.lower(x)),
            "insulated": qp.Equation(qp.normal_derivative(u), rod.upper(x)),
        }
    )
    assert error(fit, u, exact, rod) < 1e-3


def test_burgers_front():
    u, strip = U(x, t), qp.Region({x: (-1, 2), t: (0, 1)})
    exact = 0.5 - 0.5 * sp.tanh((x - t / 2) / 0.2)
    fit = solved(
        {
            "burgers": qp.Equation(u.diff(t) + u * u.diff(x) - 0.05 * u.diff(x, 2), strip),
            "given": qp.Equation(u - exact, strip.lower(t) | strip.lower(x) | strip.upper(x)),
        }
    )
    assert error(fit, u, exact, strip) < 2e-3


def test_robin_condition_on_a_disc():
    u, disc = U(x, y), qp.Ball({x: 0, y: 0}, 0.02)
    fit = solved(
        {
            "heat": qp.Equation(15 * (u.diff(x, 2) + u.diff(y, 2)) + 1e6, disc),
            "cooled": qp.Equation(15 * qp.normal_derivative(u) + 500 * (u - 293), disc.boundary),
        }
    )
    assert error(fit, u, 293 + 1e6 * 0.02 / 1000 + 1e6 * (0.02**2 - x**2 - y**2) / 60, disc) < 1e-3


def test_neumann_condition_on_a_slanted_edge():
    u, triangle = U(x, y), qp.Polygon((x, y), [(0, 0), (2, 0), (0, 1)])
    exact = sp.exp(x) * sp.cos(y)
    slanted = (x > 1e-9) & (y > 1e-9)
    flux = (exact.diff(x) + 2 * exact.diff(y)) / sp.sqrt(5)
    fit = solved(
        {
            "laplace": qp.Equation(u.diff(x, 2) + u.diff(y, 2), triangle),
            "legs": qp.Equation(u - exact, triangle.boundary.where(~slanted)),
            "slant": qp.Equation(qp.normal_derivative(u) - flux, triangle.boundary.where(slanted)),
        }
    )
    assert error(fit, u, exact, triangle) < 1e-3


def test_polar_coordinates_with_their_pole():
    u, disc = U(x, y), qp.Region({x: (0, 1), y: (0, 2 * sp.pi)})
    terms = {
        "laplace": qp.Equation(u.diff(x, 2) + u.diff(x) / x + u.diff(y, 2) / x**2, disc),
        "rim": qp.Equation(u - sp.cos(2 * y), disc.upper(x)),
        "around": qp.Periodic(u, disc, y),
    }
    assert error(solved(terms, steps=100), u, x**2 * sp.cos(2 * y), disc) < 5e-3


def test_three_dimensions_and_time():
    u, ball = U(x, y, z, t), qp.Ball({x: 0, y: 0, z: 0}, 1)
    span, exact = qp.Region({t: (0, 0.3)}), sp.exp(-3 * t) * sp.cos(x) * sp.cos(y) * sp.cos(z)
    fit = solved(
        {
            "heat": qp.Equation(u.diff(t) - u.diff(x, 2) - u.diff(y, 2) - u.diff(z, 2), ball * span),
            "start": qp.Equation(u - exact, (ball * span).lower(t)),
            "surface": qp.Equation(u - exact, ball.boundary * span),
        }
    )
    assert error(fit, u, exact, ball * span) < 1e-2


def test_two_materials():
    u, v, brick, foam = U(x), V(x), qp.Region({x: (0, 0.2)}), qp.Region({x: (0.2, 0.3)})
    fit = solved(
        {
            "brick": qp.Equation(u.diff(x, 2), brick),
            "foam": qp.Equation(v.diff(x, 2), foam),
            "inside": qp.Equation(u - 293, brick.lower(x)),
            "outside": qp.Equation(v - 263, foam.upper(x)),
            "contact": qp.Equation(u - v, brick.upper(x)),
            "flux": qp.Equation(0.8 * u.diff(x) - 0.04 * v.diff(x), brick.upper(x)),
        }
    )
    flux = 30 / (0.2 / 0.8 + 0.1 / 0.04)
    assert error(fit, u, 293 - flux * x / 0.8, brick) < 1e-3
    assert error(fit, v, 263 + flux * (0.3 - x) / 0.04, foam) < 1e-3


def test_coefficient_field():
    u, k = U(x), sp.Function("k", positive=True)(x)
    terms = {
        "heat": qp.Equation((k * u.diff(x)).diff(x), LINE),
        "flux": qp.Equation(k * u.diff(x) - 40, LINE.lower(x)),
        "readings": qp.Measurements(u, {"x": S, "u": np.log(1 + S)}, sigma=1e-4),
    }
    assert error(solved(terms, {k: 30}), k, 40 * (1 + x), LINE) < 0.05


def test_obstacle():
    """A string under its own weight, u″ = 8, that comes to rest on a floor at −1/4 between x = 1/4 and 3/4."""
    u = U(x)
    gap, force = u + 0.25, (8 - u.diff(x, 2)) / 32
    terms = {
        "ends": qp.Equation(u, LINE.boundary),
        "above": qp.Equation(gap >= 0, LINE),
        "pushes up": qp.Equation(force >= 0, LINE),
        "only in contact": qp.Equation(gap * force, LINE),
    }
    exact = 4 * sp.Piecewise(((x - 0.25) ** 2, x < 0.25), ((x - 0.75) ** 2, x > 0.75), (0, True)) - 0.25
    assert error(solved(terms, steps=100), u, exact, LINE) < 0.02


def test_ansatz_meets_its_boundary_values_exactly():
    u = 1 + x * (1 - x) * U(x)
    fit = solved({"bratu": qp.Equation(u.diff(x, 2) + sp.exp(u - 1), LINE)})
    exact = solve_bvp(lambda _, w: [w[1], -np.exp(w[0])], lambda a, b: [a[0], b[0]], S, np.zeros((2, 41)), tol=1e-8)
    assert fit.predict(u, x=[0, 1]).tolist() == [1, 1]
    assert fit.predict(u - 1, x=S) == pytest.approx(exact.sol(S)[0], abs=1e-5)


def test_periodic_wave():
    u, ring = U(x, t), qp.Region({x: (0, 2 * sp.pi), t: (0, 2)})
    fit = solved(
        {
            "transport": qp.Equation(u.diff(t) + u.diff(x) - 0.2 * u.diff(x, 2), ring),
            "start": qp.Equation(u - sp.sin(x), ring.lower(t)),
            "ring": qp.Periodic(u, ring, x),
        }
    )
    assert error(fit, u, sp.exp(-0.2 * t) * sp.sin(x - t), ring) < 1e-3


def test_diffusivity_of_a_long_bar_from_two_sensors_with_an_offset():
    """Ångström's method. Nothing is said about the heated end: the first sensor stands in for it."""
    D, b = sp.Symbol("D", positive=True), sp.Symbol("b")
    u, bar, times = U(x, t), qp.Region({x: (0, 400), t: (0, 800)}), np.arange(0, 800, 20)
    k = np.sqrt((7e-4 + 2j * np.pi / 800) / 31.6)
    wave = np.exp(2j * np.pi * times / 800)
    log = {"t": times, "near": 22 + 3 * wave.real, "far": 22.3 + 3 * (wave * np.cosh(k * 340) / np.cosh(k * 400)).real}
    terms = {
        "heat": qp.Equation(u.diff(t) - D * u.diff(x, 2) + 7e-4 * (u - 22), bar),
        "cycle": qp.Periodic(u, bar, t),
        "far end": qp.Equation(u.diff(x), bar.upper(x)),
        "near": qp.Measurements(u, log, 0.05, columns={x: 0, "value": "near"}),
        "far": qp.Measurements(u + b, log, 0.05, columns={x: 60, "value": "far"}),
    }
    answer = qp.estimate(qp.Problem(terms, {D: 20, b: 0}), SMALL, rng=0)
    assert answer.unknowns == pytest.approx({"D": 31.6, "b": 0.3}, rel=0.01)


def test_integral_fixes_the_constant_of_a_neumann_problem():
    u = U(x)
    terms = {
        "poisson": qp.Equation(u.diff(x, 2) + sp.pi**2 * sp.cos(sp.pi * x), LINE),
        "insulated": qp.Equation(u.diff(x), LINE.boundary),
        "mass": qp.Integral(u, LINE, equals=7),
    }
    assert error(solved(terms), u, 7 + sp.cos(sp.pi * x), LINE) < 2e-3


def test_energy_with_a_boundary_load():
    """The least energy has −u″ = 1 and u′(1) = 2, which only holds if both integrals share one unit."""
    u = x * U(x)
    terms = {
        "strain": qp.Integral(u.diff(x) ** 2 / 2 - u, LINE, points=200),
        "load": qp.Integral(-2 * u, LINE.upper(x)),
    }
    fit = solved(terms, steps=1500)
    assert error(fit, u, 3 * x - x**2 / 2, LINE) < 0.01


def test_energy_hardly_bends_a_boundary_value():
    u = U(x)
    terms = {"strain": qp.Integral(u.diff(x) ** 2 / 2 - u, LINE, points=200), "ends": qp.Equation(u, LINE.boundary)}
    assert error(qp.train(qp.Problem(terms), rng=0), u, x * (1 - x) / 2, LINE) < 0.02


def test_several_constraints_are_met_at_their_tolerances():
    """The flattest curve between ends that may each give way by a stated amount."""
    u = U(x)
    terms = {
        "flat": qp.Equation(u.diff(x), LINE),
        "left": qp.Equation(u - 100, LINE.lower(x), within=5),
        "right": qp.Equation(u - 200, LINE.upper(x), within=10),
    }
    fit = qp.train(qp.Problem(terms), steps=60, rng=0)
    assert fit.predict(u, x=S) == pytest.approx(105 + 85 * S, abs=1)


def test_known_series_as_a_source():
    times = np.linspace(0, 6, 61)
    u, span = U(t), qp.Region({t: (0, 6)})
    room = qp.known({"t": times, "value": 20 + 5 * np.sin(times)}, t)
    fit = solved({"lag": qp.Equation(u.diff(t) + u - room, span), "start": qp.Equation(u - 17.5, span.lower(t))})
    assert error(fit, u, 20 + 2.5 * (sp.sin(t) - sp.cos(t)), span) < 2e-3


def test_positive_unknown_stays_positive_when_the_data_pull_it_below_zero():
    k, u = sp.Symbol("k", positive=True), U(x)
    terms = {
        "decay": qp.Equation(u.diff(x) + k * u, LINE),
        "rising": qp.Measurements(u, {"x": S, "u": np.exp(S)}, sigma=0.01),
    }
    problem = qp.Problem(terms, {k: 1})
    values = qp.train(problem, qp.Adam(lr=0.1), qp.MLP(hidden=(8,)), steps=300, rng=0).history.unknowns["k"]
    assert 0 < min(values) < 0.2


def test_positive_field_stays_positive_when_its_terms_pull_it_below_zero():
    c = sp.Function("c", positive=True)(x)
    fit = qp.train(qp.Problem({"pull": qp.Equation(c - sp.cos(4 * x), LINE)}), steps=20, rng=0)
    assert 0 <= fit.predict(c, x=S).min() < 0.05


@pytest.mark.parametrize("guess", [0, 1e9, 3e10])
def test_unknown_of_size_1e9_moves(guess):
    E, u = sp.Symbol("E"), U(x)
    terms = {
        "bar": qp.Equation(E * u.diff(x, 2) + 1e6, LINE),
        "ends": qp.Equation(u, LINE.boundary),
        "gauges": qp.Measurements(u, {"x": S, "u": 1e6 / 3e9 * S * (1 - S) / 2}, sigma=1e-7),
    }
    assert qp.estimate(qp.Problem(terms, {E: guess}), rng=0).unknowns["E"] == pytest.approx(3e9, rel=1e-3)

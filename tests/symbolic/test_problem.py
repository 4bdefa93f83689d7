"""What a problem compiles to: the right residuals and gradients, from the fewest channels."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

import qpgd_np as qp
from qpgd_np.capacitor.problem import inverse_problem
from qpgd_np.pinn.model import Model

x, y, t, D, V0 = sp.symbols("x y t D V0")
u, v, c = sp.Function("u")(x, y), sp.Function("v")(x, y), sp.Function("c", positive=True)(x, y)
PLATE = qp.Region({x: (1, 3), y: (-0.5, 0)})
NETWORK = qp.MLP(hidden=(6, 5), activation="tanh", dtype="float64")


def untrained(problem, rng=0):
    return qp.train(problem, qp.Adam(), NETWORK, steps=0, rng=rng)


def test_capacitor_equals_the_hand_written_one():
    probes, readings = np.array([[-0.5, 0.5], [-0.5, 0], [0, -0.4], [0.5, -0.9]]), np.array([0.6, 0.3, 0.5, 0.4])
    by_hand = inverse_problem(probes, readings, 0.1, points=(500, 60, 30))
    phi = sp.Function("phi")(x, y)
    gap = qp.Region({x: (-1, 1), y: (sp.exp(-((x + 0.5) ** 2) / 0.2) * (1 - x**2) - 1, 0.2 - sp.sin(sp.pi * x))})
    model = Model(by_hand, NETWORK, {}, seed=0)
    points = model.points
    terms = {
        "laplace": qp.Equation(phi.diff(x, 2) + phi.diff(y, 2), gap, points["laplace"]),
        "ground": qp.Equation(phi, gap.lower(x) | gap.upper(x) | gap.lower(y), points["ground"]),
        "plate": qp.Equation(phi - V0, gap.upper(y), points["plate"]),
        "probes": qp.Measurements(phi, {"x": probes[:, 0], "y": probes[:, 1], "value": readings}, sigma=0.1),
    }
    problem = qp.Problem(terms, {V0: 0.5}, scale=False)
    assert (problem.fields, problem.unknowns) == (by_hand.fields, by_hand.unknowns)
    theta = model.fields.initial(np.random.default_rng(0))
    expected, found = model.evaluate(theta), Model(problem, NETWORK, {}, seed=0).evaluate(theta)
    assert (found.losses, found.bounds) == (expected.losses, expected.bounds)
    for name in terms:
        assert problem.terms[name].reads == by_hand.terms[name].reads
        np.testing.assert_array_equal(found.gradients[name], expected.gradients[name])


@pytest.mark.parametrize(
    ("expr", "channels"),
    [
        (u, 1),
        (u.diff(y), 2),
        (u.diff(y) - D * u.diff(x, 2), 4),
        (u.diff(x, 2) + 7 * u.diff(y, 2) - u.diff(x, y), 4),
        (sp.expand((1 + D * u**2) * (u.diff(x, 2) + 0.3 * u.diff(y, 2))), 4),
        (((1 + x * y) * u.diff(x)).diff(x) + ((1 + x * y) * u.diff(y)).diff(y), 4),
        (sp.sin(c.diff(x, 2) + c.diff(y, 2)), 4),
        (D * u.diff(x, 2) + u.diff(y, 2), 5),
        (u.diff(x, 2) * u.diff(y, 2) - u.diff(x, y) ** 2, 6),
    ],
)
def test_fewest_channels(expr, channels):
    (read,) = qp.Problem({"it": qp.Equation(expr, PLATE)}, {D: 1} if expr.has(D) else {}).terms["it"].reads
    assert len(read.channels) == channels


def differences(fit, name):
    """A field's values and derivatives by central differences of its predicted values, as a function for lambdify."""

    def field(px, py, dx=0, dy=0):
        h = 1e-4
        if dx:
            return (field(px + h, py, dx - 1, dy) - field(px - h, py, dx - 1, dy)) / (2 * h)
        if dy:
            return (field(px, py + h, dx, dy - 1) - field(px, py - h, dx, dy - 1)) / (2 * h)
        return fit.predict(name, x=px, y=py)

    return field


CASES = {
    "the Laplacian of a second field": (
        u + v.diff(x, 2) + v.diff(y, 2),
        lambda u, v, c, x, y: u(x, y) + v(x, y, 2) + v(x, y, 0, 2),
    ),
    "a positive field": (
        c.diff(x, 2) - 3 * c.diff(x, y) + c.diff(y) * sp.log(c),
        lambda u, v, c, x, y: c(x, y, 2) - 3 * c(x, y, 1, 1) + c(x, y, 0, 1) * np.log(c(x, y)),
    ),
    "an unevaluated derivative": (
        sp.Derivative(D * v * u.diff(x), x) - sp.sin(x * y),
        lambda u, v, c, x, y: 2 * (v(x, y, 1) * u(x, y, 1) + v(x, y) * u(x, y, 2)) - np.sin(x * y),
    ),
    "absolute values": (
        sp.Abs(u).diff(x) + sp.Abs(v.diff(y)) * sp.sign(u) + sp.Max(u, v),
        lambda u, v, c, x, y: np.sign(u(x, y)) * (u(x, y, 1) + abs(v(x, y, 0, 1))) + np.maximum(u(x, y), v(x, y)),
    ),
    "other places": (
        u.diff(x).subs(x, 1) + u.subs(y, 0).diff(x, 2) + v.subs(x, 4 - x).diff(x),
        lambda u, v, c, x, y: u(1 + 0 * x, y, 1) + u(x, 0 * y, 2) - v(4 - x, y, 1),
    ),
    "a source in pieces": (
        u - sp.Piecewise((D * sp.sqrt(x - 2), x > 2), (y, True)),
        lambda u, v, c, x, y: u(x, y) - np.where(x > 2, 2 * np.sqrt(abs(x - 2)), y),
    ),
    "an inequality": (D * u.diff(x) >= v, lambda u, v, c, x, y: np.maximum(v(x, y) - 2 * u(x, y, 1), 0)),
}


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_residuals_and_gradients_match_finite_differences(case, scale):
    expr, by_differences = CASES[case]
    terms = {
        "it": qp.Equation(expr, PLATE, points=40),
        "u": qp.Equation(u - 3 * sp.cos(x) - 1, PLATE.boundary, points=10),
        "v": qp.Equation(v - D * y, PLATE.boundary, points=10),
        "c": qp.Equation(c - 5 - x, PLATE.boundary, points=10),
    }
    fit = untrained(qp.Problem(terms, {D: 2}, scale=scale))
    model, theta = fit.run.model, fit.theta
    points = model.points["it"]
    expected = by_differences(*(differences(fit, name) for name in "uvc"), *points[:, :2].T)
    found = model.residuals(theta, {"it": points})["it"] * fit.problem.terms["it"].unit
    assert abs(expected).max() > 0.01
    np.testing.assert_allclose(found, expected, atol=2e-5 * abs(expected).max())

    step = 1e-7 * np.random.default_rng(0).normal(size=theta.size)
    up, down = model.evaluate(theta + step).losses, model.evaluate(theta - step).losses
    for name, gradient in model.evaluate(theta).gradients.items():
        assert gradient @ step == pytest.approx((up[name] - down[name]) / 2, rel=1e-5)


def test_normal_derivative_on_slanted_edges_and_at_no_corner():
    diamond = qp.Polygon((x, y), [(2, 0), (0, 1), (-2, 0), (0, -1)])
    fit = untrained(qp.Problem({"flux": qp.Equation(qp.normal_derivative(x * u), diamond.boundary)}, scale=False))
    model, field = fit.run.model, differences(fit, "u")
    px, py = model.points["flux"][:, :2].T
    expected = (
        np.sign(px) * (field(px, py) + px * field(px, py, 1)) + 2 * np.sign(py) * px * field(px, py, 0, 1)
    ) / 5**0.5
    np.testing.assert_allclose(model.residuals(fit.theta, model.points)["flux"], expected, atol=1e-6)


def test_integrals_over_a_disc_and_its_edge():
    disc = qp.Ball({x: 0, y: 0}, 2)
    terms = {
        "inside": qp.Integral(u.diff(x, 2) + u.diff(y, 2), disc, points=20_000),
        "through the edge": qp.Integral(qp.normal_derivative(u), disc.boundary, points=2000),
        "area": qp.Integral(D, disc, equals=3, within=0.5),
    }
    fit = untrained(qp.Problem(terms, {D: 1}))
    unit = {name: term.unit for name, term in fit.problem.terms.items()}
    assert fit.losses["inside"] == pytest.approx(fit.losses["through the edge"], rel=0.02)  # Gauss's theorem
    assert fit.losses["area"] ** 0.5 * unit["area"] == pytest.approx(4 * np.pi - 3, rel=0.01)
    assert fit.problem.terms["area"].bound ** 0.5 * unit["area"] == pytest.approx(0.5)


def test_periodic_ties_value_and_slope():
    w, ring = sp.Function("w")(x), qp.Region({x: (1, 4)})
    fit = untrained(qp.Problem({"ring": qp.Periodic(w, ring, x)}, scale=False))
    gaps = [-np.diff(fit.predict(expr, x=[1, 4]))[0] for expr in (w, w.diff(x) * 3 / (2 * sp.pi))]
    model = fit.run.model
    np.testing.assert_allclose(model.residuals(fit.theta, model.points)["ring"], gaps)


def test_weight_multiplies_the_loss():
    for term in (qp.Equation(u - x, PLATE), qp.Integral(u**2, PLATE), qp.Integral(u, PLATE, equals=1)):
        once, thrice = (untrained(qp.Problem({"it": replace(term, weight=w)})).losses["it"] for w in (1, 3))
        assert thrice == pytest.approx(3 * once)


def test_a_seed_fixes_the_points_and_the_result():
    def run(seed):
        terms = {"pde": qp.Equation(u.diff(x, 2) - y, PLATE), "edge": qp.Equation(u, PLATE.boundary)}
        fit = qp.train(qp.Problem(terms), qp.Adam(), NETWORK, steps=3, rng=seed)
        return [*fit.run.model.points.values(), fit.theta]

    for first, again, other in zip(run(1), run(1), run(2), strict=True):
        assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_readings_of_shape_n_and_n_by_1_give_one_loss():
    xs, ys, readings, sigmas = np.linspace(1, 3, 5), np.full(5, -0.2), np.arange(5.0), np.linspace(0.1, 0.2, 5)
    for shape in [(5,), (5, 1)]:
        table = {"x": xs, "y": ys.reshape(shape), "u": readings.reshape(shape)}
        terms = {"pde": qp.Equation(u.diff(x), PLATE), "data": qp.Measurements(u, table, sigmas.reshape(shape))}
        fit = untrained(qp.Problem(terms, scale=False))
        chi2 = np.sum(((fit.predict(u, x=xs, y=ys) - readings) / sigmas) ** 2)
        assert fit.losses["data"] == pytest.approx(chi2 / 4 * np.mean(sigmas**2))


def test_readings_from_a_file_with_renamed_and_constant_columns(tmp_path):
    (tmp_path / "log.csv").write_text("Run 3\nDepth;Sensor A\n-0,1;2,5\n-0,2;\n-0,3;3,5\n")
    data = qp.Measurements(u + D, tmp_path / "log.csv", 0.1, columns={x: 2, y: "Depth", "value": "Sensor A"})
    fit = untrained(qp.Problem({"data": data, "pde": qp.Equation(u.diff(x), PLATE)}, {D: 0.25}, scale=False))
    assert fit.problem.tables["data"].dropped == 1 and "data (2 read, 1 dropped)" in repr(fit.problem)
    assert fit.losses["data"] == pytest.approx(np.sum((fit.predict(u, x=2, y=[-0.1, -0.3]) + 0.25 - [2.5, 3.5]) ** 2))


def test_predict_broadcasts_and_takes_unknowns_and_names():
    fit = untrained(qp.Problem({"pde": qp.Equation(u.diff(x) - D, PLATE)}, {D: 3}))
    xs, ys = np.linspace(1, 3, 4)[:, None], np.array([-0.1, -0.2])
    plain = fit.predict("u", x=xs, y=ys)
    assert plain.shape == (4, 2)
    np.testing.assert_allclose(fit.predict(D * u + x, x=xs, y=ys), 3 * plain + xs)
    np.testing.assert_allclose(fit.predict(u.subs(x, 1), y=ys), plain[0])
    assert fit.predict(D**2) == pytest.approx(9)
    for bad, message in [(v, "not a field"), ("u + 1", "not a field"), (u * t, "symbol t"), (u.diff(x, 3), "order 3")]:
        with pytest.raises(ValueError, match=message):
            fit.predict(bad, x=2, y=0)


def test_quantity_knows_the_region_for_plots():
    disc = qp.Ball({x: 0, y: 1}, 1)
    quantity = qp.Problem({"pde": qp.Equation(u.diff(x), disc)}).quantity(u.diff(y) ** 2)
    assert quantity.coordinates == ("x", "y") and quantity.box.tolist() == [[-1, 1], [0, 2]]
    assert quantity.contains(np.array([[0, 1.9], [0.9, 1.9]])).tolist() == [True, False]

import numpy as np
import pytest
import sympy as sp

import qpgd_np as qp

x, y, t, D, b, q = sp.symbols("x y t D b q")
U, V = sp.Function("u"), sp.Function("v")
LINE, SQUARE = qp.Region({x: (0, 1)}), qp.Region({x: (-1, 1), y: (-1, 1)})


def cable(metre=1.0, second=1.0, volt=1.0, epoch=0.0, ground=0.0):
    """Charge spreading along a cable, with each unit's size in SI. D is 2e-9 m²/s, and the meter reads 0.1 V high."""
    u, length, start = U(x, t), 0.01 / metre, epoch / second
    region = qp.Region({x: (0, length), t: (start, start + 7200 / second)})
    rng = np.random.default_rng(0)
    xs, ts = rng.uniform(0, 0.01, 30), rng.uniform(0, 7200, 30)
    volts = 2 * np.sin(np.pi * xs / 0.01) * np.exp(-2e-9 * (np.pi / 0.01) ** 2 * ts) + 0.1 + rng.normal(0, 0.01, 30)
    table = {"x": xs / metre, "t": (epoch + ts) / second, "value": (ground + volts) / volt}
    terms = {
        "cable": qp.Equation(u.diff(t) - D * u.diff(x, 2), region),
        "ends": qp.Equation(u - ground / volt, region.lower(x) | region.upper(x)),
        "start": qp.Equation(u - (ground + 2 * sp.sin(sp.pi * x / length)) / volt, region.lower(t)),
        "meter": qp.Measurements(u + b, table, sigma=0.01 / volt),
    }
    return qp.Problem(terms, {D: 1e-9 * second / metre**2, b: 0})


OTHER_UNITS = [dict(metre=1e-6, second=86400, volt=1e3), dict(epoch=1.7e9, ground=300)]


@pytest.mark.parametrize("units", OTHER_UNITS)
def test_units_and_offsets_change_no_step(units):
    network = qp.MLP(hidden=(8, 8), dtype="float64")
    si, other = (qp.train(problem, qp.Adam(), network, steps=20, rng=0) for problem in (cable(), cable(**units)))
    np.testing.assert_allclose(other.theta, si.theta, atol=1e-6)


def test_micrometres_days_and_kilovolts_give_the_same_answer():
    si, other = (qp.estimate(p, qp.MLP(hidden=(14, 14)), rng=0) for p in (cable(), cable(**OTHER_UNITS[0])))
    assert si.success and abs(si.unknowns["D"] - 2e-9) < 3 * si.std["D"] < 1e-10
    for name, factor in {"D": 1e-12 / 86400, "b": 1e3}.items():
        assert other.unknowns[name] * factor == pytest.approx(si.unknowns[name], abs=0.01 * si.std[name])
        assert other.std[name] * factor == pytest.approx(si.std[name], rel=0.01, abs=0)


u, v, w, s = U(x), V(x), U(x, y), sp.sin(sp.pi * x) * sp.sin(4 * sp.pi * y)
LEFT, RIGHT, ENDS = LINE.lower(x), LINE.upper(x), LINE.boundary
SIZES = {  # the terms, and for each field the true solution's range
    "an offset": ([(u.diff(x, 2), LINE), (u - 298, LEFT), (u - 302, RIGHT)], {"u": (298, 302)}),
    "a source": ([(u.diff(x, 2) + 8e7, LINE), (u, ENDS)], {"u": (0, 1e7)}),
    "a narrow source": ([(u.diff(x, 2) + sp.exp(-(((x - 0.5) / 0.02) ** 2)), LINE), (u, ENDS)], {"u": (0, 0.0087)}),
    "a rippled source": (
        [(w.diff(x, 2) + w.diff(y, 2) + w - (1 - 17 * sp.pi**2) * s, SQUARE), (w - s, SQUARE.boundary)],
        {"u": (-1, 1)},
    ),
    "a pole": ([(u.diff(x, 2) + u.diff(x) / x + 4, LINE), (u, RIGHT)], {"u": (0, 1)}),
    "a flux": ([(u.diff(x, 2), LINE), (u - 300, LEFT), (400 * u.diff(x) - 2, RIGHT)], {"u": (300, 300.005)}),
    "radiation": (
        [(u.diff(x, 2), LINE), (u.diff(x) + 2, LEFT), (u.diff(x) + 5.67e-8 * (u**4 - 300**4), RIGHT)],
        {"u": (300.3, 302.3)},
    ),
    "a field known only through an equation": (
        [(u.diff(x, 2), LINE), (u - 1e-3 * x, ENDS), (v - 2e11 * u.diff(x), LINE)],
        {"u": (0, 1e-3), "v": (0, 2e8)},
    ),
    "growth": ([(u.diff(x) - 10 * u * (1 - u / 500), LINE), (u - 20, LEFT)], {"u": (20, 500)}),
    "a fast spring": ([(u.diff(x, 2) + 900 * u, LINE), (u, LEFT), (u.diff(x) - 30, LEFT)], {"u": (-1, 1)}),
    "a weak coupling": (
        [(u.diff(x) - 1 - 1e-9 * v, LINE), (v.diff(x) - u, LINE), (u, LEFT), (v, LEFT)],
        {"u": (0, 1), "v": (0, 0.5)},
    ),
    "an oscillator in two units": (
        [(u.diff(x) - 1e6 * v, LINE), (1e6 * v.diff(x) + 36 * u, LINE), (u - 1, LEFT), (v, LEFT)],
        {"u": (-1, 1), "v": (-6e-6, 6e-6)},
    ),
}


@pytest.mark.parametrize("case", SIZES)
def test_the_true_solution_is_of_order_one(case):
    equations, ranges = SIZES[case]
    problem = qp.Problem({str(k): qp.Equation(*equation) for k, equation in enumerate(equations)})
    for field, (low, high) in ranges.items():
        scale = problem.scales.fields[field]
        assert 0.2 < max(abs(low - scale.offset), abs(high - scale.offset)) / scale.size < 6


@pytest.mark.parametrize("guess", [0, 1, 1e9])
def test_readings_set_the_scale_of_an_unknown_source(guess):
    xs = np.linspace(0, 1, 9)
    readings = qp.Measurements(u, {"x": xs, "u": 1e9 * xs * (1 - xs) / 2}, 1e6)
    problem = qp.Problem({"pde": qp.Equation(u.diff(x, 2) + q, LINE), "data": readings}, {q: guess})
    assert 2e8 < problem.unknowns["q"].scale < 5e9


def test_an_unknown_boundary_value_guessed_as_zero_does_not_stretch_the_field():
    readings = qp.Measurements(u, {"x": [0.2, 0.8], "u": [299, 301]}, 0.1)
    terms = {"pde": qp.Equation(u.diff(x, 2), LINE), "end": qp.Equation(u - b, LEFT), "data": readings}
    problem = qp.Problem(terms, {b: 0})
    assert problem.scales.fields["u"].offset == pytest.approx(300) and problem.scales.fields["u"].size < 5
    assert 100 < problem.unknowns["b"].scale < 1000

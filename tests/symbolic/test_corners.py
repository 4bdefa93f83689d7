"""Jumps and corners, with no help from the user, against series and closed forms."""

import numpy as np
import pytest
import sympy as sp
from scipy.special import erf

import qpgd_np as qp

x, y = sp.symbols("x y")
u = sp.Function("u")(x, y)
LAPLACIAN, SQUARE = u.diff(x, 2) + u.diff(y, 2), qp.Region({x: (0, 1), y: (0, 1)})


def largest_error(terms, region, exact):
    fit = qp.train(qp.Problem(terms), network=qp.MLP((12, 12)), steps=50, rng=0)
    assert fit.success, fit.message
    xs, ys = region.sample(2000, 0).T
    return np.abs(fit.predict(u, x=xs, y=ys) - exact(xs, ys)).max()


def test_a_hot_lid_on_an_anisotropic_plate():
    def series(xs, ys):
        n = np.pi * np.arange(1, 2000, 2)[:, None]
        return np.sum(4 / n * np.sin(n * xs) * np.exp(n * (ys - 1) / 2) * np.expm1(-n * ys) / np.expm1(-n), axis=0)

    terms = {
        "heat": qp.Equation(u.diff(x, 2) + 4 * u.diff(y, 2), SQUARE),
        "lid": qp.Equation(u - 1, SQUARE.upper(y)),
        "walls": qp.Equation(u, SQUARE.lower(x) | SQUARE.upper(x) | SQUARE.lower(y)),
    }
    assert largest_error(terms, SQUARE.where(y < 0.995), series) < 1e-3


def test_a_reentrant_corner():
    shape = qp.Polygon((x, y), [(0, 0), (-1, -1), (1, -1), (1, 1), (-1, 1)])
    exact = (x**2 + y**2) ** sp.Rational(1, 3) * sp.cos(2 * sp.atan2(y, x) / 3)
    terms = {"laplace": qp.Equation(LAPLACIAN, shape), "edge": qp.Equation(u - exact, shape.boundary)}
    assert largest_error(terms, shape, sp.lambdify((x, y), exact)) < 1e-3


def test_a_step_in_an_initial_condition():
    terms = {
        "heat": qp.Equation(u.diff(y) - u.diff(x, 2) / 400, SQUARE),
        "step": qp.Equation(u - sp.Piecewise((1, x > 0.45), (-1, True)), SQUARE.lower(y)),
        "ends": qp.Equation(u - (2 * x - 1), SQUARE.lower(x) | SQUARE.upper(x)),
    }
    assert largest_error(terms, SQUARE, lambda xs, ys: erf(10 * (xs - 0.45) / np.sqrt(ys))) < 1e-3


def test_the_cut_of_a_corner_of_a_hole_stays_out_of_the_region():
    hole = qp.Region({x: (0.4, 0.6), y: (0.4, 0.6)})
    terms = {
        "laplace": qp.Equation(LAPLACIAN, SQUARE - hole),
        "outer": qp.Equation(u, SQUARE.boundary),
        "inner": qp.Equation(u - 1, hole.boundary),
    }
    problem = qp.Problem(terms)
    basis, (read,) = problem.fields["u"].basis, problem.terms["outer"].reads
    ring = 0.5 + 0.3 * np.exp(1j * np.linspace(0, 2 * np.pi, 5000))
    values = basis.jets(read.at(np.column_stack([ring.real, ring.imag])), read.channels)
    assert len(basis) == 16 and np.abs(np.diff(values)).max() < 0.01


@pytest.mark.parametrize(("value", "scale"), [(x * y, True), (sp.Piecewise((1, x > 0.5), (0, True)), False)])
def test_smooth_or_literal_problems_get_no_functions(value, scale):
    terms = {"laplace": qp.Equation(LAPLACIAN, SQUARE), "edge": qp.Equation(u - value, SQUARE.boundary)}
    assert qp.Problem(terms, scale=scale).fields["u"].basis is None

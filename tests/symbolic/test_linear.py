"""A linear term goes through `Fields.round_trip`. It must give what the two separate sweeps give."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

import qpgd_np as qp
from qpgd_np.pinn.model import Model

x, y, D = sp.symbols("x y D")
u = sp.Function("u")(x, y)
SQUARE = qp.Region({x: (0, 1), y: (0, 2)})


def problem_of(expr):
    terms = {
        "inside": qp.Equation(expr, SQUARE, weight=3),
        "lid": qp.Equation(u - D, SQUARE.upper(y)),
        "walls": qp.Equation(u, SQUARE.lower(x) | SQUARE.upper(x)),
        "floor": qp.Equation(qp.normal_derivative(u) + D * u - x, SQUARE.lower(y)),
    }
    return qp.Problem(terms, {D: 2.0})


@pytest.mark.parametrize("count", [1, 37, 70_001])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-5)])
def test_a_round_trip_equals_two_sweeps(count, dtype, tolerance):
    problem = problem_of(D * u.diff(x, 2) + (1 + x) * u.diff(y, 2) - u.diff(x) + sp.sin(y))
    assert problem.fields["u"].basis and all(term.is_direct for term in problem.terms.values())

    def evaluate():
        model = Model(problem, qp.MLP((9, 5), "tanh", dtype), {"interior": count, "boundary": 21}, 0)
        return model.evaluate(0.5 * np.random.default_rng(0).normal(size=model.fields.size))

    direct = evaluate()
    problem.terms = {name: replace(term, linear=False) for name, term in problem.terms.items()}
    plain = evaluate()
    assert direct.losses == pytest.approx(plain.losses, rel=tolerance)
    for name, gradient in plain.gradients.items():
        assert np.linalg.norm(direct.gradients[name] - gradient) < tolerance * np.linalg.norm(gradient)


@pytest.mark.parametrize(
    "expr",
    [
        u * u.diff(x),
        u.diff(x) + u**2,
        u.diff(x) + abs(u),
        u.diff(x) + sp.Piecewise((1, u > 0.5), (0, True)),
        u.diff(x) <= 1,
    ],
    ids=str,
)
def test_what_is_not_linear_takes_no_round_trip(expr):
    assert not problem_of(expr).terms["inside"].linear

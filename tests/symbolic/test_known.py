import math

import numpy as np
import pytest
import sympy as sp

import qpgd_np as qp
from qpgd_np.symbolic.program import Program

x, t, lag = sp.symbols("x t lag", real=True)
u, SPAN = sp.Function("u")(t), qp.Region({t: (0, 3)})
TIMES = np.linspace(0, 3, 301)


def values(expr, symbols, *columns):
    return Program(symbols, [expr]).columns(np.column_stack(columns))[:, 0]


def test_table_in_any_order_with_its_slope():
    shuffled = np.random.default_rng(0).permutation(TIMES)
    g, at = qp.known({"t": shuffled, "value": np.exp(shuffled)}, t), np.array([0.123, 1.5, 2.987])
    np.testing.assert_allclose(values(g, [t], at), np.exp(at), rtol=1e-6)
    np.testing.assert_allclose(values(g.subs(t, t / 2).diff(t), [t], at), np.exp(at / 2) / 2, rtol=1e-4)


def test_table_of_a_step_does_not_overshoot():
    between = values(qp.known({"t": [0, 1, 1.1, 3], "value": [0, 0, 1, 1]}, t), [t], TIMES)
    assert between.min() >= 0 and between.max() <= 1 + 1e-15


def test_grid_reproduces_a_bilinear_function():
    xs, ts = (axis.ravel() for axis in np.meshgrid([0, 1, 4], [0, 2, 3, 7]))
    g = qp.known({"x": xs, "Time": ts, "value": 1 + xs * ts}, x, t, columns={t: "Time"})
    assert values(g, [x, t], [0.5, 3], [6, 1]) == pytest.approx([4, 4])
    assert values(g.diff(t), [x, t], [0.5, 3], [6, 1]) == pytest.approx([0.5, 3])


def test_functions_of_one_name_stay_apart_and_from_sympys_own():
    def sin(s):
        return s

    expr = qp.known(lambda s: s**2, t) - qp.known(lambda s: 3, t) + qp.known(sin, t).subs(t, 2.0)
    assert values(expr, [t], [1.0, 4.0]).tolist() == [0, 15]


def test_function_is_called_when_points_are_drawn_and_not_at_each_step():
    calls = []
    source = qp.known(lambda s: calls.append(len(s)) or np.cos(s)[:, None], t)
    problem = qp.Problem({"ode": qp.Equation(u.diff(t) - source * u, SPAN)})
    counts = [len(calls) for _ in qp.steps(problem, qp.Adam(), qp.MLP(hidden=(4,)), steps=5, rng=0)]
    assert counts[0] == counts[-1] > 0


def test_table_may_take_an_unknown_or_a_field():
    g = qp.known({"t": TIMES - 1, "value": (TIMES - 1) * 5}, t)
    term = qp.Problem({"it": qp.Equation(g.subs(t, u - lag), SPAN)}, {lag: 0.5}, scale=False).terms["it"]
    r = term.residual(np.zeros((2, 1)), [np.array([[1.0, 2.0]])], {"lag": 0.5})
    assert [*r.value, *r.by_jets[0][0], *r.by_unknowns["lag"]] == pytest.approx([2.5, 7.5, 5, 5, -5, -5])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lambda: qp.known({"t": [0, 2], "value": [0, 1]}, t), "Term 'it': .* known from 0 to 2"),
        (lambda: qp.known(np.cos, t).diff(t), "Term 'it': .* give `known` a table"),
        (lambda: qp.known(np.cos, t).subs(t, u), "Term 'it': .* give `known` a table"),
        (lambda: qp.known(math.cos, t), "Term 'it': .*np.vectorize"),
        (lambda: qp.known(lambda s: s[:3], t), "Term 'it': .* one real number for each"),
        (lambda: qp.known({"t": [0, 1, 1, 3], "value": [0, 1, 2, 3]}, t), "row 3 repeats"),
        (lambda: qp.known({"x": [0, 1, 2], "t": [0, 1, 2], "value": [0, 1, 2]}, x, t), "do not fill a grid"),
        (lambda: qp.known({"t": [0], "value": [0]}, t), "needs two values of t"),
        (lambda: qp.known(np.cos), "needs the distinct symbols"),
    ],
)
def test_mistakes(given, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qp.Problem({"it": qp.Equation(u - given(), SPAN)})

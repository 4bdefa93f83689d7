import json
import math
from functools import reduce

import numpy as np
import pytest
import sympy as sp

from qpgd_np.symbolic.numpy_function import numpy_function
from qpgd_np.symbolic.tree import from_tree, to_tree

x, t = sp.Symbol("x"), sp.Symbol("any (name", positive=True)
u = sp.Function("u", positive=True)(x, t)
TEN = ["Rational", 10, 1]


@pytest.mark.parametrize(
    "expr",
    [
        (0.1 + 0.2) * x - sp.Rational(1, 3) + 1e-300 * t + sp.pi * sp.Dummy("d"),
        u.diff(x, 2) - u.diff(x, t) / u + u.diff(x).subs(x, 0) + u.subs(t, 1),
        sp.Piecewise((x, (x > 0) & (t <= 1)), (2, sp.Eq(x, 1) | ~(t > 3)), (0, True)),
        sp.Min(x, 1) + sp.Max(x, t) * abs(x) + sp.Heaviside(x) + sp.sqrt(2) * sp.exp(-((x + 0.5) ** 2) / 0.2),
        sp.besselj(0, x) + sp.erf(x) * sp.gamma(t) + sp.atan2(x, t),
        sp.Eq(u, 1),
    ],
)
def test_round_trip(expr):
    assert from_tree(json.loads(json.dumps(to_tree(expr)))) == expr


@pytest.mark.parametrize(
    "data",
    [
        "x + 1",
        [],
        ["sympify", "1"],
        ["sin", "x"],
        ["sin", TEN, TEN],
        ["Rational", "1", 2],
        ["Float", 1, 10**12, 53],
        ["Symbol", "x", {"cls": True}],
        ["Pow", TEN, ["Pow", TEN, TEN]],
        ["factorial", ["Rational", 10**9, 1]],
        ["exp", ["exp", ["exp", TEN]]],
        ["Derivative", to_tree(u), ["Tuple", to_tree(x), ["Rational", 10**9, 1]]],
        reduce(lambda tree, _: ["sin", tree], range(5000), TEN),
    ],
    ids=range(13),
)
def test_foreign_and_expensive_trees_are_refused(data):
    with pytest.raises(ValueError, match="saved expression"):
        from_tree(data)


def test_numpy_function_keeps_every_bit_and_finds_special_functions():
    values = numpy_function([x, u], [(0.1 + 0.2) * x, sp.erf(u), sp.Max(x, u)])(np.ones(1), np.array([0.5]))
    assert values[0] == 0.1 + 0.2 and values[1] == pytest.approx(math.erf(0.5)) and values[2] == 1
    with pytest.raises(ValueError, match="no value"):
        numpy_function([x], [x * t])

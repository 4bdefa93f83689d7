"""Mistakes get an error that names the term and the way out, when the problem is built."""

import numpy as np
import pytest
import sympy as sp

import qpgd_np as qp

x, y, t, k = sp.symbols("x y t k")
U = sp.Function("u")
u = U(x, y)
SQUARE = qp.Region({x: (0, 1), y: (0, 1)})
STEP = sp.Piecewise((1, x < 0.3), (5, True))
PDE = {"pde": qp.Equation(u.diff(x, 2) + u.diff(y, 2), SQUARE)}


def on_square(expr, **options):
    return lambda: qp.Equation(expr, SQUARE, **options)


MISTAKES = {
    "third derivative": (on_square(u.diff(x, 2, y)), "order 3.*field v of its own"),
    "third derivative in the normal": (
        lambda: qp.Equation(qp.normal_derivative(u.diff(x, 2)), SQUARE.boundary),
        "order 3",
    ),
    "double equals": (on_square(u == 0), r"sp\.Eq\(u, 0\)"),
    "decided inequality": (on_square(sp.Function("c", positive=True)(x, y) >= 0), "declared positive"),
    "undeclared symbol": (on_square(k * u), r"symbol k .*unknowns=\{k: guess\}"),
    "undeclared symbol in readings": (lambda: qp.Measurements(k * u, {"x": [0], "y": [0], "u": [1]}), "symbol k"),
    "jump by Piecewise": (on_square((STEP * u.diff(x)).diff(x)), r"jumps at \(x=0.3,.*each material a field"),
    "jump beside a slope": (on_square(sp.Derivative((9 * x + STEP / 10) * u.diff(x), x)), "jumps at"),
    "jump by Heaviside": (on_square(((1 + sp.Heaviside(x - 0.5)) * u.diff(x)).diff(x)), "each material a field"),
    "jump in a function": (on_square(qp.known(lambda s: 1 + (s > 0.5), x) * u.diff(x, 2)), "jumps at"),
    "text": (on_square("u.diff(x)"), "not one SymPy expression"),
    "field without arguments": (on_square(U), "not one SymPy expression"),
    "two inequalities": (on_square((u > 0) & (u < 1)), "a term of its own"),
    "vanishing derivative": (on_square(u.diff(t)), "no field or unknown"),
    "complex": (on_square(sp.I * u.diff(x)), "two fields"),
    "field of a field": (on_square(sp.Function("k")(u) * u.diff(x)), "can only take coordinates"),
    "other arguments": (on_square(U(x)), "wrong number of arguments"),
    "swapped arguments": (on_square(U(y, x)), "one order of arguments"),
    "namesake": (on_square(u * sp.Symbol("x", positive=True)), "Two different things are called x"),
    "normal inside": (on_square(qp.normal_derivative(u)), "needs a boundary"),
    "source that is not real": (on_square(u - sp.sqrt(x - 0.5)), "not a finite real number at"),
    "source with a gap": (on_square(u - sp.Piecewise((1, x < 0.5))), "no case for that point"),
    "SymPy's integral": (on_square(sp.Integral(u, (x, 0, 1))), "qp.Integral"),
    "no region": (lambda: qp.Equation(u, {x: (0, 1)}), "region or a boundary"),
    "boundary of another region": (
        lambda: qp.Equation(u, qp.Region({x: (0, 5), y: (0, 1)}).upper(x)),
        "away from where its equations hold",
    ),
    "no term": (lambda: u, "a term is an Equation"),
    "no points": (on_square(u, points=0), "points must be at least 1"),
    "points outside": (on_square(u, points=[[0.5, 2]]), r"\(x=0.5, y=2\) is not where"),
    "points of the wrong shape": (on_square(u, points=np.zeros((2, 5))), "shape"),
    "negative weight": (on_square(u, weight=-1), "weight must be"),
    "weighted constraint": (on_square(u, weight=2, within=1), "Leave `weight` out"),
    "zero tolerance": (on_square(u, within=0), "within must be"),
    "tolerance about nothing": (lambda: qp.Integral(u, SQUARE, within=1), "needs `equals`"),
    "equals a field": (lambda: qp.Integral(u, SQUARE, equals=u), "must be a number"),
    "periodic along nothing": (lambda: qp.Periodic(u, SQUARE, t), "one of its symbols"),
    "periodic with unlike ends": (lambda: qp.Periodic(u, qp.Region({x: (0, 1), y: (0, 1 + x)}), x), "flat and alike"),
    "reading outside": (
        lambda: qp.Measurements(u, {"x": [0.5, 0.5], "y": [0.5, 50], "u": [1, 2]}, 0.1),
        r"row 2: \(x=0.5, y=50\) is outside the region of u. Check",
    ),
    "too few sigmas": (lambda: qp.Measurements(u, {"x": [0] * 3, "y": [0] * 3, "u": [1] * 3}, [1, 2]), "one sigma"),
    "missing file": (lambda: qp.Measurements(u, "nowhere.csv", 0.1), "nowhere.csv"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake_in_a_term(mistake):
    term, message = MISTAKES[mistake]
    with pytest.raises((ValueError, TypeError), match=f"^Term 'mine': .*({message})"):
        qp.Problem(PDE | {"mine": term()})


@pytest.mark.parametrize(
    ("expr", "unknowns", "message"),
    [
        (u, {k: 1}, "unknown k is never used.*remove it"),
        (u, {sp.Function("S"): 1}, "unknown S is never used"),
        (u - sp.Piecewise((1, x < k), (0, True)), {k: 0.5}, "never used.*tanh"),
        (u, {x: 1}, "x is a coordinate"),
        (u.subs(x, k), {k: 0.5}, "read at the unknown k"),
        (k * u, {"k": 1}, "must be a SymPy symbol"),
        (k * u, [k], "must map each symbol"),
        (k * u, {k: "1"}, "must be one number"),
        (k * u, {k: np.nan}, "must be finite"),
        (u, {sp.Symbol("m", positive=True): 0}, "declared positive"),
    ],
)
def test_mistake_in_the_unknowns(expr, unknowns, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qp.Problem(PDE | {"mine": qp.Equation(expr, SQUARE)}, unknowns)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        (lambda: SQUARE.boundary.where(x > 2), "matches nothing"),
        (lambda: SQUARE & qp.Ball({x: 0, y: 2}, 0.5), "is empty"),
        (lambda: qp.Region({x: (0, sp.oo), y: (0, 1)}), "must be cut off"),
    ],
)
def test_empty_or_infinite_point_set_never_reaches_a_term(where, message):
    with pytest.raises(ValueError, match=message):
        qp.Problem({"mine": qp.Equation(u, where())})


def test_jump_between_unknown_materials_with_equal_guesses():
    a, b = sp.symbols("a b")
    with pytest.raises(ValueError, match="jumps at"):
        qp.Problem({"pde": qp.Equation(sp.Piecewise((a, x < 0.5), (b, True)) * u.diff(x, 2), SQUARE)}, {a: 1, b: 1})


@pytest.mark.parametrize(
    "expr",
    [
        u.diff(x, 2) - STEP,
        u.diff(x, 2) + STEP * u,
        u.diff(x) - STEP * u.diff(y, 2),
        (sp.Piecewise((1, x < 0.5), (2 * x, True)) * u.diff(x)).diff(x),
        sp.Piecewise((1, x < 1), (5, True)) * u.diff(x, 2),
    ],
    ids=["source", "absorption", "along another axis", "continuous", "on the edge"],
)
def test_harmless_jumps_are_allowed(expr):
    assert list(qp.Problem({"pde": qp.Equation(expr, SQUARE)}).fields) == ["u"]


def test_reading_on_a_curved_edge_may_be_rounded():
    disc = {"pde": qp.Equation(u.diff(x), qp.Ball({x: 0, y: 0}, 1))}
    assert qp.Problem(disc | {"rim": qp.Measurements(u, {"x": [0.7072], "y": [0.7072], "u": [1]})}).terms["rim"]
    with pytest.raises(ValueError, match="outside"):
        qp.Problem(disc | {"rim": qp.Measurements(u, {"x": [0.72], "y": [0.72], "u": [1]})})


@pytest.mark.parametrize(
    "call",
    [
        lambda: qp.Equation(u, SQUARE, wieght=2),
        lambda: qp.Integral(u, SQUARE, equal=2),
        lambda: qp.Periodic(u, SQUARE, x, slope=False),
        lambda: qp.Measurements(u, {}, sigmas=2),
        lambda: qp.known(np.sin, x, colums={}),
        lambda: qp.Problem(PDE, unknown={k: 1}),
        lambda: qp.Problem(PDE, scale="no"),
        lambda: qp.Problem(list(PDE.values())),
        lambda: qp.Problem(PDE | {"data": qp.Measurements(u, {"x": [0], "y": [0], "u": [1]}, columns={"sgima": 1})}),
        lambda: qp.normal_derivative("u"),
    ],
)
def test_misspelt_option(call):
    with pytest.raises((TypeError, ValueError)):
        call()

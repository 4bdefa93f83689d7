"""Problems from Hock and Schittkowski, Test Examples for Nonlinear Programming Codes (1981)."""

import numpy as np
import pytest

# number: objective, equalities, inequalities (≥ 0), bounds, start, optimal value
HOCK_SCHITTKOWSKI = {
    6: (lambda a, b: (1 - a) ** 2, lambda a, b: [10 * (b - a**2)], None, None, [-1.2, 1], 0.0),
    7: (lambda a, b: np.log(1 + a**2) - b, lambda a, b: [(1 + a**2) ** 2 + b**2 - 4], None, None, [2, 2], -(3**0.5)),
    14: (
        lambda a, b: (a - 2) ** 2 + (b - 1) ** 2,
        lambda a, b: [a - 2 * b + 1],
        lambda a, b: [1 - a**2 / 4 - b**2],
        None,
        [2, 2],
        9 - 2.875 * 7**0.5,
    ),
    21: (
        lambda a, b: a**2 / 100 + b**2 - 100,
        None,
        lambda a, b: [10 * a - b - 10],
        [(2, 50), (-50, 50)],
        [-1, -1],
        -99.96,
    ),
    35: (
        lambda a, b, c: 9 - 8 * a - 6 * b - 4 * c + 2 * a**2 + 2 * b**2 + c**2 + 2 * a * b + 2 * a * c,
        None,
        lambda a, b, c: [3 - a - b - 2 * c],
        [(0, None)] * 3,
        [0.5] * 3,
        1 / 9,
    ),
    43: (
        lambda a, b, c, d: a**2 + b**2 + 2 * c**2 + d**2 - 5 * a - 5 * b - 21 * c + 7 * d,
        None,
        lambda a, b, c, d: [
            8 - a**2 - b**2 - c**2 - d**2 - a + b - c + d,
            10 - a**2 - 2 * b**2 - c**2 - 2 * d**2 + a + d,
            5 - 2 * a**2 - b**2 - c**2 - 2 * a + b + d,
        ],
        None,
        [0] * 4,
        -44.0,
    ),
    71: (
        lambda a, b, c, d: a * d * (a + b + c) + c,
        lambda a, b, c, d: [a**2 + b**2 + c**2 + d**2 - 40],
        lambda a, b, c, d: [a * b * c * d - 25],
        [(1, 5)] * 4,
        [1, 5, 5, 1],
        17.0140173,
    ),
    76: (
        lambda a, b, c, d: a**2 + b**2 / 2 + c**2 + d**2 / 2 - a * c + c * d - a - 3 * b + c - d,
        None,
        lambda a, b, c, d: [5 - a - 2 * b - c - d, 4 - 3 * a - b - 2 * c + d, b + 4 * c - 1.5],
        [(0, None)] * 4,
        [0.5] * 4,
        -4.681818181,
    ),
    100: (
        lambda a, b, c, d, e, f, g: (
            ((a - 10) ** 2 + 5 * (b - 12) ** 2 + c**4 + 3 * (d - 11) ** 2 + 10 * e**6 + 7 * f**2 + g**4)
            - (4 * f * g + 10 * f + 8 * g)
        ),
        None,
        lambda a, b, c, d, e, f, g: [
            127 - 2 * a**2 - 3 * b**4 - c - 4 * d**2 - 5 * e,
            282 - 7 * a - 3 * b - 10 * c**2 - d + e,
            196 - 23 * a - b**2 - 6 * f**2 + 8 * g,
            -4 * a**2 - b**2 + 3 * a * b - 2 * c**2 - 5 * f + 11 * g,
        ],
        None,
        [1, 2, 0, 4, 0, 1, 1],
        680.6300573,
    ),
}


def complex_step(fun):
    """The derivative to rounding, by a route that the library does not use."""
    return lambda x: np.array([np.imag(fun(x + 1e-30j * e)) for e in np.eye(x.size)]).T * 1e30


def build(row, scale=1.0, exact=True):
    objective, equalities, inequalities, bounds, start, optimum = row

    def with_jac(fun):
        return {"fun": fun, "jac": complex_step(fun) if exact else None}

    constraints = [
        {"type": kind, **with_jac(lambda x, fun=fun: np.array(fun(*x)))}
        for kind, fun in (("eq", equalities), ("ineq", inequalities))
        if fun
    ]
    arguments = with_jac(lambda x: scale * objective(*x)) | {"bounds": bounds, "constraints": constraints}
    return arguments | {"x0": np.array(start, dtype=float)}, scale * optimum


@pytest.fixture(params=HOCK_SCHITTKOWSKI, ids="HS{}".format)
def hock_schittkowski(request):
    """A function of (scale, exact) that gives the arguments of `minimize` and the published optimum."""
    return lambda scale=1.0, exact=True: build(HOCK_SCHITTKOWSKI[request.param], scale, exact)

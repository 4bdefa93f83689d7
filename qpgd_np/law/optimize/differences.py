"""Gradients for functions that come without one."""

from collections.abc import Callable

import numpy as np

from qpgd_np.law.protocols import Vector

STEP = float(np.finfo(np.float64).eps) ** (1 / 3)  # balances rounding against the h² error


def jacobian(fun: Callable[[Vector], Vector], x: Vector, value: Vector, lower: Vector, upper: Vector) -> Vector:
    """Return the Jacobian of `fun` by second-order differences that never leave the bounds.

    >>> x = np.array([0.0, 2.0])
    >>> jacobian(np.square, x, x**2, np.zeros(2), np.full(2, np.inf)).round(8)
    array([[0., 0.],
           [0., 4.]])
    """

    def moved(i: int, h: float) -> Vector:
        point = x.copy()
        point[i] = min(max(x[i] + h, lower[i]), upper[i])
        return fun(point)

    result = np.zeros((value.size, x.size))
    for i in np.flatnonzero(lower < upper).tolist():
        h, below, above = STEP * max(1.0, abs(x[i])), x[i] - lower[i], upper[i] - x[i]
        if min(below, above) >= h:
            result[:, i] = (moved(i, h) - moved(i, -h)) / (2 * h)
        else:
            h = min(h, above / 2) if above > below else -min(h, below / 2)
            result[:, i] = (4 * (moved(i, h) - value) - (moved(i, 2 * h) - value)) / (2 * h)
    return result

"""exp, sin, cos and the normal distribution as polynomials.

The `math` module's versions are calls into the C library, one number at a time. These are plain arithmetic, so they
work on vectors. Their absolute error is below 1e-6 in float32 and 1e-13 in float64.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from qpgd_np.network.jit import inlined
from qpgd_np.network.vectors import Real, by_precision, nearest, two_to_the, where


def _fit(function: Callable[[float], float], low: float, high: float, degrees: tuple[int, int]) -> tuple[Any, Any]:
    """Interpolate on [low, high], and return the float32 and the float64 coefficients, highest power first."""
    fits = (Chebyshev.interpolate(np.vectorize(function), degree, [low, high]) for degree in degrees)
    single, double = (fit.convert(kind=Polynomial).coef[::-1] for fit in fits)
    return tuple(single.tolist()), tuple(double.tolist())


def _scaled_tail(s: float) -> float:
    """Return Φ(−z)·exp(z²/2), which is smooth as a function of s = (z − 3)/(z + 3)."""
    x = 3 * (1 + s) / (1 - s) / math.sqrt(2)
    return math.erfc(x) * math.exp(x * x) / 2


_TWO_TO_THE = _fit(lambda r: 2.0**r, -0.5, 0.5, (5, 11))
_SCALED_TAIL = _fit(_scaled_tail, -1, 0.5, (7, 17))  # z up to 9, where the tail is 1e-19
_SINE_OVER_R = _fit(lambda square: math.sin(math.sqrt(square)) / math.sqrt(square), 0, math.pi**2 / 4, (4, 8))
_COSINE = _fit(lambda square: math.cos(math.sqrt(square)), 0, math.pi**2 / 4, (4, 8))
_PI_HEAD = 3.140625  # so few bits that its whole multiples are exact
_PI_REST = 9.676535897932385e-4


@inlined
def _polynomial(x: Real, fits: tuple[Any, Any]) -> Real:
    coefficients = by_precision(x, fits)
    total = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total


@inlined
def decay(x: Real) -> Real:
    """Return exp(−x) for x ≥ 0. Results too small to matter are zero, since denormal numbers are slow."""
    power = x * (-1 / math.log(2))
    whole = nearest(power)
    return where(power < by_precision(x, (-40, -100)), 0, two_to_the(whole) * _polynomial(power - whole, _TWO_TO_THE))


@inlined
def normal(z: Real) -> tuple[Real, Real]:
    """Return the standard normal distribution Φ(z) and its density."""
    bell = decay(0.5 * z * z)
    tail = bell * _polynomial((abs(z) - 3) / (abs(z) + 3), _SCALED_TAIL)
    return where(z < 0, tail, 1 - tail), bell * (1 / math.sqrt(2 * math.pi))


@inlined
def sine_cosine(z: Real) -> tuple[Real, Real]:
    """Return sin z and cos z."""
    turns = nearest(z * (1 / math.pi))  # half turns: each one flips both signs
    r = z - turns * _PI_HEAD - turns * _PI_REST
    sign = 1 - 4 * abs(0.5 * turns - nearest(0.5 * turns))
    return sign * r * _polynomial(r * r, _SINE_OVER_R), sign * _polynomial(r * r, _COSINE)

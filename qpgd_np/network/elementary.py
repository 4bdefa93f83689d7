"""exp, sin, cos and the normal distribution as polynomials.

The `math` module's versions are calls into the C library, one number at a time. These are plain arithmetic, so a
loop over them vectorises. Their absolute error is below 1e-6 in float32 and 1e-13 in float64.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import overload
from numpy.polynomial import Chebyshev, Polynomial

from qpgd_np.network.jit import OPTIONS, inlined

Real = Any  # np.float32 or np.float64. Writing `type(x)(0.5)` keeps a constant from widening float32 arithmetic.


def _fit(function: Callable[[float], float], low: float, high: float, degrees: tuple[int, int]) -> tuple[Any, Any]:
    """Interpolate on [low, high], and return the float32 and the float64 coefficients, highest power first."""
    fits = (Chebyshev.interpolate(np.vectorize(function), degree, [low, high]) for degree in degrees)
    single, double = (fit.convert(kind=Polynomial).coef[::-1] for fit in fits)
    return tuple(single.astype(np.float32)), tuple(double)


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


def _by_precision(x: Real, pair: tuple[Any, Any]) -> Any:
    return pair[0 if isinstance(x, np.float32) else 1]


@overload(_by_precision, jit_options=OPTIONS | {"forceinline": True}, strict=False)
def _by_precision_in_kernels(x: Any, pair: Any) -> Any:
    return (lambda x, pair: pair[0]) if x == numba.float32 else (lambda x, pair: pair[1])


@inlined
def _polynomial(x: Real, fits: tuple[Any, Any]) -> Real:
    coefficients = _by_precision(x, fits)
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@inlined
def _two_to_the_whole(k: Real) -> Real:
    """Write k into the exponent bits of a float."""
    single = np.int32((np.int32(k) + 127) << 23).view(np.float32)
    double = np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64)
    return _by_precision(k, (single, double))


@inlined
def decay(x: Real) -> Real:
    """Return exp(−x) for x ≥ 0. Results too small to matter are zero, since denormal numbers are slow."""
    real = type(x)
    power, least = x * real(-1 / math.log(2)), real(_by_precision(x, (-40, -100)))
    whole = np.rint(power if power > least else least)
    return real(0) if power < least else _two_to_the_whole(whole) * _polynomial(power - whole, _TWO_TO_THE)


@inlined
def normal(z: Real) -> tuple[Real, Real]:
    """Return the standard normal distribution Φ(z) and its density."""
    real = type(z)
    bell = decay(real(0.5) * z * z)
    tail = bell * _polynomial((abs(z) - real(3)) / (abs(z) + real(3)), _SCALED_TAIL)
    return (real(1) - tail if z > real(0) else tail), bell * real(1 / math.sqrt(2 * math.pi))


@inlined
def sine_cosine(z: Real) -> tuple[Real, Real]:
    """Return sin z and cos z."""
    real = type(z)
    turns = np.rint(z * real(1 / math.pi))  # half turns: each one flips both signs
    r = z - turns * real(_PI_HEAD) - turns * real(_PI_REST)
    sign = real(1) if np.rint(real(0.5) * turns) == real(0.5) * turns else real(-1)
    return sign * r * _polynomial(r * r, _SINE_OVER_R), sign * _polynomial(r * r, _COSINE)

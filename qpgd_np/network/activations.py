"""Activations. Each gives σ and three derivatives: a second derivative needs σ″, and its gradient σ‴."""

from typing import Any

from qpgd_np.network.elementary import decay, normal, sine_cosine
from qpgd_np.network.jit import inlined
from qpgd_np.network.options import ACTIVATIONS
from qpgd_np.network.own_activation import call_own, own_code
from qpgd_np.network.vectors import Real, where

Derivatives = tuple[Real, Real, Real, Real]


@inlined
def gelu(z: Real) -> Derivatives:
    """z·Φ(z), exactly: not the tanh approximation."""
    cdf, pdf = normal(z)
    return z * cdf, cdf + z * pdf, pdf * (2 - z * z), pdf * z * (z * z - 4)


@inlined
def tanh(z: Real) -> Derivatives:
    e = decay(2 * abs(z))
    share = 1 / (1 + e)
    t = (1 - e) * where(z < 0, -share, share)
    slope = 4 * e * share * share  # 1 − t², without the cancellation
    return t, slope, -2 * t * slope, slope * (6 * t * t - 2)


@inlined
def sigmoid(z: Real) -> Derivatives:
    """1/(1 + exp(−z)), which is ½ + ½·tanh(z/2)."""
    t, t1, t2, t3 = tanh(0.5 * z)
    return 0.5 + 0.5 * t, 0.25 * t1, 0.125 * t2, 0.0625 * t3


@inlined
def sine(z: Real) -> Derivatives:
    s, c = sine_cosine(z)
    return s, c, -s, -c


# Kernels take a number and not a function, which would keep them out of Numba's disk cache.
GELU, TANH, SIGMOID, SINE = range(len(ACTIVATIONS))


def code(activation: Any, dtype: str) -> int:
    """Return the number that stands for an activation's name, or for a user's own expression."""
    return ACTIVATIONS.index(activation) if isinstance(activation, str) else own_code(activation, dtype)


@inlined
def sigma(code: int, z: Real) -> Derivatives:
    """Return σ, σ′, σ″ and σ‴ at z."""
    if code == GELU:
        return gelu(z)
    if code == TANH:
        return tanh(z)
    if code == SIGMOID:
        return sigmoid(z)
    if code == SINE:
        return sine(z)
    return call_own(code, z)

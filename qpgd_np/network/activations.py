"""Activations. Each gives σ and three derivatives: a second derivative needs σ″, and its gradient σ‴."""

from collections.abc import Callable
from typing import Any

from qpgd_np.network.elementary import Real, decay, normal, sine_cosine
from qpgd_np.network.jit import compiled, inlined
from qpgd_np.network.matmul import Array
from qpgd_np.network.options import ACTIVATIONS
from qpgd_np.network.own_activation import call_own, own_code

Derivatives = tuple[Real, Real, Real, Real]


@inlined
def gelu(z: Real) -> Derivatives:
    """z·Φ(z), exactly: not the tanh approximation."""
    real = type(z)
    cdf, pdf = normal(z)
    return z * cdf, cdf + z * pdf, pdf * (real(2) - z * z), pdf * z * (z * z - real(4))


@inlined
def tanh(z: Real) -> Derivatives:
    real = type(z)
    e = decay(real(2) * abs(z))
    share = real(1) / (real(1) + e)
    t = (real(1) - e) * (share if z > real(0) else -share)
    slope = real(4) * e * share * share  # 1 − t², without the cancellation
    return t, slope, real(-2) * t * slope, slope * (real(6) * t * t - real(2))


@inlined
def sigmoid(z: Real) -> Derivatives:
    """1/(1 + exp(−z)), which is ½ + ½·tanh(z/2)."""
    real = type(z)
    t, t1, t2, t3 = tanh(real(0.5) * z)
    return real(0.5) + real(0.5) * t, real(0.25) * t1, real(0.125) * t2, real(0.0625) * t3


@inlined
def sine(z: Real) -> Derivatives:
    s, c = sine_cosine(z)
    return s, c, -s, -c


# Kernels take a number and not a function, which would keep them out of Numba's disk cache.
GELU, TANH, SIGMOID, SINE = range(len(ACTIVATIONS))


def code(activation: Any, dtype: str) -> int:
    """Return the number that stands for an activation's name, or for a user's own expression."""
    return ACTIVATIONS.index(activation) if isinstance(activation, str) else own_code(activation, dtype)


@compiled
def evaluate(code: int, z: Array, s0: Array, s1: Array, s2: Array, s3: Array) -> None:
    """Fill s0 to s3 with σ, σ′, σ″ and σ‴ at z."""
    if code == GELU:
        _each(gelu, z, s0, s1, s2, s3)
    elif code == TANH:
        _each(tanh, z, s0, s1, s2, s3)
    elif code == SIGMOID:
        _each(sigmoid, z, s0, s1, s2, s3)
    elif code == SINE:
        _each(sine, z, s0, s1, s2, s3)
    else:
        call_own(code, z, s0, s1, s2, s3)


@compiled
def _each(sigma: Callable[[Real], Derivatives], z: Array, s0: Array, s1: Array, s2: Array, s3: Array) -> None:
    for k in range(len(z)):
        s0[k], s1[k], s2[k], s3[k] = sigma(z[k])

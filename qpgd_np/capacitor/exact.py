"""The capacitor solved with no network: the yardstick for every method.

A sum of harmonic functions obeys Laplace's equation whatever its coefficients, so only the boundary values are
left to fit, by linear least squares. By the maximum principle, the error inside is at most the error there.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qpgd_np.capacitor.geometry import WALL_BOTTOM, WALL_HEIGHT, WALL_TOP, Array, bottom, contains, top
from qpgd_np.network.threads import serial_blas

Complex = NDArray[np.complex128]

CHUNK = 256


def unit_potential(points: ArrayLike) -> Array:
    """Return φ at each row (x, y) of the gap, for V0 = 1.

    >>> unit_potential([[-0.5, 0.0]]).round(6)
    array([0.365253])
    """
    points = np.atleast_2d(np.asarray(points, dtype=float))
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(f"points has shape {points.shape}. Give one row (x, y) for each point.")
    outside = points[~contains(points)]
    if len(outside):
        x, y = outside[0]
        raise ValueError(f"(x={x:g}, y={y:g}) is outside the gap. Select points with geometry.contains.")
    phi = np.empty(len(points))
    with serial_blas():  # simulated readings must not depend on the number of threads, even in their last bits
        for start in range(0, len(points), CHUNK):
            phi[start : start + CHUNK] = _harmonic_functions(points[start : start + CHUNK]) @ _coefficients()
    # At the two corners where the voltage jumps, rounding decides the angle.
    return np.clip(phi, 0, 1)


def least_squares(points: ArrayLike, readings: ArrayLike, sigma: ArrayLike) -> tuple[float, float]:
    """Return the best unbiased estimate of V0 from probes with noise `sigma`, and its standard deviation.

    The field is linear in V0. With u the probes' response to one volt and m their readings, both divided by σ,
    the estimate is u·m / u·u and its standard deviation 1/‖u‖. `sigma` is one number, or one for each probe.
    """
    u = unit_potential(points)
    m, sigma = np.ravel(np.asarray(readings, dtype=float)), np.ravel(np.asarray(sigma, dtype=float))
    if m.size != u.size or not np.isfinite(m).all():
        raise ValueError(f"readings must be {u.size} finite numbers, one for each probe.")
    if sigma.size not in (1, u.size) or not (np.isfinite(sigma) & (sigma > 0)).all():
        raise ValueError(f"sigma must be one positive number, or {u.size} of them, one for each probe.")
    if not (u > 1e-6).any():
        raise ValueError("No probe responds to V0. Place at least one away from the grounded boundary.")
    u, m = u / sigma, m / sigma
    return float(u @ m / (u @ u)), float(1 / np.linalg.norm(u))


@cache
def _coefficients() -> Array:
    # Evenly spread points, and more that crowd toward the corners, as the poles do.
    x = np.r_[np.linspace(-1, 1, 300)[1:-1], np.tanh(np.linspace(-9, 9, 140))]
    s = np.r_[np.linspace(-1, 1, 100)[1:-1], np.tanh(np.linspace(-9, 9, 140))]
    y, one = WALL_BOTTOM + WALL_HEIGHT * (s + 1) / 2, np.ones_like(s)
    plate, ground = np.c_[x, top(x)], np.r_[np.c_[x, bottom(x)], np.c_[-one, y], np.c_[one, y]]
    voltages = np.r_[np.ones(len(plate)), np.zeros(len(ground))]
    return np.linalg.lstsq(_harmonic_functions(np.r_[plate, ground]), voltages, rcond=1e-14)[0].astype(np.float64)


def _harmonic_functions(points: Array) -> Array:
    """Return one row for each point and one column for each function."""
    x, y = points[:, :1], points[:, 1:]
    charges, (poles, strengths) = _charges(), _poles()
    logarithms = np.log((x - charges.real) ** 2 + (y - charges.imag) ** 2)
    # The angle seen from a corner jumps there, as the voltage does.
    angles = np.arctan2(np.hstack([1 + x, 1 - x]), WALL_TOP - y)
    dipoles = strengths / (x + 1j * y - poles)
    return np.hstack([np.ones_like(x), logarithms, angles, dipoles.real, dipoles.imag])


@cache
def _charges() -> Complex:
    """Return the places x + iy of line charges that ring the gap, just outside it."""

    def beside(curve: Callable[[Array], Array], distance: float) -> Complex:
        x = np.linspace(-1.05, 1.05, 150)
        z = x + 1j * curve(x)
        tangent = np.gradient(z)
        return z + distance * 1j * tangent / np.abs(tangent)

    wall = 1j * np.linspace(WALL_BOTTOM - 0.1, WALL_TOP + 0.05, 40)
    return np.r_[beside(top, 0.08), beside(bottom, -0.07), wall - 1.12, wall + 1.12]


@cache
def _poles() -> tuple[Complex, Array]:
    """Return the places and strengths of dipoles that crowd toward each corner, where the field is not smooth."""
    corners = np.array([-1 + 1j * WALL_TOP, 1 + 1j * WALL_TOP, -1 + 1j * WALL_BOTTOM, 1 + 1j * WALL_BOTTOM])
    outward = np.exp(1j * np.radians([170, 55, 230, 315]))
    distances = 0.5 * np.exp(4 * (np.sqrt(np.arange(1, 25)) - np.sqrt(24)))
    return (corners[:, None] + outward[:, None] * distances).ravel(), np.tile(distances, 4)

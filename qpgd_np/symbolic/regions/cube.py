"""Evenly spread points in the unit cube, and the map that bends them to follow a density.

Inside this package an array of points has one row per coordinate, since NumPy is fastest along rows.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

MARGIN = 1e-9  # keeps drawn points off the ends of a patch, which are its corners


@cache
def _strides(dim: int) -> Array:
    """Return the steps of a Kronecker sequence: inverse powers of the root of φ^(dim+1) = φ + 1."""
    phi = 2.0
    for _ in range(60):
        phi = (1 + phi) ** (1 / (dim + 1))
    return phi ** -np.arange(1.0, dim + 1)[:, None]


def spread(dim: int, n: int, rng: np.random.Generator | None = None) -> Array:
    """Return n points: one in each of n slices of the first axis, and a shifted Kronecker sequence on the others.

    With no `rng` the points are fixed, for probing and measuring.
    """
    u = np.empty((dim, n))
    index = np.arange(n, dtype=float)
    if dim > 0:
        u[0] = (index + (0.5 if rng is None else rng.random(n))) * ((1 - 2 * MARGIN) / n) + MARGIN
    if dim > 1:
        turns = _strides(dim - 1) * index + (np.pi if rng is None else rng.random((dim - 1, 1)))
        u[1:] = turns - np.floor(turns)
    return u


def grid(axis: Array, dim: int) -> Array:
    """Return every combination of `dim` values of `axis`."""
    return axis[np.indices((len(axis),) * dim).reshape(dim, len(axis) ** dim)]


def cells_per_axis(dim: int) -> int:
    return min(4096, 2 * round(2 ** (16 / max(dim, 1) - 1)))


def unit(vectors: Array) -> Array:
    return vectors / length(vectors)


def length(vectors: Array) -> Array:
    return np.sqrt((vectors * vectors).sum(axis=0))


class Warp:
    """The inverse of the cumulative distribution of a density on the unit cube, one axis after another.

    `total` is the density's integral. Cells shrink toward the ends of each axis, which cancels the infinite
    slope that an arc such as √(1 - x²) has there.
    """

    def __init__(self, density: Callable[[Array], Array], dim: int) -> None:
        cells = cells_per_axis(dim)
        s = np.linspace(0, 1, 2 * cells + 1)
        graded, slope = s * s * (3 - 2 * s), (s * (1 - s))[1::2]
        mass = density(grid(graded[1::2], dim)) * grid(slope / slope.sum(), dim).prod(axis=0)
        cumulative = np.concatenate([[0.0], np.cumsum(mass)])
        self.total = float(cumulative[-1])
        self._edges, self._widths = graded[::2], np.diff(graded[::2])
        self._levels = [cumulative[:: cells ** (dim - 1 - axis)] / (self.total or 1.0) for axis in range(dim)]

    def __call__(self, u: Array) -> Array:
        if len(u) == 1:
            return np.interp(u, self._levels[0], self._edges)
        warped, low, mass = np.empty_like(u), np.zeros(1), np.ones(1)
        for axis, level in enumerate(self._levels):
            target = low + mass * u[axis]
            index = np.minimum(level.searchsorted(target, "right"), len(level) - 1) - 1
            low, cell = level[index], index % len(self._widths)
            mass = level[index + 1] - low
            warped[axis] = self._edges[cell] + self._widths[cell] * (target - low) / np.maximum(mass, 1e-300)
        return warped

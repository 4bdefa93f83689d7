"""The gap Ω between the capacitor's plates, Eq. (11)-(15), and random points in it and on its boundary."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

BOX = ((-1.0, 1.0), (-1.0, 1.2))
"""The least rectangle around the gap, as (x range, y range)."""

FIXED_PROBES = np.array([[-0.5, 0.5], [-0.5, 0.0], [0.0, -0.4], [0.5, -0.9]])
"""Four probes that respond well to V0. Four random ones can be nearly useless."""
FIXED_PROBES.flags.writeable = False

WALL_BOTTOM, WALL_TOP = -1.0, 0.2
WALL_HEIGHT = WALL_TOP - WALL_BOTTOM


def top(x: ArrayLike) -> Array:
    """Return f_u(x), the plate at V0."""
    return WALL_TOP - np.sin(np.pi * np.asarray(x, dtype=float))


def bottom(x: ArrayLike) -> Array:
    """Return f_l(x), the grounded plate."""
    x = np.asarray(x, dtype=float)
    return np.exp(-((x + 0.5) ** 2) / 0.2) * (1 - x**2) + WALL_BOTTOM


def contains(points: ArrayLike, tolerance: float = 1e-9) -> NDArray[np.bool_]:
    """Tell for each row (x, y) whether it is in the gap or on its boundary.

    >>> contains([[0.0, 0.0], [1.0, 0.0], [0.5, 0.5]]).tolist()
    [True, True, False]
    """
    x, y = np.moveaxis(np.asarray(points, dtype=float), -1, 0)
    nearest = np.clip(x, -1, 1)
    return (np.abs(x) <= 1 + tolerance) & (bottom(nearest) - tolerance <= y) & (y <= top(nearest) + tolerance)


def interior(count: int, rng: np.random.Generator) -> Array:
    """Draw points uniformly from the open gap."""
    low, high = np.transpose(BOX)
    points = np.empty((0, 2))
    while len(points) < count:
        drawn = rng.uniform(low, high, (2 * count + 16, 2))
        points = np.vstack([points, drawn[contains(drawn, tolerance=-1e-12)]])
    return points[:count]


def plate(count: int, rng: np.random.Generator) -> Array:
    """Draw points on the top plate, Eq. (12), one in each of `count` stretches of equal length."""
    xs, arc = _arc_length(top)
    x = np.interp(arc[-1] * _strata(count, rng), arc, xs)
    return np.column_stack([x, top(x)])


def ground(count: int, rng: np.random.Generator) -> Array:
    """Draw points on the walls and the bottom, Eq. (13)-(15), one in each of `count` stretches of equal length."""
    xs, arc = _arc_length(bottom)
    # s runs down the left wall (s < 0), along the bottom, and up the right wall (s > arc[-1]).
    s = (arc[-1] + 2 * WALL_HEIGHT) * _strata(count, rng) - WALL_HEIGHT
    x = np.interp(s, arc, xs)
    up_a_wall = np.abs(s - np.clip(s, 0, arc[-1]))
    return np.column_stack([x, bottom(x) + up_a_wall])


def _strata(count: int, rng: np.random.Generator) -> Array:
    # The margin keeps points off the two ends, where the voltage jumps and has no value.
    return (np.arange(count) + rng.uniform(1e-3, 1 - 1e-3, count)) / count


def _arc_length(curve: Callable[[Array], Array]) -> tuple[Array, Array]:
    x = np.linspace(-1, 1, 1001)
    return x, np.r_[0.0, np.cumsum(np.hypot(np.diff(x), np.diff(curve(x))))]

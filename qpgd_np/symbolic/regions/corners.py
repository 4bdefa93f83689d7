"""The corners of a 2-D solid, found by looking at its edges on a small ring around each end and kink."""

from typing import NamedTuple

import numpy as np

from .checks import TOLERANCE, margin
from .cube import Array, length, unit
from .patch import Patch, Spots, gather

STRAIGHT = 0.01  # radians, with the box scaled to a square: a smaller turn is no corner

_ANGLES = (np.arange(16) + 0.3) * np.pi / 8
_RING = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])


class Corner(NamedTuple):
    """A corner's position, and the unit vector that halves the angle outside the region."""

    position: Array
    direction: Array


def landmarks(curves: list[Patch]) -> Array:
    """Return the ends and kinks of the curves."""
    with np.errstate(all="ignore"):
        return np.concatenate([curve.place(curve.breaks()[None], False).points for curve in curves], axis=1)


def find_corners(edges: list[Patch], box: Array) -> list[Corner]:
    reach = margin(box, TOLERANCE)
    corners = []
    candidates = landmarks(edges)
    while candidates.size:
        point = candidates[:, :1]
        candidates = candidates[:, length((candidates - point) / reach) > 1]
        corners += [Corner(point[:, 0].copy(), direction) for direction in _bisectors(edges, point, reach)]
    return sorted(corners, key=lambda corner: tuple(np.round(corner.position / reach[:, 0])))


def _bisectors(edges: list[Patch], point: Array, reach: Array) -> list[Array]:
    """Return the middle of each sector around the point that is outside the solid and is not straight."""
    points, normals, _ = gather([_nearby(edge, point, reach) for edge in edges])
    rays, turned = (points - point) / reach, unit(normals * reach)
    angles = np.arctan2(rays[1], rays[0])
    opens = rays[0] * turned[1] > rays[1] * turned[0]  # The outside lies anticlockwise of this ray.
    order = np.argsort(angles)
    bisectors = []
    for a, b in zip(order, np.roll(order, -1), strict=True):
        if opens[a] and not opens[b] and length(turned[:, a] - turned[:, b]) > STRAIGHT:
            direction = normals[:, a] + normals[:, b]
            if length(turned[:, a] + turned[:, b]) < STRAIGHT:  # At a cusp the normals cancel.
                middle = angles[a] + (angles[b] - angles[a]) % (2 * np.pi) / 2
                direction = reach[:, 0] * [np.cos(middle), np.sin(middle)]
            bisectors.append(unit(direction))
    return bisectors


def _nearby(edge: Patch, point: Array, reach: Array) -> Spots:
    """Return points of the edge just beside the given point, if the edge passes through it."""
    spots = edge.project(point + reach * np.concatenate([[[0], [0]], _RING], axis=1))
    distance = length((spots.points - point) / reach)
    return spots.take(np.flatnonzero(spots.mask() & (distance > 0.2) & (distance[0] < 0.1)))

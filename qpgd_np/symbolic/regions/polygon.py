"""A simple polygon: its outline, and its inside as trapezoids between vertical lines through the vertices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from .checks import coordinates, number, resolved
from .cube import Array, Mask, length, unit
from .patch import Patch, Spots, bare
from .sets import Solid

MAX_VERTICES = 2000


class Polygon(Solid):
    """The inside of the closed path through `vertices`, which may run either way round but not cross itself.

    >>> x, y = sp.symbols("x y")
    >>> Polygon((x, y), [(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)]).measure
    3.0
    """

    def __init__(self, symbols: Sequence[sp.Symbol], vertices: Any) -> None:
        if not isinstance(symbols, tuple | list) or len(symbols) != 2:
            raise TypeError(f"Polygon needs a pair of coordinates such as (x, y), not {symbols!r}.")
        symbols, path = coordinates("Polygon", symbols), _path(vertices)
        recipe = ("Polygon", symbols, path.T.tolist())
        box = resolved("Polygon", symbols, np.array([path.min(axis=1), path.max(axis=1)]).T)
        scaled = (path - box[:, :1]) / np.diff(box)
        _check_simple(scaled, path)
        anticlockwise = _cross(scaled, np.roll(scaled, -1, axis=1)).sum() > 0
        self.outline = Outline(path if anticlockwise else path[:, ::-1], np.diff(box))
        self.body = Trapezoids(self.outline)
        super().__init__(symbols, box, [self.body], recipe)

    def __repr__(self) -> str:
        return f"Polygon({self.symbols}, {len(self.recipe[2])} vertices)"

    def inside(self, points: Array) -> Mask:
        return self.body.inside(points)

    def faces(self) -> list[Patch]:
        return [self.outline]


def _path(vertices: Any) -> Array:
    """Return the vertices as two rows, without a vertex that repeats the next."""
    try:
        pairs = [(a, b) for a, b in vertices]
    except TypeError, ValueError:
        raise TypeError("Polygon needs its vertices as pairs, such as [(0, 0), (1, 0), (0, 1)].") from None
    if len(pairs) > MAX_VERTICES:
        raise ValueError(f"Polygon takes at most {MAX_VERTICES} vertices, not {len(pairs)}. Simplify the outline.")
    path = (
        np.array([[number(f"Polygon: vertex {i}", v) for v in pair] for i, pair in enumerate(pairs)]).reshape(-1, 2).T
    )
    if pairs:
        steps = np.abs(np.roll(path, -1, axis=1) - path)
        path = path[:, (steps > 1e-12 * np.ptp(path, axis=1, keepdims=True)).any(axis=0)]
    if path.shape[1] < 3:
        raise ValueError("Polygon needs at least three different vertices.")
    return path


def _cross(a: Array, b: Array) -> Array:
    return a[0] * b[1] - a[1] * b[0]


def _check_simple(scaled: Array, path: Array) -> None:
    """Refuse a path in which two edges meet anywhere but at a shared vertex."""
    starts, ends = scaled, np.roll(scaled, -1, axis=1)
    steps, low, high = ends - starts, np.minimum(starts, ends), np.maximum(starts, ends)
    following = np.roll(steps, -1, axis=1)
    wrong = (np.abs(_cross(unit(steps), unit(following))) < 1e-12) & ((steps * following).sum(axis=0) < 0)
    overlap = (low[:, :, None] <= high[:, None] + 1e-12).all(axis=0)
    i, j = np.nonzero(np.triu(overlap & overlap.T, 2))
    apart = j - i < len(wrong) - 1
    i, j = i[apart], j[apart]

    def straddles(a: np.ndarray, b: np.ndarray) -> Mask:
        sides = [_cross(unit(steps)[:, a], tips[:, b] - starts[:, a]) for tips in (starts, ends)]
        return (np.minimum(*sides) <= 1e-12) & (np.maximum(*sides) >= -1e-12)

    wrong[i[straddles(i, j) & straddles(j, i)]] = True
    if wrong.any():
        x, y = path[:, wrong.argmax()]
        raise ValueError(
            f"Polygon: the edge from ({x:g}, {y:g}) crosses, touches or doubles back on another. List the vertices "
            "in order around an area, and make a hole with polygon - hole."
        )


class Outline(Patch):
    """All edges of an anticlockwise path, one after another."""

    dim, is_face = 1, True

    def __init__(self, path: Array, scale: Array) -> None:
        self.starts, self.steps, self.scale = path, np.roll(path, -1, axis=1) - path, scale
        self.normals = unit(np.array([self.steps[1], -self.steps[0]])) + 0.0
        lengths = np.cumsum(length(self.steps / scale))
        self.knots = np.concatenate([[0.0], lengths / lengths[-1]])
        self.volume, self.size = float(lengths[-1] * scale.prod()), float(length(self.steps).sum())

    def place(self, u: Array, normals: bool) -> Spots:
        position = np.interp(u[0], self.knots, np.arange(len(self.knots)))
        edge = np.minimum(position.astype(int), len(self.knots) - 2)
        return self._along(edge, position - edge)

    def project(self, points: Array) -> Spots:
        n, steps = points.shape[1], (self.steps / self.scale)[:, None]
        edge, share = np.empty(n, int), np.empty(n)
        batch = 2**16 // len(self.knots)
        for start in range(0, n, batch):
            some = slice(start, start + batch)
            offsets = (points[:, some, None] - self.starts[:, None]) / self.scale[:, None]
            shares = np.clip((offsets * steps).sum(axis=0) / np.square(steps).sum(axis=0), 0, 1)
            edge[some] = np.square(offsets - shares * steps).sum(axis=0).argmin(axis=1)
            share[some] = shares[np.arange(len(shares)), edge[some]]
        return self._along(edge, share)

    def breaks(self) -> Array:
        return self.knots

    def _along(self, edge: np.ndarray, share: Array) -> Spots:
        points = self.starts.take(edge, axis=1) + share * self.steps.take(edge, axis=1)
        return Spots(points, self.normals.take(edge, axis=1))


class Trapezoids(Patch):
    """The inside of an outline. Between two neighbouring vertical lines, its edges pair up from the bottom."""

    dim, is_face = 2, False

    def __init__(self, outline: Outline) -> None:
        self.outline, self.scale = outline, outline.scale
        (x, y), (dx, dy) = outline.starts, outline.steps
        self.lines = np.unique(x)
        low, high = np.minimum(x, np.roll(x, -1)), np.maximum(x, np.roll(x, -1))
        slab, edge = np.nonzero((low <= self.lines[:-1, None]) & (high >= self.lines[1:, None]))
        left, right = (y[edge] + (self.lines[slab + k] - x[edge]) / dx[edge] * dy[edge] for k in (0, 1))
        order = np.lexsort((left + right, slab))
        floor, roof = order[::2], order[1::2]
        slab = slab[floor]
        heights = np.maximum([left[roof] - left[floor], right[roof] - right[floor]], 0)
        width = np.diff(self.lines)[slab]
        self.table = np.array([self.lines[slab], width, left[floor], right[floor] - left[floor], *heights])
        self.first = slab.searchsorted(np.arange(len(self.lines)))
        areas = np.cumsum(width * heights.mean(axis=0))
        self.knots = np.concatenate([[0.0], areas / areas[-1]])
        self.index = np.arange(len(self.knots), dtype=float)
        self.volume = self.size = float(areas[-1])

    def place(self, u: Array, normals: bool) -> Spots:
        position = np.interp(u[0], self.knots, self.index)
        piece = np.minimum(position.astype(int), len(self.knots) - 2)
        x, width, y, rise, a, b = self.table.take(piece, axis=1)
        # The height grows linearly from a to b, so its square grows linearly with the area to the left.
        area = position - piece
        height = np.sqrt(a * a + area * (b * b - a * a))
        share = area * (a + b) / np.maximum(a + height, 1e-300)
        return bare(np.array([x + share * width, y + share * rise + u[1] * height]))

    def project(self, points: Array) -> Spots:
        moved, outside = points.copy(), ~self.inside(points)
        moved[:, outside] = self.outline.project(points[:, outside]).points
        return bare(moved)

    def inside(self, points: Array) -> Mask:
        """Find, by bisection within each point's slab, the highest trapezoid whose floor is below the point."""
        slab = np.clip(self.lines.searchsorted(points[0]) - 1, 0, len(self.lines) - 2)
        low, high = self.first[slab], self.first[slab + 1]
        share = (points[0] - self.lines[slab]) / self.table[1, low]
        for _ in range(int(np.diff(self.first).max() - 1).bit_length()):
            middle = (low + high) // 2
            above = points[1] >= self.table[2, middle] + share * self.table[3, middle]
            low, high = np.where(above, middle, low), np.where(above, high, middle)
        y, rise, a, b = self.table[2:].take(low, axis=1)
        over = points[1] - (y + share * rise)
        return (share >= 0) & (share <= 1) & (over >= 0) & (over <= a + share * (b - a))

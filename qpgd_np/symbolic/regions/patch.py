"""A patch: a part of a solid or of its boundary, given as an even map from the unit cube."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from .cube import Array, Mask, length, spread

BATCH = 2**15  # points drawn at a time, so that the work stays in cache


class Spots(NamedTuple):
    """Points, their unit outward normals (or no rows), and which of them belong to the patch (None: all)."""

    points: Array
    normals: Array
    kept: Mask | None = None

    def take(self, index: np.ndarray) -> Spots:
        return Spots(self.points.take(index, axis=1), self.normals.take(index, axis=1))

    def mask(self) -> Mask:
        return np.ones(self.points.shape[1], bool) if self.kept is None else self.kept


def bare(points: Array) -> Spots:
    """Return spots that have no normals."""
    return Spots(points, points[:0])


def gather(parts: list[Spots]) -> Spots:
    if len(parts) == 1:
        return parts[0]
    points = np.concatenate([part.points for part in parts], axis=1)
    if not all(len(part.normals) for part in parts):
        return bare(points)
    return Spots(points, np.concatenate([part.normals for part in parts], axis=1))


class Patch(ABC):
    """An even map from the unit cube onto a solid or a face, of which only a part may be kept.

    A face is even in coordinates divided by `scale`, so that units do not matter: a true area dA with normal n
    counts as |scale ∘ n| dA.
    """

    dim: int  # of the cube
    is_face: bool
    scale: Array  # one row per coordinate
    volume: float  # of the whole image, as the map counts it
    size: float  # the true length, area or volume of the kept part
    fill: float = 1.0  # the share of the cube that is kept

    @abstractmethod
    def place(self, u: Array, normals: bool) -> Spots:
        """Map points of the cube. A face may leave out its normals unless they are asked for."""

    @abstractmethod
    def project(self, points: Array) -> Spots:
        """Move points onto the patch, leaving alone those that are on it."""

    def breaks(self) -> Array:
        """Return the places along a curve where it ends or may have a kink."""
        return np.array([0.0, 1.0])

    def density(self, spots: Spots) -> Array:
        """Return the true measure per unit volume of the cube."""
        if self.is_face:
            return self.volume / length(self.scale * spots.normals)
        return np.full(spots.points.shape[1], self.volume)

    def draw(self, n: int, rng: np.random.Generator | None, normals: bool) -> Spots:
        """Return exactly n ≥ 1 kept points."""
        parts = []
        while n > 0:
            tries = min(n if self.fill == 1 else int((n + 2 * n**0.5 + 4) / self.fill), BATCH)
            spots = self.place(spread(self.dim, tries, rng), normals)
            if spots.kept is not None:
                index = np.flatnonzero(spots.kept)
                if len(index) > n:  # The points come in order, so the surplus is dropped evenly.
                    index = index[(spread(1, 1, rng)[0] * len(index) + np.arange(n) * len(index)).astype(int) // n]
                spots = spots.take(index)
            parts.append(spots)
            n -= spots.points.shape[1]
            rng = rng or np.random.default_rng(0)  # Fixed points that all missed would miss again.
        return gather(parts)


class ProductPatch(Patch):
    """All pairs of a point of one patch and a point of another, of which at most one is a face."""

    def __init__(self, first: Patch, second: Patch) -> None:
        self.first, self.second = first, second
        self.dim, self.is_face = first.dim + second.dim, first.is_face or second.is_face
        self.scale = np.concatenate([first.scale, second.scale])
        self.volume, self.size = first.volume * second.volume, first.size * second.size
        self.fill = first.fill * second.fill

    def place(self, u: Array, normals: bool) -> Spots:
        split = self.first.dim
        return self._pair(self.first.place(u[:split], normals), self.second.place(u[split:], normals))

    def project(self, points: Array) -> Spots:
        split = len(self.first.scale)
        return self._pair(self.first.project(points[:split]), self.second.project(points[split:]))

    @staticmethod
    def _pair(a: Spots, b: Spots) -> Spots:
        points = np.concatenate([a.points, b.points])
        kept = None if a.kept is None and b.kept is None else a.mask() & b.mask()
        if not len(a.normals) and not len(b.normals):
            return Spots(points, points[:0], kept)
        normals = [part.normals if len(part.normals) else np.zeros_like(part.points) for part in (a, b)]
        return Spots(points, np.concatenate(normals), kept)


class Rearranged(Patch):
    """A patch with its coordinates in another order, or, with `sign` -1, its normals reversed."""

    def __init__(self, parent: Patch, order: list[int], sign: float = 1.0) -> None:
        self.parent, self.order, self.sign = parent, order, sign
        self.dim, self.is_face, self.scale = parent.dim, parent.is_face, parent.scale[order]
        self.volume, self.size, self.fill = parent.volume, parent.size, parent.fill

    def place(self, u: Array, normals: bool) -> Spots:
        return self._rearrange(self.parent.place(u, normals))

    def project(self, points: Array) -> Spots:
        return self._rearrange(self.parent.project(points[np.argsort(self.order)]))

    def breaks(self) -> Array:
        return self.parent.breaks()

    def _rearrange(self, spots: Spots) -> Spots:
        normals = self.sign * spots.normals[self.order] if len(spots.normals) else spots.normals
        return Spots(spots.points[self.order], normals, spots.kept)

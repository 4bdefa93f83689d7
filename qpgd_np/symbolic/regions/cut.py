"""The part of a patch that passes a test. A curve is cut exactly, by bisection; anything larger rejects points."""

from collections.abc import Callable, Iterable

import numpy as np

from .cube import Array, Mask, spread
from .patch import BATCH, Patch, Spots

Test = Callable[[Spots], Mask]

CURVE_PROBES = 2**13
FACE_PROBES = 2**16
SOLID_PROBES = 2**18
MAX_CELLS = 2**24


def cut(patches: Iterable[Patch], test: Test, hints: Array | None = None, shortest: float = 1e-7) -> list[Patch]:
    """Return what passes the test. A curve is also probed near `hints`, and loses pieces below a `shortest` share."""
    parts: list[Patch] = []
    for patch in patches:
        if patch.dim == 0:
            parts += [patch] if test(patch.place(np.empty((0, 1)), True))[0] else []
        elif patch.dim == 1:
            parts += [Stretch(patch, test, a, b) for a, b in _runs(patch, test, hints) if b - a > shortest]
        elif (sieve := Sieve(patch, test)).fill > 0:
            parts.append(sieve)
    return parts


def _runs(curve: Patch, test: Test, hints: Array | None) -> Array:
    """Return the start and end of each run of the curve's parameter that passes the test."""
    breaks = curve.breaks()
    near_ends = np.geomspace(1e-7, 1e-4, 8)
    probes = [spread(1, CURVE_PROBES)[0], (breaks[1:] + breaks[:-1]) / 2, near_ends, 1 - near_ends]
    if hints is not None:
        probes.append(_nearest(curve, hints))
    u = np.unique(np.concatenate(probes))
    passed = test(curve.place(u[None], True))
    change = np.flatnonzero(passed[1:] != passed[:-1])
    low, high = u[change], u[change + 1]
    for _ in range(7 if len(change) else 0):  # Each round narrows every bracket 32 times.
        steps = np.linspace(low, high, 33)
        same = test(curve.place(steps.reshape(1, -1), True)).reshape(steps.shape) == passed[change]
        same[0], same[-1] = True, False
        first, column = same.argmin(axis=0), np.arange(len(change))
        low, high = steps[first - 1, column], steps[first, column]
    ends = [[0.0]] * int(passed[0]) + [np.where(passed[change], low, high)] + [[1.0]] * int(passed[-1])
    return np.concatenate(ends).reshape(-1, 2)


def _nearest(curve: Patch, points: Array) -> Array:
    """Return the parameter at which the curve comes closest to each point."""
    column, best = np.arange(points.shape[1]), np.full(points.shape[1], 0.5)
    for reach in 0.5 / 16.0 ** np.arange(5):
        u = np.clip(best + reach * np.linspace(-1, 1, 33)[:, None], 1e-7, 1 - 1e-7)
        gaps = curve.place(u.reshape(1, -1), False).points.reshape(-1, *u.shape) - points[:, None]
        best = u[np.square(gaps / curve.scale[:, None]).sum(axis=0).argmin(axis=0), column]
    return best


class Part(Patch):
    """What the two kinds of cut share: the parent's geometry, and a test."""

    def __init__(self, parent: Patch, test: Test) -> None:
        self.parent, self.test = parent, test
        self.dim, self.is_face, self.scale, self.volume = parent.dim, parent.is_face, parent.scale, parent.volume

    def project(self, points: Array) -> Spots:
        return self._tested(self.parent.project(points))

    def _tested(self, spots: Spots) -> Spots:
        passed = self.test(spots)
        return Spots(spots.points, spots.normals, passed if spots.kept is None else passed & spots.kept)


class Stretch(Part):
    """A curve between two values of its parameter."""

    def __init__(self, parent: Patch, test: Test, start: float, end: float) -> None:
        super().__init__(parent, test)
        self.start, self.span = start, end - start
        self.volume *= self.span
        if self.span == 1:
            self.size = parent.size
        else:
            edges = np.union1d(np.linspace(0, 1, 2049), self.breaks())
            middles = self.place((edges[None, 1:] + edges[None, :-1]) / 2, True)
            self.size = float(self.density(middles) @ np.diff(edges))

    def place(self, u: Array, normals: bool) -> Spots:
        return self.parent.place(self.start + self.span * u, normals)

    def breaks(self) -> Array:
        return np.unique(np.clip((self.parent.breaks() - self.start) / self.span, 0, 1))


class Sieve(Part):
    """A surface or solid that rejects the points which fail the test.

    Where most would fail, as in a thin ring, points are drawn only in the cells of a grid on the cube in which
    probes passed, and in those cells' neighbours.
    """

    def __init__(self, parent: Patch, test: Test) -> None:
        super().__init__(parent, test)
        self.cells, self.per_axis = np.zeros((self.dim, 1)), 1
        hits = self._measure()
        while 0 < self.fill < 0.3 and self._narrow(hits):
            hits = self._measure()

    def place(self, u: Array, normals: bool) -> Spots:
        return self._tested(self.parent.place(self._in_cells(u), self.is_face))

    def _in_cells(self, u: Array) -> Array:
        if self.per_axis == 1:
            return u
        position = u[0] * self.cells.shape[1]
        cell = position.astype(int)
        return (self.cells.take(cell, axis=1) + np.concatenate([[position - cell], u[1:]])) / self.per_axis

    def _measure(self) -> Array:
        """Set `fill` and `size`, and return the probes that passed, in the parent's cube."""
        u = spread(self.dim, FACE_PROBES if self.is_face else SOLID_PROBES)
        hits, total = [], 0.0
        for batch in np.split(u, u.shape[1] // BATCH, axis=1):
            spots = self.place(batch, True)
            hits.append(batch.compress(spots.mask(), axis=1))
            total += self.density(spots)[spots.mask()].sum()
        passed = np.concatenate(hits, axis=1)
        self.fill, self.size = passed.shape[1] / u.shape[1], total / u.shape[1]
        return self._in_cells(passed)

    def _narrow(self, hits: Array) -> bool:
        """Move to the finest grid that the hits still fill without gaps. Say whether that saves enough."""
        per_axis, cells = 1, np.zeros(1, int)
        while (2 * per_axis) ** self.dim <= MAX_CELLS:
            finer = self._numbers((hits * 2 * per_axis).astype(int), 2 * per_axis)
            if 4 * len(finer) > hits.shape[1]:
                break
            per_axis, cells = 2 * per_axis, finer
        shape = (per_axis,) * self.dim
        for step in np.eye(self.dim, dtype=int)[:, :, None]:
            index = np.array(np.unravel_index(cells, shape))
            cells = self._numbers(np.concatenate([index - step, index, index + step], axis=1), per_axis)
        volume = self.parent.volume * len(cells) / per_axis**self.dim
        if volume > 0.8 * self.volume:
            return False
        self.cells, self.per_axis, self.volume = np.array(np.unravel_index(cells, shape), float), per_axis, volume
        return True

    def _numbers(self, index: np.ndarray, per_axis: int) -> np.ndarray:
        """Return the distinct flat numbers of the cells, in order."""
        flat = np.sort(np.ravel_multi_index(tuple(index), (per_axis,) * self.dim, mode="clip"))
        return flat[np.diff(flat, prepend=-1) > 0]

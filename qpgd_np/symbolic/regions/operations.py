"""Unions, intersections, differences and products of solids, and joins of boundary pieces."""

from functools import cached_property

import numpy as np
import sympy as sp

from .checks import NUDGE, TOLERANCE, margin, names
from .corners import landmarks
from .cube import Array, Mask, unit
from .cut import Test, cut
from .patch import Patch, ProductPatch, Rearranged, Spots, gather
from .sets import Boundary, PointSet, Solid

# Whether a face of the left or of the right operand survives, given whether the other operand holds the points
# just behind it and just in front of it. Where faces of the two coincide, the left one's is kept.
_SURVIVES = {
    "|": (lambda behind, front: ~front, lambda behind, front: ~behind & ~front),
    "&": (lambda behind, front: behind, lambda behind, front: behind & front),
    "-": (lambda behind, front: ~behind, lambda behind, front: behind & front),
}
_HOLDS = {"|": lambda a, b: a | b, "&": lambda a, b: a & b, "-": lambda a, b: a & ~b}


def combine(operation: str, left: PointSet, right: PointSet) -> PointSet:
    if operation == "*":
        return _product(left, right)
    if set(left.symbols) != set(right.symbols):
        raise ValueError(
            f"Both sides of {operation} need the same coordinates, with the same assumptions, but they have "
            f"({names(left.symbols)}) and ({names(right.symbols)}). Add a missing one with region * interval."
        )
    if isinstance(left, Solid) and isinstance(right, Solid):
        return Composite(operation, left, right)
    if isinstance(left, Boundary) and isinstance(right, Boundary) and operation == "|":
        return _join(left, right)
    raise TypeError(
        f"{left} {operation} {right}: regions combine with regions, and boundary pieces join with |. "
        "Narrow a boundary piece with .where(condition)."
    )


def _product(left: PointSet, right: PointSet) -> PointSet:
    if shared := set(left.symbols) & set(right.symbols):
        raise ValueError(f"Both sides of * have {names(shared)}. A product needs different coordinates; & intersects.")
    if left.is_boundary and right.is_boundary:
        raise TypeError("A product of two boundary pieces is an edge, with no normal. Make one side a region.")
    region = Product(left.region, right.region)
    if left.is_boundary or right.is_boundary:
        return Boundary(region, _pairs(left.patches, right.patches), ("*", left, right))
    return region


def _pairs(first: list[Patch], second: list[Patch]) -> list[Patch]:
    return [ProductPatch(a, b) for a in first for b in second]


def _in_order(patches: list[Patch], old: tuple[sp.Symbol, ...], new: tuple[sp.Symbol, ...]) -> list[Patch]:
    return patches if old == new else [Rearranged(patch, [old.index(s) for s in new]) for patch in patches]


def _join(left: Boundary, right: Boundary) -> Boundary:
    """Return the points of either piece, counting once what they share."""
    region = left.region if left.region is right.region else Composite("|", left.region, right.region)
    reach = margin(region.box, 10 * NUDGE)

    def is_new(spots: Spots) -> Mask:
        shadows = [patch.project(spots.points) for patch in left.patches]
        return ~np.any([(np.abs(s.points - spots.points) <= reach).all(axis=0) & s.mask() for s in shadows], axis=0)

    patches = list(left.patches)
    for patch in _in_order(right.patches, right.symbols, left.symbols):
        patches += [patch] if is_new(patch.draw(2048, None, True)).all() else cut([patch], is_new)
    return Boundary(region, patches, ("|", left, right))


class Product(Solid):
    """All pairs of a point of one solid and a point of another, such as a shape at each time."""

    def __init__(self, left: Solid, right: Solid) -> None:
        self.left, self.right, self.split = left, right, len(left.symbols)
        box = np.concatenate([left.box, right.box])
        super().__init__(left.symbols + right.symbols, box, _pairs(left.patches, right.patches), ("*", left, right))

    def inside(self, points: Array) -> Mask:
        return self.left.inside(points[: self.split]) & self.right.inside(points[self.split :])

    def covers(self, points: Array) -> Mask:
        return self.left.covers(points[: self.split]) & self.right.covers(points[self.split :])

    def faces(self) -> list[Patch]:
        left, right = self.left, self.right
        return _pairs(left.boundary.patches, right.patches) + _pairs(left.patches, right.boundary.patches)

    def side(self, axis: int, end: int) -> list[Patch]:
        if axis < self.split:
            return _pairs(self.left.side(axis, end), self.right.patches)
        return _pairs(self.left.patches, self.right.side(axis - self.split, end))


class Composite(Solid):
    """The union (|), intersection (&) or difference (-) of two solids. Its columns are in the left one's order."""

    def __init__(self, operation: str, left: Solid, right: Solid) -> None:
        self.operation, self.left, self.right, self.symbols = operation, left, right, left.symbols
        self.to_right = [left.symbols.index(symbol) for symbol in right.symbols]
        a, b = left.box, right.box[np.argsort(self.to_right)]
        low, high = (np.minimum, np.maximum) if operation == "|" else (np.maximum, np.minimum)
        box = a if operation == "-" else np.column_stack([low(a[:, 0], b[:, 0]), high(a[:, 1], b[:, 1])])
        self.nudge = margin(box, NUDGE)
        recipe = (operation, left, right)
        self._operand_faces = left.boundary.patches, self._from_right(right.boundary.patches)
        if (np.diff(box) <= self.nudge).any() or not (body := self._body()) or not self._faces:
            raise ValueError(
                f"{left} {operation} {right} is empty, or too thin to find. Check the positions and the order."
            )
        super().__init__(left.symbols, box if operation == "|" else self._tightened(box), body, recipe)

    def inside(self, points: Array) -> Mask:
        return _HOLDS[self.operation](self.left.inside(points), self._in_right(points))

    def faces(self) -> list[Patch]:
        return self._faces

    def side(self, axis: int, end: int) -> list[Patch]:
        """Return what is left of the operands' curved sides, and the faces that are flat against the box."""
        theirs = [] if self.operation == "-" else self.right.side(self.to_right.index(axis), end)
        remains = self._trimmed(self.left.side(axis, end), self._from_right(theirs))
        curved = [face for face in remains if np.abs(face.draw(256, None, True).normals[axis]).min() < 1 - 1e-15]
        if not curved:
            return super().side(axis, end)
        level = [face for face in remains if face not in curved]
        return curved + level

    def _in_right(self, points: Array) -> Mask:
        return self.right.inside(points[self.to_right])

    def _from_right(self, patches: list[Patch]) -> list[Patch]:
        return _in_order(patches, self.right.symbols, self.symbols)

    def _body(self) -> list[Patch]:
        left, right = self.left.patches, self._from_right(self.right.patches)
        if self.operation == "|":
            return left + cut(right, lambda spots: ~self.left.inside(spots.points), self._hints[1])
        if self.operation == "-":
            return cut(left, lambda spots: ~self._in_right(spots.points), self._hints[0])
        if self.left.measure <= self.right.measure * (1 + 1e-9):
            return cut(left, lambda spots: self._in_right(spots.points), self._hints[0])
        return cut(right, lambda spots: self.left.inside(spots.points), self._hints[1])

    @cached_property
    def _hints(self) -> list[Array]:
        """For each operand, points of the other, so that not even a tiny notch is missed."""
        both = self._from_right(self.right.patches), self.left.patches
        return [gather([patch.draw(16, None, False) for patch in patches]).points for patches in both]

    @cached_property
    def _faces(self) -> list[Patch]:
        return self._trimmed(*self._operand_faces)

    def _trimmed(self, left: list[Patch], right: list[Patch]) -> list[Patch]:
        left, right = cut(left, self._survives(0), self._hints[0]), cut(right, self._survives(1), self._hints[1])
        if self.operation == "-":
            right = [Rearranged(face, list(range(len(self.symbols))), sign=-1.0) for face in right]
        return left + right

    def _survives(self, operand: int) -> Test:
        in_other = self.left.inside if operand else self._in_right

        def test(spots: Spots) -> Mask:
            step = self.nudge * unit(self.nudge * spots.normals)
            return _SURVIVES[self.operation][operand](in_other(spots.points - step), in_other(spots.points + step))

        return test

    def _tightened(self, box: Array) -> Array:
        """Shrink the box to the faces. Unless a face is flat there, leave room for what the probes missed."""
        points, normals, _ = gather([face.draw(4096, None, True) for face in self._faces])
        room = 0.05 if len(box) > 2 else TOLERANCE
        reached = np.concatenate([points, landmarks(self._faces)], axis=1) if len(box) == 2 else points
        tight = box.copy()
        for axis, values in enumerate(reached):
            for end, sign in enumerate((-1, 1)):
                farthest, probe = sign * np.max(sign * values), np.argmax(sign * points[axis])
                if abs(normals[axis, probe]) == 1 and abs(farthest - points[axis, probe]) <= 10 * self.nudge[axis, 0]:
                    tight[axis, end] = points[axis, probe]
                else:
                    tight[axis, end] = np.clip(farthest + sign * room * np.ptp(values), *box[axis])
        return tight

"""Point sets: solids, and pieces of their boundaries."""

from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ..tree import to_tree
from .checks import NUDGE, TOLERANCE, margin, names
from .condition import condition_test
from .corners import Corner, find_corners
from .cube import Array, Mask, length, spread
from .cut import cut
from .patch import Patch, Spots, gather
lazy from .operations import combine
lazy from .saving import rebuild

Rng = np.random.Generator | int | None


class PointSet:
    """A region, or a piece of its boundary, from which a term draws its points.

    Attributes
    ----------
    symbols : tuple of Symbol
        The coordinates, in the order of the columns of every array of points.
    region : Solid
        The solid that a boundary piece belongs to. A solid's is itself.
    box : (d, 2) array
        The lowest and highest value of each coordinate in `region`.
    """

    symbols: tuple[sp.Symbol, ...]
    region: Solid
    box: Array
    is_boundary: bool
    is_discrete = False
    patches: list[Patch]
    recipe: tuple[Any, ...]  # how the set was made: the name of an operation, then its arguments

    @property
    def measure(self) -> float:
        """The length, area or volume; for the ends of an interval, their number."""
        return float(sum(patch.size for patch in self.patches))

    def sample(self, n: int, rng: Rng = None) -> Array:
        """Return an (n, d) array of evenly spread points, never at a corner. The rows are not shuffled."""
        return self._rows(gather([spots for _, spots in self._draw(n, rng, False, self.is_boundary)]).points)

    def quadrature(self, n: int, rng: Rng = None) -> tuple[Array, Array | None, Array]:
        """Return n points, their unit outward normals (None in a solid), and weights that sum to `measure`."""
        drawn = self._draw(n, rng, True, True)
        densities = [patch.density(spots) for patch, spots in drawn]
        weights = np.concatenate([w * (patch.size / w.sum()) for (patch, _), w in zip(drawn, densities, strict=True)])
        points, normals, _ = gather([spots for _, spots in drawn])
        weights *= self.measure / weights.sum()
        return self._rows(points), self._rows(normals) if self.is_boundary else None, weights

    def describe(self) -> list[Any]:
        """Return the set as lists, numbers and strings, from which `rebuild` makes it again."""
        return [_described(part) for part in self.recipe]

    def __repr__(self) -> str:
        kind, *args = self.recipe
        if kind in ("|", "&", "-", "*"):
            return f"({args[0]} {kind} {args[1]})"
        return f"{args[0]}.{kind}" + "".join(f"({arg})" for arg in args[1:])

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild, (self.describe(),)

    def __or__(self, other: PointSet) -> Any:
        return self._combine("|", other)

    def __and__(self, other: PointSet) -> Any:
        return self._combine("&", other)

    def __sub__(self, other: PointSet) -> Any:
        return self._combine("-", other)

    def __mul__(self, other: PointSet) -> Any:
        return self._combine("*", other)

    def _combine(self, operation: str, other: Any) -> Any:
        return combine(operation, self, other) if isinstance(other, PointSet) else NotImplemented

    @cached_property
    def _shares(self) -> Array:
        """The running share of the points that the patches get: their measures with the box scaled to a cube."""
        sizes = np.array([patch.size for patch in self.patches])
        for i, patch in enumerate(self.patches if self.is_boundary else []):
            spots = patch.draw(1024, None, True)
            sizes[i] *= np.average(length(np.diff(self.box) * spots.normals), weights=patch.density(spots))
        return np.concatenate([[0.0], np.cumsum(sizes)[:-1] / sizes.sum(), [1.0]])

    def _draw(self, n: int, rng: Rng, normals: bool, one_each: bool) -> list[tuple[Patch, Spots]]:
        if isinstance(n, bool) or not isinstance(n, int | Integral) or n < 1:
            raise ValueError(f"The number of points must be a whole number of at least 1, not {n!r}.")
        rng = np.random.default_rng(rng)
        counts = [int(n)]
        if len(self.patches) > 1:
            least = int(one_each and n >= len(self.patches))
            edges = (self._shares * (n - least * len(self.patches)) + 0.999999 * rng.random()).astype(int)
            counts = (edges[1:] - edges[:-1] + least).tolist()
        return [(patch, patch.draw(k, rng, normals)) for patch, k in zip(self.patches, counts, strict=True) if k]

    def _selected(self, condition: Any) -> list[Patch]:
        test = condition_test(condition, self.symbols, self.box)
        # Where a curve only grazes a condition, the tolerance lets a sliver through.
        patches = cut(self.patches, test, shortest=1e-4 if sp.sympify(condition).has(sp.Eq, sp.Le, sp.Ge) else 1e-7)
        if not patches:
            spans = ", ".join(f"{s} from {a:g} to {b:g}" for s, (a, b) in zip(self.symbols, self.box, strict=True))
            raise ValueError(
                f"where({condition}) matches nothing of {self}, or only single points or edges. The region has {spans}."
            )
        return patches

    def _columns(self, points: ArrayLike) -> Array:
        array = np.asarray(points, dtype=float)
        if array.ndim == 1 and len(self.symbols) in (1, len(array)):
            array = array.reshape(-1, len(self.symbols))
        if array.ndim != 2 or array.shape[1] != len(self.symbols):
            raise ValueError(f"Points need one column for each of ({names(self.symbols)}), not shape {array.shape}.")
        return np.ascontiguousarray(array.T)

    @staticmethod
    def _rows(columns: Array) -> Array:
        rows = np.empty(columns.shape[::-1])
        for axis, column in enumerate(columns):
            rows[:, axis] = column
        return rows


def _described(part: Any) -> Any:
    if isinstance(part, PointSet):
        return part.describe()
    if isinstance(part, list | tuple):
        return [_described(item) for item in part]
    return to_tree(part) if isinstance(part, sp.Basic) else part


class Solid(PointSet):
    """A region with an inside. Solids combine with `|`, `&`, `-`, and `*` for a product."""

    is_boundary = False

    def __init__(self, symbols: tuple[sp.Symbol, ...], box: Array, patches: list[Patch], recipe: tuple) -> None:
        self.symbols, self.box, self.patches, self.recipe, self.region = symbols, box, patches, recipe, self
        box.flags.writeable = False

    def inside(self, points: Array) -> Mask:
        """Say which points, given as one row per coordinate, are inside. On the boundary either answer may come."""
        raise NotImplementedError

    def faces(self) -> list[Patch]:
        raise NotImplementedError

    def side(self, axis: int, end: int) -> list[Patch]:
        """Return the faces at the lower (0) or upper (1) end of an axis: by default, those flat against the box."""
        reach = margin(self.box, 10 * NUDGE)[axis]

        def is_flat(spots: Spots) -> Mask:
            against = np.abs(spots.points[axis] - self.box[axis, end]) <= reach
            return against & (np.abs(spots.normals[axis]) >= 1 - 1e-15)

        return cut(self.boundary.patches, is_flat)

    @cached_property
    def boundary(self) -> Boundary:
        """The whole boundary, that of holes included."""
        return Boundary(self, self.faces(), ("boundary", self))

    def lower(self, symbol: sp.Symbol) -> Boundary:
        """Return the side on which `symbol` is at its lower bound."""
        return self._side("lower", symbol)

    def upper(self, symbol: sp.Symbol) -> Boundary:
        """Return the side on which `symbol` is at its upper bound."""
        return self._side("upper", symbol)

    def _side(self, which: str, symbol: sp.Symbol) -> Boundary:
        if not isinstance(symbol, sp.Symbol) or symbol not in self.symbols:
            raise ValueError(
                f"{which}({symbol!r}): that is no coordinate of the region. Pass one of the SymPy symbols it was "
                f"made with ({names(self.symbols)}); their assumptions must match too."
            )
        if not (patches := self.side(self.symbols.index(symbol), int(which == "upper"))):
            raise ValueError(
                f"{which}({symbol}) is empty: {self} has no such side, or only a tip. Use .boundary.where(condition)."
            )
        return Boundary(self, patches, (which, self, symbol))

    def where(self, condition: Any) -> Solid:
        """Return the part in which a SymPy condition holds. It has points, but no boundary."""
        return Subset(self, condition)

    def contains(self, points: ArrayLike) -> Mask:
        """Say which of the (n, d) points are inside, or within a millionth of the box of the boundary."""
        return self.covers(self._columns(points))

    def covers(self, points: Array) -> Mask:
        """Return `contains` for points given as one row per coordinate."""
        # A step in no special direction leaves any face that a union or difference has removed.
        step = margin(self.box, NUDGE) * np.cos(np.arange(1, len(points) + 1))[:, None]
        with np.errstate(all="ignore"):
            found = self.inside(points + step)
        found[~found] = self.boundary.reaches(points[:, ~found])
        return found

    def corners(self) -> list[Corner]:
        """Return the corners of a 2-D solid, re-entrant ones included."""
        if len(self.symbols) != 2:
            raise ValueError(f"Only a 2-D region has corners, and this one has ({names(self.symbols)}).")
        return find_corners(self.boundary.patches, self.box)


class Subset(Solid):
    """The part of a solid in which a condition holds."""

    def __init__(self, whole: Solid, condition: Any) -> None:
        super().__init__(whole.symbols, whole.box, whole._selected(condition), ("where", whole, condition))
        self.whole, self.test = whole, condition_test(condition, whole.symbols, whole.box)

    def inside(self, points: Array) -> Mask:
        return self.whole.inside(points) & self.test(Spots(points, points[:0]))

    def covers(self, points: Array) -> Mask:
        return self.whole.covers(points) & self.test(Spots(points, points[:0]))

    def faces(self) -> list[Patch]:
        raise ValueError(
            f"{self} has no boundary, since a condition gives no faces. "
            "Take the boundary first and then .where, or cut the region with & or -."
        )


class Boundary(PointSet):
    """A piece of a solid's boundary. Pieces join with `|` and narrow with `where`."""

    is_boundary = True

    def __init__(self, region: Solid, patches: list[Patch], recipe: tuple) -> None:
        self.symbols, self.box, self.region = region.symbols, region.box, region
        self.patches, self.recipe = patches, recipe
        self.is_discrete = len(self.symbols) == 1

    @property
    def points(self) -> Array:
        """The (n, 1) end points, if `is_discrete`."""
        return self._ends().points.T

    @property
    def normals(self) -> Array:
        """The outward normal, -1 or 1, at each of `points`."""
        return self._ends().normals.T

    def _ends(self) -> Spots:
        if not self.is_discrete:
            raise AttributeError("Only the boundary of a 1-D region is a list of points. Use sample(n).")
        return gather([patch.draw(1, None, True) for patch in self.patches])

    def sample_with_normals(self, n: int, rng: Rng = None) -> tuple[Array, Array]:
        """Return the points of `sample`, and the unit outward normal at each."""
        points, normals, _ = gather([spots for _, spots in self._draw(n, rng, True, True)])
        return self._rows(points), self._rows(normals)

    def where(self, condition: Any) -> Boundary:
        """Return the part on which a SymPy condition holds, such as `(x > 0) & sp.Eq(y, 1)`."""
        return Boundary(self.region, self._selected(condition), ("where", self, condition))

    def touches(self, points: ArrayLike) -> Mask:
        """Say which of the (n, d) points lie on this piece or its rim, to a millionth of the box."""
        return self.reaches(self._columns(points))

    def reaches(self, points: Array) -> Mask:
        """Return `touches` for points given as one row per coordinate."""
        reach = margin(self.box, TOLERANCE)
        in_box = np.asarray(((points >= self.box[:, :1] - reach) & (points <= self.box[:, 1:] + reach)).all(axis=0))
        found = np.zeros(len(in_box), bool)
        steps = 2 * reach * (2 * spread(len(points), 8 * 2 ** len(points)) - 1)
        for patch in self.patches:
            if not len(index := np.flatnonzero(in_box & ~found)):
                break
            spots = patch.project(points[:, index])
            near = (np.abs(spots.points - points[:, index]) <= reach).all(axis=0)
            found[index[near & spots.mask()]] = True
            # A point on the rim of a cut may fail its test, but then some of its neighbours pass.
            rim = index[near & ~spots.mask()]
            for step in steps.T[:, :, None] if len(rim) else ():
                found[rim] |= patch.project(points[:, rim] + step).mask()
        return found

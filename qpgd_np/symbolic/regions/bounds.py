"""A region between bounds, each of which may depend on the coordinates before it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from ..numpy_function import numpy_function
from .checks import coordinates, expression, names, resolved
from .cube import Array, Mask, Warp, cells_per_axis, grid, length, spread, unit
from .patch import Patch, Spots, bare
from .sets import Solid

_MAY_JUMP = (sp.Piecewise, sp.Heaviside, sp.sign, sp.floor, sp.ceiling, sp.Mod, sp.frac, sp.atan2)


class Region(Solid):
    """The points with low ≤ symbol ≤ high for every `symbol: (low, high)`.

    A bound is a number or a continuous expression in earlier symbols. Time is one more coordinate.

    >>> x, y = sp.symbols("x y")
    >>> triangle = Region({x: (0, 1), y: (0, 1 - x)})
    >>> triangle.contains([[0.5, 0.5], [0.6, 0.6]]).tolist()
    [True, False]
    """

    def __init__(self, bounds: Mapping[sp.Symbol, tuple[Any, Any]]) -> None:
        if not isinstance(bounds, Mapping):
            raise TypeError(f"Region needs a dict such as {{x: (0, 1)}}, not {bounds!r}.")
        symbols = coordinates("Region", bounds)
        pairs = [_pair(symbol, bounds[symbol], symbols[:axis]) for axis, symbol in enumerate(symbols)]
        self.symbols = symbols
        self.bounds = [(Bound(low, symbols[:i]), Bound(high, symbols[:i])) for i, (low, high) in enumerate(pairs)]
        self.used = [i for i, s in enumerate(symbols) if any(bound.has(s) for pair in pairs for bound in pair)]
        self.box = self._checked_box()
        super().__init__(symbols, self.box, [Sheet(self)], ("Region", symbols, pairs))
        if not self.measure > 0:
            raise ValueError(f"{self} is empty: its lower and upper bounds are equal. Move them apart.")

    def __repr__(self) -> str:
        return f"Region({dict(zip(*self.recipe[1:], strict=True))})"

    def inside(self, points: Array) -> Mask:
        found = np.ones(points.shape[1], bool)
        with np.errstate(all="ignore"):
            for value, (low, high) in zip(points, self.bounds, strict=True):
                found &= (value >= low(points)) & (value <= high(points))
        return found

    def faces(self) -> list[Patch]:
        return [face for axis in range(len(self.symbols)) for end in (0, 1) for face in self.side(axis, end)]

    def side(self, axis: int, end: int) -> list[Patch]:
        face = Sheet(self, axis, end)
        return [face] if face.volume > 1e-7 * face.scale.prod() * self._share_of_box else []

    @property
    def _share_of_box(self) -> float:
        return self.measure / np.diff(self.box).prod()

    def stretch(self, u: Array) -> Array:
        """Map the unit cube onto the region: each coordinate goes its share of the way between its bounds."""
        points = np.empty_like(u)
        for axis, (low, high) in enumerate(self.bounds):
            start = low(points)
            points[axis] = start + (high(points) - start) * u[axis]
        return points

    def _at(self, used: Array, others: float = 0.5) -> Array:
        """Return `stretch` for shares that are given only along the axes on which bounds depend."""
        u = np.full((len(self.symbols), used.shape[1]), others)
        u[self.used] = used
        return self.stretch(u)

    def _checked_box(self) -> Array:
        dim = len(self.used)
        if dim > 4:
            raise ValueError(f"Region: bounds may depend on at most 4 coordinates, and these use {dim}.")
        u = grid(np.linspace(0, 1, cells_per_axis(dim) + 1), dim)
        with np.errstate(all="ignore"):
            points, inner = self._at(u), self._at(1e-4 + (1 - 2e-4) * u)
            for axis in range(len(self.symbols)):
                self._check(axis, points, inner)
            box = np.array([[self._extreme(axis, end, u) for end in (0, 1)] for axis in range(len(self.symbols))])
            resolved("Region", self.symbols, box)
            for axis, pair in enumerate(self.bounds):
                for bound in pair:
                    self._check_continuous(axis, bound, box[axis, 1] - box[axis, 0])
        return box

    def _check(self, axis: int, points: Array, inner: Array) -> None:
        def refuse(wrong: Any, places: Array, cause: str) -> None:
            if np.any(wrong):
                at = [f"{self.symbols[i]} = {places[i, np.argmax(wrong)]:.6g}" for i in self.used if i < axis]
                raise ValueError(f"Region: {cause}".replace("@", f" at {', '.join(at)}" if at else ""))

        symbol, (low, high) = self.symbols[axis], self.bounds[axis]
        for bound in (low, high):
            cause = f"the bound {bound.expr} of {symbol} is not a finite real number@. Narrow the earlier bounds."
            refuse(~np.isfinite(bound(points)) | np.iscomplex(bound(points)), points, cause)
            refuse(~np.isfinite(bound.unguarded(inner)), inner, cause)
        width = high(points) - low(points)
        cause = f"the lower bound of {symbol}, {low.expr}, is above the upper, {high.expr}@. Give (low, high)."
        refuse(width < -1e-7 * np.max(np.abs(width)), points, cause)

    def _extreme(self, axis: int, end: int, u: Array) -> float:
        """Return the lowest value of a lower bound, or the highest of an upper: zoom in on the grid's best."""
        bound, sign = self.bounds[axis][end], 2 * end - 1
        if bound.value is not None:
            return bound.value
        for reach in 0.25 ** np.arange(20) / cells_per_axis(len(u)):
            values = sign * bound(self._at(u))
            u = np.clip(u[:, [np.nanargmax(values)]] + reach * grid(np.linspace(-1, 1, 9), len(u)), 0, 1)
            if not reach < 1 / cells_per_axis(len(u)):
                typical = np.ptp(values)
        if not abs(np.nanmax(values)) < 1e4 * typical + 2 * abs(np.nanmedian(bound(self._at(spread(len(u), 64))))):
            raise ValueError(
                f"Region: the bound {bound.expr} of {self.symbols[axis]} is infinite somewhere. Cut it off."
            )
        return float(sign * np.nanmax(values))

    def _check_continuous(self, axis: int, bound: Bound, span: float) -> None:
        if not bound.expr.has(*_MAY_JUMP):
            return
        for along in range(len(self.used)):
            for start in spread(len(self.used), 8).T:

                def values(s: Array, start: Array = start, along: int = along) -> Array:
                    u = np.repeat(start[:, None], len(s), axis=1)
                    u[along] = s
                    return bound(self._at(u))[None] / span

                if len(jumps(values, 1e-4)):
                    raise ValueError(
                        f"Region: the bound {bound.expr} of {self.symbols[axis]} jumps, and the wall of that step "
                        "would have no points. Join one Region for each side with |, or use a Polygon."
                    )


def jumps(function: Callable[[Array], Array], least: float) -> Array:
    """Return where in (0, 1) a vector function jumps by more than `least`."""
    s = spread(1, 4096)[0]
    steep = np.flatnonzero(length(np.diff(function(s))) > least)
    low, high = s[steep], s[steep + 1]
    for _ in range(36):
        middle = (low + high) / 2
        value = function(middle)
        in_first_half = length(value - function(low)) > length(function(high) - value)
        low, high = np.where(in_first_half, low, middle), np.where(in_first_half, middle, high)
    return high[length(function(high) - function(low)) > least]


def _pair(symbol: sp.Symbol, given: Any, earlier: tuple[sp.Symbol, ...]) -> tuple[sp.Expr, sp.Expr]:
    if not isinstance(given, tuple | list | sp.Tuple | np.ndarray) or len(given) != 2:
        raise TypeError(f"Region: the bounds of {symbol} must be a pair (low, high), not {given!r}.")
    low, high = (expression(f"Region: a bound of {symbol}", bound) for bound in given)
    both = sp.Tuple(low, high)
    if foreign := (both.free_symbols - set(earlier)) | both.atoms(AppliedUndef):
        raise ValueError(
            f"Region: the bounds of {symbol} use {names(foreign)}, but may use only numbers and coordinates listed "
            f"before {symbol}. Reorder the coordinates, or put a number in its place."
        )
    return low, high


class Bound:
    """One bound, as a function of points whose first rows are the earlier coordinates."""

    def __init__(self, expr: sp.Expr, earlier: tuple[sp.Symbol, ...]) -> None:
        self.expr, self.value = expr, float(expr) if expr.is_number else None
        self._symbols = [sp.Dummy(real=True) for _ in earlier]
        self._real = expr.xreplace(dict(zip(earlier, self._symbols, strict=True)))
        if self.value is None:
            self._function = numpy_function(self._symbols, [_guarded(self._real)])

    def __call__(self, points: Array) -> Any:
        return self._function(*points[: len(self._symbols)])[0] if self.value is None else self.value

    def unguarded(self, points: Array) -> Any:
        if self.value is not None:
            return self.value
        return numpy_function(self._symbols, [self._real])(*points[: len(self._symbols)])[0]

    def slopes(self, points: Array) -> list[Any]:
        return self._slopes(*points[: len(self._symbols)]) if self.value is None else []

    @cached_property
    def _slopes(self) -> Callable[..., list[Any]]:
        slopes = [self._real.diff(s).replace(sp.DiracDelta, lambda *_: sp.S.Zero) for s in self._symbols]
        return numpy_function(self._symbols, [_guarded(slope) for slope in slopes])


def _guarded(expr: sp.Expr) -> sp.Expr:
    """Keep a root real where rounding makes its argument negative, as at the tips of √(1 - x²)."""
    return expr.replace(
        lambda e: e.is_Pow and e.exp.is_number and not (e.exp % 1).is_zero and not e.base.is_number,
        lambda e: sp.Max(e.base, 1e-200 if e.exp < 0 else 0, evaluate=False) ** e.exp,
    )


class Sheet(Patch):
    """The inside of a Region or, given an axis, the face at that axis's lower (0) or upper (1) bound."""

    def __init__(self, region: Region, axis: int | None = None, end: int = 0) -> None:
        self.region, self.axis, self.end = region, axis, end
        self.free = [i for i in range(len(region.symbols)) if i != axis]
        self.dim, self.is_face, self.scale = len(self.free), axis is not None, np.diff(region.box)
        self.bent = [i for i in region.used if i != axis]
        self.warp = Warp(self._element, len(self.bent))
        self.volume = self.warp.total
        self.size = Warp(lambda u: self._element(u, true=True), len(self.bent)).total if self.is_face else self.volume

    def place(self, u: Array, normals: bool) -> Spots:
        shares = np.full((len(self.scale), u.shape[1]), float(self.end))
        shares[self.free] = u
        if self.bent:
            shares[self.bent] = self.warp(shares[self.bent])
        return self._spots(self.region.stretch(shares), normals)

    def project(self, points: Array) -> Spots:
        moved = np.empty_like(points)
        for axis, pair in enumerate(self.region.bounds):
            at_bound = axis == self.axis
            moved[axis] = pair[self.end](moved) if at_bound else np.clip(points[axis], pair[0](moved), pair[1](moved))
        return self._spots(moved, True)

    def breaks(self) -> Array:
        if not self.bent:
            return super().breaks()
        kinks = jumps(lambda s: unit(self.scale * self.place(s[None], True).normals), 0.005)
        return np.concatenate([[0.0], kinks, [1.0]])

    def _spots(self, points: Array, normals: bool) -> Spots:
        if not (normals and self.is_face):
            return bare(points)
        return Spots(points, unit(self._outward(points)))

    def _outward(self, points: Array) -> Array:
        """Return ±∇(coordinate - bound). Its length is the face's area per unit of its shadow."""
        assert self.axis is not None
        sign, vectors = 2 * self.end - 1, np.zeros_like(points)
        vectors[self.axis] = sign
        with np.errstate(all="ignore"):
            for axis, slope in enumerate(self.region.bounds[self.axis][self.end].slopes(points)):
                vectors[axis] -= sign * slope
        return vectors

    def _element(self, u: Array, true: bool = False) -> Array:
        """Return the measure per unit volume of the cube before it is warped."""
        shares = np.full((len(self.scale), u.shape[1]), 0.5)
        shares[self.bent] = u
        if self.is_face:
            shares[self.axis] = self.end
        points, element = self.region.stretch(shares), np.ones(u.shape[1])
        for axis, (low, high) in enumerate(self.region.bounds):
            width = np.maximum(high(points) - low(points), 0)
            element *= width > 0 if axis == self.axis else width  # Where two bounds meet there is no face.
        if self.is_face:
            element *= length(self._outward(points) * (1 if true else self.scale))
        return element

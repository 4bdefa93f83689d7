"""An interval, disc or ball around a centre."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from .checks import coordinates, number, resolved
from .cube import Array, Mask, length
from .patch import Patch, Spots, bare
from .sets import Solid


class Ball(Solid):
    """The points within `radius` of a centre, in one, two or three coordinates.

    >>> x, y = sp.symbols("x y")
    >>> round(Ball({x: 0, y: 0}, 1).boundary.measure, 4)
    6.2832
    """

    def __init__(self, centre: Mapping[sp.Symbol, Any], radius: Any) -> None:
        if not isinstance(centre, Mapping):
            raise TypeError(f"Ball needs its centre as a dict such as {{x: 0, y: 0}}, not {centre!r}.")
        symbols = coordinates("Ball", centre)
        if len(symbols) > 3:
            raise ValueError(f"Ball takes at most 3 coordinates, not {len(symbols)}. Add time with ball * interval.")
        middle = [number(f"Ball: the centre's {symbol}", centre[symbol]) for symbol in symbols]
        self.centre, self.radius = np.array(middle)[:, None], number("Ball: the radius", radius)
        if self.radius <= 0:
            raise ValueError(f"Ball: the radius must be positive, not {radius}.")
        box = resolved("Ball", symbols, self.centre + [-self.radius, self.radius])
        super().__init__(symbols, box, [Round(self, is_face=False)], ("Ball", symbols, middle, self.radius))

    def __repr__(self) -> str:
        return f"Ball({dict(zip(*self.recipe[1:3], strict=True))}, {self.radius})"

    def inside(self, points: Array) -> Mask:
        return np.square(points - self.centre).sum(axis=0) <= self.radius**2

    def faces(self) -> list[Patch]:
        return [Round(self, True, sign) for sign in ((-1.0, 1.0) if len(self.symbols) == 1 else (1.0,))]


class Round(Patch):
    """The inside of a Ball, or its surface. In one dimension `sign` picks an end."""

    def __init__(self, ball: Ball, is_face: bool, sign: float = 1.0) -> None:
        self.centre, self.radius, self.is_face, self.sign = ball.centre, ball.radius, is_face, sign
        d, r = len(ball.centre), ball.radius
        self.dim, self.scale = d - is_face, np.full((d, 1), 2 * r)
        self.size = (
            (1.0, 2 * np.pi * r, 4 * np.pi * r**2)[d - 1] if is_face else (2, np.pi, 4 * np.pi / 3)[d - 1] * r**d
        )
        self.volume = self.size * (2 * r if is_face else 1)

    def place(self, u: Array, normals: bool) -> Spots:
        if self.is_face:
            return self._on_surface(self._directions(u))
        if self.dim == 1:
            return bare(self.centre + self.radius * (2 * u - 1))
        return bare(self.centre + self.radius * u[0] ** (1 / self.dim) * self._directions(u[1:]))

    def project(self, points: Array) -> Spots:
        offsets = points - self.centre
        distance = length(offsets)
        if not self.is_face:
            return bare(self.centre + offsets * (self.radius / np.maximum(distance, self.radius)))
        if self.dim == 0:
            return self.place(points[:0], True)
        offsets[0, distance == 0] = 1.0
        return self._on_surface(offsets / length(offsets))

    def _on_surface(self, directions: Array) -> Spots:
        return Spots(self.centre + self.radius * directions, directions)

    def _directions(self, u: Array) -> Array:
        if len(u) == 0:
            return np.full((1, u.shape[1]), self.sign)
        angle = 2 * np.pi * u[-1]
        if len(u) == 1:
            return np.array([np.cos(angle), np.sin(angle)])
        height = 2 * u[0] - 1  # Slices of a sphere of equal height have equal area.
        ring = np.sqrt(1 - height**2)
        return np.array([ring * np.cos(angle), ring * np.sin(angle), height])

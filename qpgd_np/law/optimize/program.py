"""A user's functions as the problem that the law expects: min f, with g ≤ 0 or g = 0, in a box."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import issparse

from qpgd_np.law.optimize import differences
from qpgd_np.law.optimize.constraints import Constraint, read_limits
from qpgd_np.law.protocols import Vector

MAX_CONSTRAINTS, MAX_JACOBIAN = 2_000, 100_000_000


@dataclass
class Point:
    """One x with its f and g, and once `Program.differentiate` has seen it, a = ∇f and J = ∇g."""

    x: Vector
    f: float
    g: Vector
    values: list[Vector]  # of the user's constraint functions
    a: Vector = field(init=False)
    J: Vector = field(init=False)


class Program:
    """Evaluates and counts. Each finite limit of a constraint is a row of g, and the equalities come first.

    Row i is g = sign[i]·(value[source[i]] − limit[i]), with the values of all constraints laid end to end.
    """

    def __init__(
        self,
        fun: Callable[[Vector], Any],
        jac: Callable[[Vector], Any] | None,
        constraints: list[Constraint],
        box: tuple[Vector, Vector],
        x0: Vector,
    ) -> None:
        self.fun, self.jac, self.constraints = fun, jac, constraints
        self.lower, self.upper = box
        self.bounded = bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())
        self.nfev = self.njev = 0
        self.sizes = [_numbers(c.name, c.fun(x0.copy())).size for c in constraints]
        if sum(self.sizes) > MAX_CONSTRAINTS or sum(self.sizes) * x0.size > MAX_JACOBIAN:
            raise ValueError(
                f"{sum(self.sizes):,} constraints on {x0.size:,} variables are too many: the Jacobian is dense, and is "
                f"limited to {MAX_CONSTRAINTS:,} rows and {MAX_JACOBIAN:,} entries. Give limits on single variables "
                "as bounds, which have no limit, or use SciPy's trust-constr, which takes sparse Jacobians."
            )
        limits = [read_limits(c.name, c.lower, c.upper, size) for c, size in zip(constraints, self.sizes, strict=True)]
        equalities, inequalities, offset = [], [], 0
        for low, high in limits:
            equalities += [(offset + i, -1.0, low[i]) for i in np.flatnonzero(low == high)]
            for sign, limit in ((-1.0, low), (1.0, high)):
                inequalities += [
                    (offset + i, sign, limit[i]) for i in np.flatnonzero(np.isfinite(limit) & (low < high))
                ]
            offset += low.size
        source, self.sign, self.limit = np.array(equalities + inequalities).reshape(-1, 3).T
        self.source = source.astype(int)
        self.equality = np.arange(source.size) < len(equalities)
        self.owner = np.repeat(np.arange(len(constraints)), self.sizes)[self.source]

    def evaluate(self, x: Vector) -> Point:
        """Return f and g at x."""
        values = [self._value(i, x) for i in range(len(self.constraints))]
        g = self.sign * (np.concatenate([np.empty(0), *values])[self.source] - self.limit)
        return Point(x, self._objective(x).item(), g, values)

    def differentiate(self, point: Point) -> None:
        """Add the gradients to a point."""
        self.njev += 1
        point.a = self._jacobian("fun", self._objective, self.jac, point.x, np.array([point.f]))[0].copy()
        self.differentiate_constraints(point)

    def differentiate_constraints(self, point: Point) -> None:
        """Add J alone."""
        point.J = np.empty((self.source.size, point.x.size))
        offset = 0
        for i, (c, value) in enumerate(zip(self.constraints, point.values, strict=True)):
            block = self._jacobian(c.name, lambda x, i=i: self._value(i, x), c.jac, point.x, value)
            for row in np.flatnonzero(self.owner == i):
                np.multiply(block[self.source[row] - offset], self.sign[row], out=point.J[row])
            offset += value.size

    def violation(self, g: Vector) -> Vector:
        """Return by how much each row misses its constraint."""
        return np.where(self.equality, np.abs(g), np.maximum(g, 0.0))

    def _objective(self, x: Vector) -> Vector:
        self.nfev += 1
        value = _numbers("fun", self.fun(x.copy()))
        if value.size != 1:
            raise ValueError(f"fun must return one number, not {value.size}.")
        return value.flatten()

    def _value(self, i: int, x: Vector) -> Vector:
        constraint = self.constraints[i]
        value = _numbers(constraint.name, constraint.fun(x.copy())).flatten()
        if value.size != self.sizes[i]:
            raise ValueError(f"{constraint.name} returned {self.sizes[i]} values at x0, and now {value.size}.")
        return value

    def _jacobian(self, name: str, fun: Callable[..., Vector], jac: Any, x: Vector, value: Vector) -> Vector:
        if jac is None:
            return differences.jacobian(fun, x, value, self.lower, self.upper)
        block, shape = _numbers(f"The jac of {name}", jac(x.copy())), (value.size, x.size)
        if block.shape != shape and (block.size != value.size * x.size or 1 not in shape):
            raise ValueError(f"The jac of {name} must have shape {shape[value.size == 1 :]}, not {block.shape}.")
        return block.reshape(shape)


def _numbers(name: str, value: Any) -> Vector:
    try:
        array = np.asarray(value.toarray() if issparse(value) else value)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name} must return real numbers, not {value!r:.80}.")
    return array.astype(np.float64, copy=False)

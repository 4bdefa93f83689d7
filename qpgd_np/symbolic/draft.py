"""A term halfway to numbers: its points are settled, but not yet the scales of its fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import sympy as sp

from qpgd_np.pinn.table import Table
from qpgd_np.pinn.term import Array, Sampler
from qpgd_np.symbolic.forms import Form
from qpgd_np.symbolic.program import Program
from qpgd_np.symbolic.regions import PointSet

PROBES = 512


@dataclass(eq=False)
class Draft:
    """A form and its points. The points' columns are `coordinates` and then `extras`, such as a normal.

    Attributes
    ----------
    role
        What is asked of the form. "equation": = 0. "inequality": ≤ 0. "energy": the least mean. "integral": a mean
        of 0. "readings": to match `table`.
    lean
        The form with each part that depends on the points alone, such as a source, replaced by one more column. So
        those are computed when points are drawn, and not at every step.
    probes
        A fixed sample of rows with all columns, on which the term is checked and its sizes are judged.
    """

    role: Literal["equation", "inequality", "energy", "integral", "readings"]
    form: Form
    coordinates: tuple[sp.Symbol, ...]
    source: Array | Sampler
    where: PointSet | None = None
    extras: tuple[sp.Symbol, ...] = ()
    table: Table | None = None

    def __post_init__(self) -> None:
        given = (*self.coordinates, *self.extras)
        parts: dict[sp.Expr, sp.Symbol] = {}
        self.lean = Form(_hoist(self.form.expr, set(given), parts), self.form.jets)
        self.columns = (*given, *parts.values())
        self._parts = Program(given, list(parts)) if parts else None

        self.points = self._draw if callable(self.source) else self._checked(self.source)
        rows = self.points(PROBES, np.random.default_rng(0)) if callable(self.points) else self.points
        picks = np.arange(PROBES) * len(rows) // PROBES
        self.probes, self.readings = rows[picks], self.table.values[picks] if self.table else 0.0

    @property
    def is_interior(self) -> bool:
        """Whether the points fill a region."""
        return self.where is not None and not self.where.is_boundary

    def completed(self, rows: Array) -> Array:
        """Return rows of coordinates and extras with the remaining columns added."""
        return np.column_stack([rows, self._parts.columns(rows)]) if self._parts else rows

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        assert callable(self.source)
        return self._checked(self.source(count, rng))

    def _checked(self, rows: Array) -> Array:
        rows = self.completed(rows)
        if self._parts and not np.isfinite(rows).all():
            at = in_words(self.coordinates, rows[np.argmin(np.isfinite(rows).all(axis=1))])
            raise ValueError(
                f"A given part of the expression is not a finite real number at {at}. Look for a root, logarithm or "
                "quotient of something negative or zero, and for a Piecewise with no case for that point."
            )
        return rows


def in_words(coordinates: Sequence[sp.Expr | str], point: Array) -> str:
    """Return a point as messages show it: (x=0.5, y=2)."""
    return "(" + ", ".join(f"{name}={value:g}" for name, value in zip(coordinates, point, strict=False)) + ")"


def _hoist(expr: sp.Basic, given: set[sp.Symbol], parts: dict[sp.Expr, sp.Symbol]) -> sp.Basic:
    """Replace the largest parts that hold only `given` symbols by new symbols, which are noted in `parts`."""
    if expr.is_Atom or not expr.free_symbols & given:
        return expr
    if isinstance(expr, sp.Expr) and expr.free_symbols <= given:
        return parts.setdefault(expr, sp.Symbol(f"column {len(parts):03}", real=True))
    args = expr.args
    if expr.is_Add or expr.is_Mul:
        fixed, varying = sp.utilities.sift(args, lambda arg: arg.free_symbols <= given, binary=True)
        args = (expr.func(*fixed), *varying)
    if isinstance(expr, sp.Piecewise):  # a case may not exist at the points that it does not cover
        return expr
    return expr.func(*(_hoist(arg, given, parts) for arg in args))

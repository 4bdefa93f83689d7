"""Mistakes in an expression that would otherwise train to a wrong answer, or fail late and obscurely."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import BooleanAtom

from qpgd_np.pinn.term import Array
from qpgd_np.symbolic.draft import Draft, in_words
from qpgd_np.symbolic.forms import Form, partial, real
from qpgd_np.symbolic.known import GridData, Known
from qpgd_np.symbolic.program import Program

TWO_MATERIALS = (
    "Give each material a field and a region of its own, and join them with two Equations on the interface: one for "
    "the value and one for the flux."
)
MAY_JUMP = (sp.Piecewise, sp.Heaviside, sp.sign, sp.floor, sp.ceiling, sp.Mod, sp.Abs, Known)
TABLE_MARGIN = 0.01  # of its span: how far a table's end values are held


def as_expression(expr: Any) -> sp.Expr:
    """Return a SymPy expression or a number as an expression. Text is never parsed."""
    if isinstance(expr, bool | np.bool_ | BooleanAtom):
        raise TypeError(
            f"It is just {expr}. Python answers `u == 0` at once, so write `u` or `sp.Eq(u, 0)`. SymPy answers "
            "`u >= 0` at once if u is declared positive, and then no term is needed."
        )
    if isinstance(expr, Real) and not isinstance(expr, sp.Basic):
        return sp.Float(float(expr), 17)
    if not isinstance(expr, sp.Expr) or expr.is_Matrix:
        raise TypeError(
            f"{expr!r} is not one SymPy expression. Write it with a field and its arguments, as in "
            "u = sp.Function('u')(x), and give each equation or inequality a term of its own."
        )
    return expr


def require_declared(form: Form, columns: Sequence[sp.Symbol], unknowns: Collection[str]) -> None:
    """Raise unless each symbol is a coordinate or an unknown, and fields are read at known places."""
    for symbol in sorted(form.symbols - set(columns), key=str):
        if symbol.name not in unknowns:
            raise ValueError(
                f"The symbol {symbol} is neither a coordinate here nor an unknown. Put a number in its place, add it "
                f"to the region, or declare it with unknowns={{{symbol}: guess}}."
            )
        for place in form.places:
            if any(arg.has(symbol) for arg in place.args):
                raise ValueError(
                    f"{place} is read at the unknown {symbol}, but a field can only take coordinates. Change "
                    f"variables so that {symbol} appears in the equation, for example with ξ = x/{symbol}."
                )


def require_plain(form: Form) -> None:
    """Raise if the expression cannot be a finite real number."""
    if form.expr.has(sp.DiracDelta):
        raise ValueError(
            "It holds a DiracDelta, which no sampled point ever meets. That comes from a point source, or from "
            f"differentiating a coefficient that jumps. Spread a source out. For a jump: {TWO_MATERIALS}"
        )
    if form.expr.has(sp.I):
        raise ValueError("It is complex. Make the real and imaginary parts two fields, each with its own equation.")
    if form.expr.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise ValueError("It holds an infinite or undefined number. Look for a division by zero.")


def require_tables_cover(draft: Draft) -> None:
    """Raise if a `known` table is needed well beyond its ends."""
    for call in draft.form.expr.atoms(Known):
        if isinstance(call.data, GridData):
            for arg, knots in zip(call.args, call.data.grid, strict=True):
                if arg.free_symbols <= set(draft.coordinates):
                    needed = Program(draft.columns, [arg]).columns(draft.probes)
                    if max(knots[0] - needed.min(), needed.max() - knots[-1]) > TABLE_MARGIN * np.ptp(knots):
                        raise ValueError(
                            f"{call} is known from {knots[0]:g} to {knots[-1]:g}, but is needed from about "
                            f"{needed.min():g} to {needed.max():g}. Check the units, or shrink the region."
                        )


def require_no_jump(draft: Draft, guesses: Mapping[str, float]) -> None:
    """Raise if the coefficient of a second derivative jumps along that derivative's axis.

    SymPy turns (k·u′)′ into k·u″ when k is piecewise constant. The interface is then lost without a trace.
    """
    if not draft.is_interior or draft.role == "energy":
        return
    form, rng = draft.form, np.random.default_rng(0)
    others = [*form.jets, *map(real, guesses)]
    values = rng.uniform(1, 1.1, len(others)) * [*(1 for _ in form.jets), *(guess or 1 for guess in guesses.values())]
    for symbol, jet in form.jets.items():
        if jet.order == 2 and form.expr.has(*MAY_JUMP) and (slope := partial(form.expr, symbol)).has(*MAY_JUMP):
            coefficient = Program([*draft.coordinates, *draft.extras, *others], [slope])
            along = {s for axes in jet.weights for axis in axes for s in jet.place.args[axis].free_symbols}
            for axis in sorted(map(draft.coordinates.index, along)):
                if (point := _jump(draft, coefficient, values, axis)) is not None:
                    raise ValueError(
                        f"The coefficient of {jet.place.field}'s second derivative jumps at "
                        f"{in_words(draft.coordinates, point)}. One smooth field cannot have the kink that this "
                        f"causes, and SymPy drops it from (k·u′)′. {TWO_MATERIALS}"
                    )


def _jump(draft: Draft, coefficient: Program, values: Array, axis: int) -> Array | None:
    """Look for a jump by halving many segments along the axis, always keeping the half that changes more."""
    assert draft.where is not None
    a = draft.probes[:, : len(draft.coordinates) + len(draft.extras)]
    b = a.copy()
    b[:, axis] = np.random.default_rng(0).permutation(a[:, axis])
    at_a, at_b = coefficient.columns(a, *values), coefficient.columns(b, *values)
    first = abs(at_a - at_b)
    for _ in range(36):
        middle = (a + b) / 2
        at_middle = coefficient.columns(middle, *values)
        nearer_a = abs(at_middle - at_a) > abs(at_b - at_middle)
        a, at_a = np.where(nearer_a, a, middle), np.where(nearer_a, at_a, at_middle)
        b, at_b = np.where(nearer_a, middle, b), np.where(nearer_a, at_middle, at_b)
    jumps = (abs(at_a - at_b) > np.maximum(1e-2 * first, 1e-6 * abs(at_a)))[:, 0]
    for side in (-1e-4, 1e-4):  # a jump on the region's own edge does no harm
        beside = a[:, : len(draft.coordinates)].copy()
        beside[:, axis] += side * np.ptp(draft.where.box[axis])
        jumps &= draft.where.region.contains(beside)
    return a[np.argmax(jumps)] if jumps.any() else None

"""Checks of what users give to the shapes, and the two tolerances of all geometry."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import sympy as sp

from .cube import Array

TOLERANCE = 1e-6  # of the box: a point this close to a face is on it
NUDGE = 1e-9  # of the box: faces this close are the same face


def margin(box: Array, share: float) -> Array:
    """Return a share of each side of the box, but no less than rounding errors so far from the origin."""
    return share * (box[:, 1:] - box[:, :1]) + 2e-15 * np.abs(box).max(axis=1, keepdims=True)


def names(symbols: Iterable[sp.Basic]) -> str:
    return ", ".join(map(str, symbols))


def coordinates(shape: str, symbols: Iterable[Any]) -> tuple[sp.Symbol, ...]:
    found = tuple(symbols)
    for symbol in found:
        if not isinstance(symbol, sp.Symbol):
            raise TypeError(f"{shape}: the coordinate {symbol!r} is not a SymPy symbol. Make one with sympy.symbols.")
    if not found or len(set(found)) < len(found):
        raise ValueError(f"{shape}: give one or more different coordinates, not ({names(found)}).")
    return found


def expression(what: str, value: Any) -> sp.Expr:
    """Return a number or expression as SymPy's. Text is never parsed."""
    try:
        expr = None if isinstance(value, str | bytes) else sp.sympify(value, strict=True)
    except sp.SympifyError:
        expr = None
    if not isinstance(expr, sp.Expr):
        raise TypeError(f"{what} is {value!r}. Give a number or a SymPy expression.")
    if expr.is_number and not (expr.is_real and np.isfinite(float(expr))):
        raise ValueError(f"{what} is {value}. Give a finite real number: an infinite region must be cut off.")
    return expr


def number(what: str, value: Any) -> float:
    expr = expression(what, value)
    if not expr.is_number:
        raise ValueError(f"{what} is {value}. Give a number.")
    return float(expr)


def resolved(shape: str, symbols: tuple[sp.Symbol, ...], box: Array) -> Array:
    """Return the box, unless one of its sides is lost in rounding."""
    for symbol, (low, high) in zip(symbols, box, strict=True):
        if not high - low > 1e-12 * max(abs(low), abs(high)):
            raise ValueError(
                f"{shape} is empty: {symbol} runs from {low:.15g} to {high:.15g}. "
                f"Widen it, or measure {symbol} from a nearer origin."
            )
        if not 1e-50 < high - low < 1e50:
            raise ValueError(f"{shape}: {symbol} spans {high - low:g}. Choose units in which that is 1e-50 to 1e50.")
    return box

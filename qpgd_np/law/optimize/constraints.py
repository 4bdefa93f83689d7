"""SciPy's ways to write bounds and constraints, brought to one form: lower ≤ fun(x) ≤ upper."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from qpgd_np.law.protocols import Vector

DIFFERENCES = ("2-point", "3-point", "cs")


@dataclass(frozen=True)
class Constraint:
    """lower ≤ fun(x) ≤ upper, entry by entry. `jac` is None where it must come from differences."""

    name: str
    fun: Callable[[Vector], Any]
    jac: Callable[[Vector], Any] | None
    lower: Any
    upper: Any


def read_constraints(constraints: Any, size: int) -> list[Constraint]:
    """Return the constraints as a list, from one or several dicts, LinearConstraints or NonlinearConstraints."""
    if constraints is None:
        return []
    if isinstance(constraints, Mapping) or not isinstance(constraints, Iterable):
        constraints = [constraints]
    return [_read(f"constraints[{i}]", constraint, size) for i, constraint in enumerate(constraints)]


def _read(name: str, given: Any, size: int) -> Constraint:
    if isinstance(given, Mapping):
        return _read_dict(name, given)
    if not isinstance(given, LinearConstraint | NonlinearConstraint):
        raise TypeError(f"{name} must be a dict, a LinearConstraint or a NonlinearConstraint, not {given!r}.")
    if np.any(given.keep_feasible):
        raise ValueError(f"{name} sets keep_feasible, but only bounds hold at every step. Leave it out.")
    if isinstance(given, NonlinearConstraint):
        return Constraint(name, given.fun, read_jac(f"{name}'s jac", given.jac, ()), given.lb, given.ub)
    if given.A.shape[1] != size:
        raise ValueError(f"{name} has a matrix of {given.A.shape[1]} columns, but x0 has {size} entries.")
    return Constraint(name, lambda x: given.A @ x, lambda x: given.A, given.lb, given.ub)


def _read_dict(name: str, given: Mapping[str, Any]) -> Constraint:
    if unknown := [key for key in given if key not in ("type", "fun", "jac", "args")]:
        raise ValueError(f"{name} has the unknown key {unknown[0]!r}. The keys are 'type', 'fun', 'jac' and 'args'.")
    kind, fun, args = str(given.get("type")).lower(), given.get("fun"), tuple(given.get("args", ()))
    if kind not in ("eq", "ineq"):
        raise ValueError(f"{name} needs 'type': 'eq' for fun(x) = 0 or 'ineq' for fun(x) ≥ 0, not {kind!r}.")
    if not callable(fun):
        raise TypeError(f"{name} needs a function as 'fun', not {fun!r}.")
    jac = read_jac(f"{name}'s jac", given.get("jac"), args)
    return Constraint(name, lambda x: fun(x, *args), jac, 0.0, 0.0 if kind == "eq" else np.inf)


def read_jac(name: str, jac: Any, args: tuple[Any, ...]) -> Callable[[Vector], Any] | None:
    """Return the gradient as a function of x alone, or None if it is left to differences."""
    if callable(jac):
        return lambda x: jac(x, *args)
    if jac is None or jac is False or (isinstance(jac, str) and jac in DIFFERENCES):
        return None
    raise TypeError(f"{name} must be a function, None or one of {DIFFERENCES}, not {jac!r}.")


def read_bounds(bounds: Any, size: int) -> tuple[Vector, Vector]:
    """Return the lower and upper bounds on x, from a Bounds or from (low, high) pairs in which None is no bound."""
    if bounds is None:
        bounds = Bounds()
    if isinstance(bounds, Bounds):
        return read_limits("bounds", bounds.lb, bounds.ub, size)
    try:
        lower, upper = zip(*bounds, strict=True)
    except TypeError, ValueError:
        raise ValueError("bounds must be a Bounds, or one (low, high) pair for each entry of x0.") from None
    lows, highs = [-np.inf if b is None else b for b in lower], [np.inf if b is None else b for b in upper]
    return read_limits("bounds", lows, highs, size)


def read_limits(name: str, lower: Any, upper: Any, size: int) -> tuple[Vector, Vector]:
    """Return both limits as vectors of this size, having checked that they leave room."""
    try:
        low, high = (np.broadcast_to(np.asarray(limit, dtype=np.float64).ravel(), size) for limit in (lower, upper))
    except ValueError:
        raise ValueError(f"{name} needs one number or {size} as its limits, not {np.size(lower)}.") from None
    if np.isnan(low).any() or np.isnan(high).any():
        raise ValueError(f"{name} has a limit that is NaN or None. Write -inf or inf for no limit.")
    if (empty := np.flatnonzero((low > high) | (low == np.inf) | (high == -np.inf))).size:
        raise ValueError(f"{name}, entry {empty[0]}: no number lies from {low[empty[0]]} up to {high[empty[0]]}.")
    return low, high

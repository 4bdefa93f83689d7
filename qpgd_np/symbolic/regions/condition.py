"""A SymPy condition as a test of points, with a tolerance so that `Eq(x, 0.3)` finds the face at 0.1 + 0.2."""

from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean, BooleanAtom

from ..numpy_function import numpy_function
from .checks import NUDGE, margin, names
from .cube import Array, Mask, spread
from .cut import Test
from .patch import Spots

_TOLERANT = {
    "==": lambda gap, slack: np.abs(gap) <= slack,
    "!=": lambda gap, slack: np.abs(gap) > slack,
    "<": lambda gap, slack: gap < -slack,
    "<=": lambda gap, slack: gap <= slack,
    ">": lambda gap, slack: gap > slack,
    ">=": lambda gap, slack: gap >= -slack,
}
_JOINED = {sp.And: np.logical_and, sp.Or: np.logical_or, sp.Xor: np.logical_xor}


def condition_test(condition: Any, symbols: tuple[sp.Symbol, ...], box: Array) -> Test:
    if isinstance(condition, bool | np.bool_ | BooleanAtom):
        raise ValueError(
            f"where() was given plain {condition}. Write sp.Eq(x, 0), since x == 0 compares the symbol itself; "
            "and for a positive symbol SymPy decides x > 0 or Eq(x, 0) at once, so use .lower(x) there."
        )
    if not isinstance(condition, Boolean):
        raise TypeError(f"where() needs a SymPy condition such as (x > 0) & (y < 1), not {condition!r}.")
    if foreign := (condition.free_symbols - set(symbols)) | condition.atoms(AppliedUndef):
        raise ValueError(f"where({condition}) uses {names(foreign)}, but may use only ({names(symbols)}) and numbers.")
    return _test(condition, symbols, box)


def _test(condition: Boolean, symbols: tuple[sp.Symbol, ...], box: Array) -> Test:
    if isinstance(condition, Relational):
        return _comparison(condition, symbols, box)
    if type(condition) not in (sp.Not, *_JOINED):
        raise TypeError(f"where(): {condition} is no comparison. Join comparisons such as x > 0 with &, | and ~.")
    tests = [_test(part, symbols, box) for part in condition.args]
    if isinstance(condition, sp.Not):
        return lambda spots: ~tests[0](spots)
    return lambda spots: _JOINED[type(condition)].reduce([test(spots) for test in tests])


def _comparison(relation: Relational, symbols: tuple[sp.Symbol, ...], box: Array) -> Test:
    function = numpy_function(symbols, [relation.lhs - relation.rhs])

    def gap(points: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.broadcast_to(function(*points)[0], points.shape[1:])

    # The slack is what a nudge of the point typically does to the gap between the two sides.
    probes = box[:, :1] + np.diff(box) * spread(len(box), 64)
    changes = np.abs([gap(probes + step[:, None]) - gap(probes) for step in np.diagflat(margin(box, NUDGE))]).sum(
        axis=0
    )
    slack = np.median(changes[changes > 0]) if (changes > 0).any() else 0.0

    def test(spots: Spots) -> Mask:
        return _TOLERANT[relation.rel_op](gap(spots.points), slack)

    return test

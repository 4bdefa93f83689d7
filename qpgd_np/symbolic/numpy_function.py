"""SymPy expressions as NumPy functions, with no name of the user's in the generated source."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

_NUMPY_MODULES = ("sympy.functions.elementary", "sympy.logic")


def numpy_function(symbols: Sequence[sp.Basic], exprs: Sequence[Any]) -> Callable[..., list[Any]]:
    """Return a function of one array per symbol that gives a list with one value per expression.

    Any subexpression, such as a field or its derivative, may stand in `symbols`. All are taken as real.
    An expression that depends on none of them comes back as a scalar.

    >>> x = sp.Symbol("not a Python name")
    >>> numpy_function([x], [x**2, 1])(3.0)
    [9.0, 1]
    """
    dummies = [sp.Symbol(f"_{i}", real=True) for i in range(len(symbols))]
    renamed = [sp.sympify(expr, strict=True).xreplace(dict(zip(symbols, dummies, strict=True))) for expr in exprs]
    for expr in renamed:
        if loose := (expr.free_symbols - set(dummies)) | expr.atoms(AppliedUndef):
            raise ValueError(f"{', '.join(sorted(map(str, loose)))} has no value here. Put a number in its place.")
    whole = sp.Tuple(*renamed)
    # SymPy prints a double with 15 digits, which loses its last bits, and NumPy has no integers beyond 64 bits.
    numbers = [*whole.atoms(sp.Float), *(n for n in whole.atoms(sp.Integer) if abs(n) >= 2**63)]
    renamed = list(whole.xreplace({number: sp.Float(number, 18) for number in numbers}))
    special = any(not type(f).__module__.startswith(_NUMPY_MODULES) for f in whole.atoms(sp.Function))
    # A condition that is pulled out of a Piecewise is no longer known to be true or false.
    cse = not whole.has(sp.Piecewise)
    try:
        function = sp.lambdify(
            dummies, renamed, ["scipy", "numpy"] if special else "numpy", cse=cse, docstring_limit=0, use_imps=False
        )
    except NotImplementedError as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"An expression cannot be computed with NumPy or SciPy ({cause}). Rewrite it.") from None
    if missing := [name for name in function.__code__.co_names if _is_missing(name, whole, function)]:
        raise ValueError(f"{missing[0]} has no counterpart in NumPy or SciPy. Write it with other functions.")
    return function


def _is_missing(name: str, exprs: sp.Tuple, function: Callable[..., Any]) -> bool:
    """Say whether SymPy printed a call to one of its own functions that nothing defines."""
    return name not in function.__globals__ and any(type(f).__name__ == name for f in exprs.atoms(sp.Function))

"""Expressions as JSON trees of allowed nodes. Reading one parses no text and runs no code from it.

A node is a list: its kind, then its arguments. Nodes are rebuilt as they were written, without evaluation, and
one whose later evaluation would be absurdly long is refused.
"""

import math
from typing import Any

import sympy as sp
from sympy.core.assumptions import _assume_defined
from sympy.core.function import AppliedUndef
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import Boolean

from .numpy_function import numpy_function

__all__ = ["from_tree", "numpy_function", "to_tree"]

MAX_DEPTH = 100
MAX_NODES = 100_000
MAX_BITS = 10_000  # of an exact number, and of the exponent of any other
MAX_ORDER = 1_000  # of a power, a polynomial or a special function
MAX_DERIVATIVE = 8

_ELEMENTARY = """Add Mul Pow Abs sign floor ceiling frac Mod Min Max re im arg conjugate Heaviside DiracDelta exp log
    sin cos tan cot sec csc sinc asin acos atan acot asec acsc atan2 sinh cosh tanh coth sech csch asinh acosh atanh
    acoth asech acsch erf erfc erfi erfinv erfcinv LambertW Ei Si Ci Shi Chi fresnels fresnelc airyai airybi
    airyaiprime airybiprime elliptic_k elliptic_e"""
_OF_AN_ORDER = """gamma loggamma factorial polygamma beta lowergamma uppergamma zeta expint besselj bessely besseli
    besselk legendre chebyshevt chebyshevu hermite laguerre"""
_RELATIONS = "Equality Unequality LessThan StrictLessThan GreaterThan StrictGreaterThan"
_LOGIC = "And Or Not Xor ITE"
_OPERATIONS = {name: getattr(sp, name) for name in f"{_ELEMENTARY} {_OF_AN_ORDER} {_RELATIONS} {_LOGIC}".split()}
_STRUCTURES = {kind.__name__: kind for kind in (sp.Tuple, ExprCondPair, sp.Piecewise, sp.Derivative, sp.Subs)}
_KINDS = {kind: name for name, kind in (_OPERATIONS | _STRUCTURES).items()}
_NAMED = "pi E I oo nan zoo EulerGamma GoldenRatio Catalan true false"
_CONSTANTS = {name: getattr(sp, name) for name in _NAMED.split()}
_CONSTANTS["-oo"] = -sp.oo
_CONSTANT_NAMES = {value: name for name, value in _CONSTANTS.items()}
_GROWING = {"exp", "sinh", "cosh", "erfi", "Ei", "Shi", "Chi", "airybi", "airybiprime", *_OF_AN_ORDER.split()}


def to_tree(expr: Any) -> list[Any]:
    """Return the expression as nested lists of strings and numbers.

    >>> to_tree(sp.Symbol("x", positive=True) / 2)
    ['Mul', ['Rational', 1, 2], ['Symbol', 'x', {'positive': True}]]
    """
    try:
        tree = _write(sp.sympify(expr, strict=True))
    except sp.SympifyError:
        raise TypeError(f"Expected a SymPy expression or a number, got {type(expr).__name__}.") from None
    except RecursionError:
        raise ValueError(f"The expression is nested more than {MAX_DEPTH} deep, so it cannot be saved.") from None
    from_tree(tree)  # What could not be read back is better refused now.
    return tree


def from_tree(data: Any) -> Any:
    """Return the expression that `to_tree` wrote, or raise ValueError."""
    try:
        _check_size(data)
        return _read(data)[0]
    except (ValueError, TypeError, AttributeError, LookupError, ArithmeticError, RuntimeError) as error:
        raise ValueError(f"The saved expression is damaged, foreign or too large: {str(error)[:200]}") from None


def _write(expr: sp.Basic) -> list[Any]:
    if isinstance(expr, sp.Rational):
        return ["Rational", int(expr.p), int(expr.q)]
    if isinstance(expr, sp.Float):
        negative, mantissa, exponent, _ = expr._mpf_
        return ["Float", int(-mantissa if negative else mantissa), int(exponent), expr._prec]
    if isinstance(expr, sp.Dummy):
        return ["Dummy", expr.name, _stated(expr._assumptions_orig), str(expr.dummy_index)]
    if isinstance(expr, sp.Symbol):
        return ["Symbol", expr.name, _stated(expr._assumptions_orig)]
    if isinstance(expr, AppliedUndef):
        return ["Function", expr.name, _stated(expr.func._kwargs), *map(_write, expr.args)]
    if expr in _CONSTANT_NAMES:
        return ["Constant", _CONSTANT_NAMES[expr]]
    if type(expr) not in _KINDS:
        raise ValueError(f"{type(expr).__name__} cannot be saved. Write the expression with more common functions.")
    return [_KINDS[type(expr)], *map(_write, expr.args)]


def _stated(assumptions: Any) -> dict[str, bool]:
    return {key: bool(value) for key, value in assumptions.items() if key in _assume_defined and value is not None}


def _check_size(data: Any) -> None:
    level, count = [data], 0
    for _ in range(MAX_DEPTH):
        count += len(level)
        if count > MAX_NODES:
            raise ValueError(f"it has more than {MAX_NODES} nodes.")
        level = [child for node in level if isinstance(node, list) for child in node if isinstance(child, list)]
    if level:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep.")


def _read(node: Any) -> tuple[Any, float]:
    """Return the node's expression, and a bound on the bits of the numbers that SymPy could fold it into."""
    if not isinstance(node, list) or not node or not isinstance(node[0], str):
        raise ValueError("a node is not a list that starts with its kind.")
    kind, *rest = node
    if kind in ("Rational", "Float"):
        return _number(kind, rest)
    if kind == "Constant":
        return _CONSTANTS[rest[0]], 2.0
    if kind in ("Symbol", "Dummy", "Function"):
        return _named(kind, *rest), 0.0
    if kind not in _OPERATIONS and kind not in _STRUCTURES:
        raise ValueError(f"{kind[:40]!r} is not an allowed kind of node.")
    args, bits = zip(*map(_read, rest), strict=True)
    total = _bits(kind, args, bits)
    return (_structure(kind, args) if kind in _STRUCTURES else _operation(kind, args)), total


def _number(kind: str, parts: list[Any]) -> tuple[sp.Number, float]:
    if not all(type(part) is int and part.bit_length() <= MAX_BITS for part in parts):
        raise ValueError(f"a number is not made of integers of at most {MAX_BITS} bits.")
    if kind == "Rational":
        p, q = parts
        if q <= 0:
            raise ValueError("a denominator is not positive.")
        return sp.Rational(p, q), math.log2(max(abs(p), q))
    mantissa, exponent, precision = parts
    if not (abs(exponent) <= MAX_BITS and 0 < precision <= MAX_BITS):
        raise ValueError("a number's exponent or precision is out of range.")
    value = sp.Float(mantissa * sp.Rational(2) ** exponent, precision=precision)
    return value, abs(exponent + mantissa.bit_length())


def _named(kind: str, name: Any, assumptions: Any, *rest: Any) -> sp.Expr:
    if not isinstance(name, str) or _stated(assumptions) != assumptions:
        raise ValueError("a name is not text, or an assumption is unknown.")
    if kind == "Function":
        return sp.Function(name, **assumptions)(*_all_of(sp.Expr, [_read(arg)[0] for arg in rest]))
    if kind == "Dummy":
        (index,) = rest
        return sp.Dummy(name, dummy_index=int(index), **assumptions)
    if rest:
        raise ValueError("a symbol has arguments.")
    return sp.Symbol(name, **assumptions)


def _bits(kind: str, args: tuple[Any, ...], bits: tuple[float, ...]) -> float:
    total = sum(bits) if kind == "Mul" else max(bits)
    if kind == "Pow" and args[1].is_number:
        power = _magnitude(args[1], bits[1])
        total = bits[0] * power if power <= MAX_ORDER else math.inf
    elif kind in _GROWING:
        order = max((_magnitude(a, b) for a, b in zip(args, bits, strict=True) if a.is_number), default=0.0)
        total = total + 2 * order if order <= MAX_ORDER else math.inf
    if total > MAX_BITS:
        raise ValueError(
            f"a {kind} would give a number of more than {MAX_BITS} bits, or its order is over {MAX_ORDER}."
        )
    return total


def _magnitude(number: sp.Expr, bits: float) -> float:
    if number.is_Number:
        return abs(float(number))
    return abs(complex(number.evalf(3))) if sp.count_ops(number) <= 20 else 2.0 ** min(bits, 100)


def _operation(kind: str, args: tuple[Any, ...]) -> sp.Basic:
    _all_of(Boolean if kind in _LOGIC.split() else sp.Expr, args)
    return _OPERATIONS[kind](*args, evaluate=False)


def _structure(kind: str, args: tuple[Any, ...]) -> sp.Basic:
    if kind == "Derivative":
        counts = _all_of(sp.Integer, [count for _, count in args[1:]])
        if not counts or min(counts) < 1 or sum(counts) > MAX_DERIVATIVE:
            raise ValueError(f"a derivative's order is not between 1 and {MAX_DERIVATIVE}.")
    if kind in ("Derivative", "Subs", "ExprCondPair"):
        _all_of(sp.Expr, args[:1])
    if kind == "Piecewise":
        return sp.Piecewise(*_all_of(ExprCondPair, args), evaluate=False)
    return _STRUCTURES[kind](*args)


def _all_of(kind: type, args: Any) -> Any:
    if not all(isinstance(arg, kind) for arg in args):
        raise ValueError(f"an argument is no {kind.__name__}.")
    return args

"""A user's own activation: SymPy differentiates it, and kernels reach it by its address."""

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
lazy import sympy as sp

from qpgd_np.network.vectors import Array, Real, Vector

_OWN: dict[int, Any] = {}  # by code; this also keeps the compiled loops alive


def as_expression(activation: Any) -> Any:
    """Return the activation as a SymPy expression in a real z, given one in any symbol or a function of a symbol."""
    z = sp.Symbol("z", real=True)
    hint = "An activation of your own is a formula in SymPy's functions, such as `lambda z: z * sp.tanh(z)`."
    if isinstance(activation, sp.Expr) and not isinstance(activation, sp.Lambda):
        expression = activation.xreplace(dict.fromkeys(list(activation.free_symbols)[:1], z))
    else:
        try:
            expression = activation(z)
        except (TypeError, AttributeError) as error:
            raise TypeError(f"The activation {activation!r} does not take a SymPy symbol. {hint}") from error
    if not isinstance(expression, sp.Expr) or expression.free_symbols != {z}:
        raise ValueError(f"The activation must depend on one variable and no other, but it is {expression}. {hint}")
    if expression.atoms(sp.core.function.AppliedUndef) or expression.diff(z, 3).has(sp.DiracDelta, sp.Derivative):
        raise ValueError(f"The activation {expression} does not have three derivatives. Use a smooth one.")
    return expression


@cache
def own_code(expression: Any, dtype: str) -> int:
    """Compile the activation and its three derivatives, and return the code that stands for them."""
    (z,) = expression.free_symbols
    derivatives = tuple(expression.diff(z, order) for order in range(4))
    sigma = numba.njit(error_model="numpy")(sp.lambdify([z], derivatives, "math", cse=True))
    if numba.config.DISABLE_JIT:
        _OWN[id(sigma)] = sigma
        return id(sigma)

    def loop(lanes: int, numbers: Array) -> None:
        for k in range(lanes):
            numbers[k], numbers[lanes + k], numbers[2 * lanes + k], numbers[3 * lanes + k] = sigma(float(numbers[k]))

    try:
        function = numba.cfunc(numba.void(numba.intp, numba.types.CPointer(numba.from_dtype(np.dtype(dtype)))))(loop)
    except numba.TypingError as error:
        raise ValueError(f"The activation {expression} uses a function that Python's `math` module lacks.") from error
    _OWN[function.address] = function
    return int(function.address)


def call_own(code: int, z: Real) -> tuple[Real, Real, Real, Real]:
    """Return σ, σ′, σ″ and σ‴ of the activation that `own_code` compiled."""
    return _OWN[code](z)


type_callable(call_own)(lambda context: lambda code, z: numba.types.UniTuple(z, 4))


@lower_builtin(call_own, numba.types.Integer, Vector)
def _call_by_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The loop takes room for four vectors with z in the first, and fills them."""
    address, z = values
    results = cgutils.alloca_once(builder, ir.ArrayType(z.type, 4))
    builder.store(z, builder.bitcast(results, z.type.as_pointer()))
    loop = ir.FunctionType(ir.VoidType(), [address.type, results.type])
    builder.call(builder.inttoptr(address, loop.as_pointer()), [address.type(z.type.count), results])
    return builder.load(results)

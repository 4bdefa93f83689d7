"""A user's own activation: SymPy differentiates it, and kernels reach it by its address."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, overload

from qpgd_np.network.jit import OPTIONS
from qpgd_np.network.matmul import Array

_LOOPS: dict[int, Callable[..., None]] = {}  # by code; this also keeps the compiled loops alive


def as_expression(activation: Any) -> Any:
    """Return the activation as a SymPy expression in a real z, given one in any symbol or a function of a symbol."""
    import sympy as sp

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
    import sympy as sp

    (z,) = expression.free_symbols
    sigma = sp.lambdify([z], tuple(expression.diff(z, order) for order in range(4)), "math", cse=True)
    sigma = numba.njit(error_model="numpy")(sigma)

    def loop(count: int, z: Array, s0: Array, s1: Array, s2: Array, s3: Array) -> None:
        for k in range(count):
            s0[k], s1[k], s2[k], s3[k] = sigma(np.float64(z[k]))

    if numba.config.DISABLE_JIT:
        _LOOPS[id(loop)] = loop
        return id(loop)
    pointer = numba.types.CPointer(numba.from_dtype(np.dtype(dtype)))
    try:
        function = numba.cfunc(numba.void(numba.intp, *[pointer] * 5))(loop)
    except numba.TypingError as error:
        raise ValueError(f"The activation {expression} uses a function that Python's `math` module lacks.") from error
    _LOOPS[function.address] = function
    return int(function.address)


def call_own(code: int, z: Array, s0: Array, s1: Array, s2: Array, s3: Array) -> None:
    """Fill s0 to s3 by the loop that `own_code` made."""
    _LOOPS[code](len(z), z, s0, s1, s2, s3)


@overload(call_own, jit_options=OPTIONS, strict=False)
def _in_kernels(code: Any, z: Any, s0: Any, s1: Any, s2: Any, s3: Any) -> Any:
    return lambda code, z, s0, s1, s2, s3: _call(code, len(z), (z, s0, s1, s2, s3))


@intrinsic
def _call(typing: Any, address: Any, count: Any, arrays: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        view = context.make_array(arrays.dtype)
        arguments = [values[1], *(view(context, builder, builder.extract_value(values[2], k)).data for k in range(5))]
        function = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), arguments)

    return numba.void(address, count, arrays), generate

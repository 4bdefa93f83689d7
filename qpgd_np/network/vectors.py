"""Lets kernels compute on a whole vector of numbers with the arithmetic that they would use on one.

The functions at the top say what each operation means, and in plain Python they work on single numbers. The rest of
the file teaches Numba to do the same on two vector registers at a time. Two, so that a processor always has
independent work while it waits for a result.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

Array = NDArray[Any]
Real = Any  # a vector in a kernel, and one np.float32 or np.float64 in plain Python

_FEATURES = codegen.get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16


def rows(jet: Array) -> Array:
    """View a jet as one matrix, with the channels stacked."""
    return jet.reshape(-1, jet.shape[2])


def flat(jet: Array) -> Array:
    """View each channel of a jet as one long row. In a kernel, each entry is a vector."""
    return jet.reshape(len(jet), -1)


def where(condition: Any, yes: Real, no: Real) -> Real:
    """Return `yes` where the condition holds, and `no` elsewhere."""
    return yes if condition else no


def nearest(x: Real) -> Real:
    """Round to a whole number."""
    return np.rint(x)


def two_to_the(k: Real) -> Real:
    """Return 2ᵏ for a whole k of ordinary size."""
    return 2.0**k


def by_precision(x: Real, choices: tuple[Any, Any]) -> Any:
    """Return the first choice if x is float32, and the second if it is float64."""
    return choices[0 if isinstance(x, np.float32) else 1]


class Vector(types.Type):
    """Numba's type for `lanes` floats, or for as many truth values."""

    def __init__(self, element: Any, lanes: int | None = None) -> None:
        self.element, self.lanes = element, lanes or 2 * 8 * REGISTER_BYTES // element.bitwidth
        super().__init__(f"Vector({self.lanes} x {element})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.element).get_value_type(), vector.lanes))


def broadcast(builder: Any, value: Any, lanes: int) -> Any:
    """Emit a vector with one value in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, lanes)(None))


def call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    """Emit a call to one of LLVM's lane-by-lane functions."""
    vector = vectors[0].type
    signature = ir.FunctionType(vector, [vector] * len(vectors))
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), vectors)


def _teach(function: Any, count: int, emit: Callable[..., Any], *, compares: bool = False) -> None:
    """Make `function` of `count` arguments work on vectors, by `emit`. Plain numbers among them fill every lane."""

    def floats(arguments: Any) -> Any:
        return next((kind for kind in arguments if isinstance(kind, Vector) and kind.element != types.boolean), None)

    def typer(a: Any, b: Any = None, c: Any = None) -> Any:
        vector = floats((a, b, c))
        return Vector(types.boolean, vector.lanes) if vector and compares else vector

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = floats(signature.args)
        return emit(builder, *(
            value if isinstance(kind, Vector)
            else broadcast(builder, context.cast(builder, value, kind, vector.element), vector.lanes)
            for kind, value in zip(signature.args, values, strict=True)
        ))  # fmt: skip

    typers = {1: lambda a: typer(a), 2: lambda a, b: typer(a, b), 3: lambda a, b, c: typer(a, b, c)}
    type_callable(function)(lambda context: typers[count])
    lower_builtin(function, Vector, *[types.Any] * (count - 1))(lower)
    if count == 2:
        lower_builtin(function, types.Number, Vector)(lower)


def _exponent_bits(builder: Any, k: Any) -> Any:
    """Adding 2ᵐ to k + bias leaves that sum in the last bits of the m-bit mantissa. A shift makes it the exponent."""
    bits, mantissa, bias = (32, 23, 127) if k.type.element == ir.FloatType() else (64, 52, 1023)
    integers = ir.VectorType(ir.IntType(bits), k.type.count)
    shifted = builder.bitcast(builder.fadd(k, k.type([2.0**mantissa + bias] * k.type.count)), integers)
    return builder.bitcast(builder.shl(shifted, integers([mantissa] * k.type.count)), k.type)


_teach(operator.add, 2, ir.IRBuilder.fadd)
_teach(operator.iadd, 2, ir.IRBuilder.fadd)
_teach(operator.sub, 2, ir.IRBuilder.fsub)
_teach(operator.mul, 2, ir.IRBuilder.fmul)
_teach(operator.truediv, 2, ir.IRBuilder.fdiv)
_teach(operator.neg, 1, ir.IRBuilder.fneg)
_teach(operator.lt, 2, lambda builder, a, b: builder.fcmp_ordered("<", a, b), compares=True)
_teach(abs, 1, lambda builder, x: call_llvm(builder, "fabs", x))
_teach(nearest, 1, lambda builder, x: call_llvm(builder, "rint", x))
_teach(where, 3, ir.IRBuilder.select)
_teach(two_to_the, 1, _exponent_bits)


def _choice(x: Vector) -> int:
    return 0 if x.element == numba.float32 else 1


type_callable(by_precision)(lambda context: lambda x, choices: choices[_choice(x)])
lower_builtin(by_precision, Vector, types.BaseTuple)(
    lambda context, builder, signature, values: builder.extract_value(values[1], _choice(signature.args[0]))
)

type_callable(rows)(lambda context: lambda jet: jet.copy(ndim=2) if jet.layout == "C" else None)
type_callable(flat)(lambda context: lambda jet: types.Array(Vector(jet.dtype), 2, "C", aligned=False))


@lower_builtin(rows, types.Array)
@lower_builtin(flat, types.Array)
def _view(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.return_type
    jet, view = (
        context.make_array(signature.args[0])(context, builder, values[0]),
        context.make_array(kind)(context, builder),
    )
    channels, points, units = cgutils.unpack_tuple(builder, jet.shape)
    if isinstance(kind.dtype, Vector):
        shape = [channels, builder.udiv(builder.mul(points, units), units.type(kind.dtype.lanes))]
    else:
        shape = [builder.mul(channels, points), units]
    size = units.type(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    data = builder.bitcast(jet.data, view.data.type)
    return populate_array(view, data, shape, [builder.mul(shape[1], size), size], size, meminfo=None)._getvalue()

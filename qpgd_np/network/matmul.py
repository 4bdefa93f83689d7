"""The matrix product, where nearly all of the time goes.

`matmul` says what it computes. The rest of this file is the same product in LLVM's vector instructions, which
kernels get in its place: on matrices this small, BLAS spends too long preparing.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload

from qpgd_np.network.jit import OPTIONS, compiled
from qpgd_np.network.vectors import REGISTER_BYTES, Array, broadcast, call_llvm

# A block of the result, ROWS × VECTORS registers, stays in registers while its sums run.
ROWS, VECTORS = 4, {64: 4, 32: 3, 16: 2}[REGISTER_BYTES]


def matmul(c: Array, a: Array, b: Array, add: bool) -> None:
    """Set c to a·b, or add a·b to it.

    The rows of b and c must be contiguous and a whole number of vectors long. Any view will do for a.
    """
    c[:] = np.dot(a, b) + (c if add else 0)


@overload(matmul, jit_options=OPTIONS, strict=False)
def _in_kernels(c: Any, a: Any, b: Any, add: Any) -> Any:
    return lambda c, a, b, add: _product(_strided(c), _strided(a), _strided(b), bool(add))


@intrinsic
def _strided(typing: Any, array: Any) -> Any:
    """Forget an array's layout, so that one compiled product serves all callers."""
    return array.copy(layout="A")(array), lambda context, builder, signature, values: values[0]


@compiled
def _product(c: Array, a: Array, b: Array, add: bool) -> None:
    lanes = REGISTER_BYTES // c.itemsize
    j = 0
    while j < c.shape[1]:
        left = (c.shape[1] - j) // lanes
        vectors = left - 2 if left == VECTORS + 1 > 3 else min(left, VECTORS)  # one vector alone is slow
        _panel(c[:, j:], a, b[:, j:], vectors, add)
        j += vectors * lanes


@intrinsic
def _panel(typing: Any, c: Any, a: Any, b: Any, vectors: Any, add: Any) -> Any:
    """Compute the first `vectors` vectors of every row of c, in blocks of ROWS rows and then of single rows."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        matrices = [context.make_array(signature.args[k])(context, builder, values[k]) for k in range(3)]
        rows = builder.extract_value(matrices[0].shape, 0)
        whole = builder.sub(rows, builder.urem(rows, rows.type(ROWS)))
        for count in range(1, VECTORS + 1):
            with builder.if_then(builder.icmp_signed("==", values[3], values[3].type(count))):
                for first, last, height in (rows.type(0), whole, ROWS), (whole, rows, 1):
                    with cgutils.for_range_slice(builder, first, last, rows.type(height)) as (i, _):
                        _block(builder, matrices, c.dtype.bitwidth, i, height, count, values[4])

    return numba.void(c, a, b, numba.intp, numba.boolean), generate


def _block(builder: Any, matrices: list[Any], bits: int, i: Any, height: int, count: int, add: Any) -> None:
    """Emit c[i + r, v] (+)= Σₖ a[i + r, k]·b[k, v] for `height` rows r and `count` vectors v."""
    c, a, b = matrices
    lanes = 8 * REGISTER_BYTES // bits
    scalar = c.data.type.pointee
    vector = ir.VectorType(scalar, lanes)

    def address(matrix: Any, row: Any, offset: Any, of: Any) -> Any:
        offset = builder.add(builder.mul(row, builder.extract_value(matrix.strides, 0)), offset)
        return builder.bitcast(builder.gep(builder.bitcast(matrix.data, cgutils.voidptr_t), [offset]), of.as_pointer())

    rows = [builder.add(i, i.type(r)) for r in range(height)]
    offsets = [i.type(v * REGISTER_BYTES) for v in range(count)]
    sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in offsets] for _ in rows]
    cells = [(address(c, rows[r], offsets[v], vector), sums[r][v]) for r in range(height) for v in range(count)]
    with builder.if_then(add):
        for target, total in cells:
            builder.store(builder.load(target, align=4), total)
    with cgutils.for_range(builder, builder.extract_value(a.shape, 1)) as k:
        right = [builder.load(address(b, k.index, offset, vector), align=4) for offset in offsets]
        column = builder.mul(k.index, builder.extract_value(a.strides, 1))
        for row, totals in zip(rows, sums, strict=True):
            left = broadcast(builder, builder.load(address(a, row, column, scalar)), lanes)
            for factor, total in zip(right, totals, strict=True):
                builder.store(call_llvm(builder, "fmuladd", left, factor, builder.load(total)), total)
    for target, total in cells:
        builder.store(builder.load(total), target, align=4)

"""Expressions as a NumPy function."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from qpgd_np.pinn.term import Array
from qpgd_np.symbolic.known import Known
from qpgd_np.symbolic.numpy_function import numpy_function


class Program:
    """Takes a value for each of `inputs` and returns a value for each of `outputs`. Values are numbers or columns."""

    def __init__(self, inputs: Sequence[sp.Symbol], outputs: Sequence[sp.Expr]) -> None:
        calls = sorted({call for output in outputs for call in output.atoms(Known)}, key=sp.default_sort_key)
        results = {call: sp.Dummy(real=True) for call in calls}
        self._calls = [(type(call), Program(inputs, call.args)) for call in calls]
        self._function = numpy_function([*inputs, *results.values()], [output.xreplace(results) for output in outputs])

    def __call__(self, *values: Any) -> list[Any]:
        given = [
            function.data(function.axes, *np.broadcast_arrays(*map(np.atleast_1d, arguments(*values))))
            for function, arguments in self._calls
        ]
        return self._function(*values, *given)

    def columns(self, rows: Array, *more: Any) -> Array:
        """Return the outputs side by side, where the inputs are the columns of `rows` and then `more`.

        A value that does not exist, or is not real, comes back as NaN.
        """
        with np.errstate(all="ignore"):
            outputs = self(*rows.T, *more)
        table = np.empty((len(rows), len(outputs)))
        for column, output in zip(table.T, outputs, strict=True):
            column[:] = np.where(np.imag(output), np.nan, np.real(output)) if np.iscomplexobj(output) else output
        return table

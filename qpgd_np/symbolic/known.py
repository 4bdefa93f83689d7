"""Given data inside an expression: a Python function, or a table to interpolate."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import sympy as sp
lazy from scipy.interpolate import NdBSpline, PchipInterpolator

from qpgd_np.pinn.table import read_table
from qpgd_np.pinn.term import Array

Axes = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class FunctionData:
    """A user's function of arrays."""

    name: str
    function: Callable[..., Any]

    def __call__(self, axes: Axes, *arguments: Array) -> Array:
        if axes:
            raise ValueError(
                f"The Python function {self.name} is differentiated, but only its values are known. Write it in "
                "SymPy, or give `known` a table of its values."
            )
        try:
            values = np.asarray(self.function(*(argument.copy() for argument in arguments)))
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"The function {self.name} must take {len(arguments)} NumPy array(s), but it raised {error!r}. "
                "Wrap a function of single numbers in np.vectorize."
            ) from error
        count = len(arguments[0])
        if values.dtype.kind not in "biuf" or values.shape not in ((), (count,), (count, 1)):
            raise ValueError(
                f"The function {self.name} must return one real number for each of {count} points, not "
                f"{values.dtype} of shape {values.shape}."
            )
        return np.broadcast_to(values.astype(float).ravel(), count)


@dataclass(frozen=True, eq=False)
class GridData:
    """Values on a grid. Along one axis they are joined by cubics that never overshoot, and along several by lines."""

    name: str
    grid: Sequence[Array]
    values: Array

    def __call__(self, axes: Axes, *arguments: Array) -> Array:
        orders = np.bincount(np.array(axes, int), minlength=len(self.grid))
        if len(self.grid) > 1 and orders.max() > 1:
            raise ValueError(f"The table {self.name} is joined by lines and has no second derivative. Use SymPy.")
        given = np.column_stack(arguments)
        held = np.clip(given, [knots[0] for knots in self.grid], [knots[-1] for knots in self.grid])
        values = self._spline(held[:, 0], nu=orders[0]) if len(self.grid) == 1 else self._spline(held, nu=orders)
        return np.where((held != given)[:, list(axes)].any(axis=1), 0.0, values)

    @cached_property
    def _spline(self) -> Any:
        if len(self.grid) == 1:
            return PchipInterpolator(self.grid[0], self.values)
        return NdBSpline(tuple(np.pad(knots, 1, mode="edge") for knots in self.grid), self.values, k=1)


class Known(sp.Function):
    """The SymPy face of given data, or of their derivative along `axes`."""

    data: ClassVar[FunctionData | GridData]
    axes: ClassVar[Axes]
    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return known_function(self.data, (*self.axes, argindex - 1))(*self.args)

    def _eval_evalf(self, prec: int) -> None:
        """SymPy would otherwise look the name up in mpmath."""

    def _hashable_content(self) -> tuple[Any, ...]:
        """Tell apart data of the same name, which SymPy's ordering would take for equal."""
        return (*self.args, id(self.data))


def known_function(data: FunctionData | GridData, axes: Axes = ()) -> type[Known]:
    """Return the SymPy function that stands for the data. The same data and axes give the same function."""
    made, axes = vars(data).setdefault("_functions", {}), tuple(sorted(axes))
    if axes not in made:
        made[axes] = type(data.name + "′" * len(axes), (Known,), {"data": data, "axes": axes})
    return made[axes]


def known(
    function_or_table: Any, *symbols: sp.Symbol, columns: Mapping[Any, str | float] | None = None, name: str = ""
) -> sp.Expr:
    """Return an expression whose values come from a Python function or from a table.

    Parameters
    ----------
    function_or_table
        A function that takes one NumPy array for each symbol. Or a path or mapping of columns, with one column for
        each symbol and one called "value". With several symbols its rows must fill a grid.
    columns
        Other names for a table's columns, as in `Measurements`.
    name
        What messages call it, and how `load` asks for a function. The default is the function's own name.

    Examples
    --------
    >>> t = sp.Symbol("t")
    >>> 2 * known({"t": [0, 1, 2], "value": [20, 25, 22]}, t, name="inlet")
    2*inlet(t)
    """
    if not symbols or not all(isinstance(symbol, sp.Symbol) for symbol in symbols) or len({*symbols}) < len(symbols):
        raise TypeError(f"known needs the distinct symbols that the data depend on, as in known(f, t), not {symbols}.")
    if not isinstance(name, str):
        raise TypeError(f"name must be text, not {name!r}.")
    if isinstance(function_or_table, sp.Basic):
        raise TypeError(f"{function_or_table} is in SymPy already. Use it as it is, without `known`.")
    if not callable(function_or_table):
        data = _grid_data(name or "table", function_or_table, [symbol.name for symbol in symbols], columns)
        return known_function(data)(*symbols)
    if columns is not None:
        raise TypeError("columns renames a table's columns, and a function has none. Leave it out.")
    own = function_or_table.__name__ if inspect.isroutine(function_or_table) else "function"
    return known_function(FunctionData(name or own.replace("<lambda>", "function"), function_or_table))(*symbols)


def _grid_data(name: str, source: Any, coordinates: list[str], columns: Mapping[Any, str | float] | None) -> GridData:
    table = read_table(source, coordinates, ("value", name), columns)
    grid, places = zip(*(np.unique(column, return_inverse=True) for column in table.points.T), strict=True)
    shape = tuple(map(len, grid))
    if min(shape) < 2:
        raise ValueError(f"{table.name} needs two values of {coordinates[np.argmin(shape)]} to interpolate between.")
    if math.prod(shape) > len(table.values):
        raise ValueError(
            f"The rows of {table.name} do not fill a grid in ({', '.join(coordinates)}). For scattered points, give "
            "`known` a function that interpolates them, or fit a field to them with Measurements."
        )
    cells, first = np.unique(np.ravel_multi_index(places, shape), return_index=True)
    if len(cells) < len(table.values):
        again = int(np.setdiff1d(np.arange(len(table.values)), first)[0])
        raise ValueError(f"{table.where(again)} repeats an earlier row's point. Average the two, or remove one.")
    return GridData(name, grid, table.values[first].reshape(shape))

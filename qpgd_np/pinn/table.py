"""A table of measurements, from a file or from columns in memory."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qpgd_np.pinn.delimited import MAX_ROWS, Rows, read_columns
from qpgd_np.pinn.headers import Wanted, locate
from qpgd_np.pinn.numerals import Column, parse
from qpgd_np.pinn.term import Array

_IN_MEMORY = "the table"


@dataclass(frozen=True)
class Table:
    """N readings: `points` (N, d), `values` (N,), and `sigma` (N,) if the table gives it.

    `dropped` counts the rows that had no reading. `rows` has each reading's line in the file `name`, or its
    position in the columns given, counted from 1.
    """

    points: Array
    values: Array
    sigma: Array | None
    dropped: int
    name: str
    rows: Rows

    def where(self, i: int) -> str:
        """Return where the user finds the i-th reading, such as "probes.csv, row 7"."""
        return f"{self.name}, row {self.rows[i]}"


def read_table(
    source: Any,
    coordinates: Sequence[str],
    reading: Sequence[str] = ("value",),
    columns: Mapping[str, str | float] | None = None,
    *,
    allow_nan: bool = True,
) -> Table:
    """Read measurements, and drop the rows that have no reading.

    Parameters
    ----------
    source
        The path of a text file, or a mapping from names to columns, such as a DataFrame.
    coordinates
        The names of the columns of `Table.points`, in order.
    reading
        The names that the reading's column may have.
    columns
        For a coordinate, "value" or "sigma": the column's name in the table, or a number that holds for all rows.
    allow_nan
        Whether a reading spelt NaN counts as an empty cell. If not, it is an error.

    Examples
    --------
    >>> table = read_table({"Time (s)": [0, 1, 2], "T": [20.5, None, 21.0]}, ["x", "t"], ["T"], {"x": 60, "t": "time"})
    >>> table.points.tolist(), table.values.tolist(), table.dropped
    ([[60.0, 0.0], [60.0, 2.0]], [20.5, 21.0], 1)
    """
    wanted, constants = _requests(coordinates, reading, {} if columns is None else columns)
    if isinstance(source, str | os.PathLike):
        path = Path(os.path.expanduser(source))
        if any(sign in str(path) for sign in "\0\n\r"):
            raise ValueError("The table must be the path of a file, not its text. Save the text to a file first.")
        name, (found, rows) = str(path), read_columns(path, wanted)
    else:
        name, (found, rows) = _IN_MEMORY, _take_columns(source, wanted)
    if "sigma" in found and found["sigma"].empty.all():  # a template's column that was never filled in
        del found["sigma"]
    for key, constant in constants.items():
        found[key] = Column(np.full(len(rows), constant), np.zeros(len(rows), dtype=bool))

    keep = ~(np.isnan(found["value"].numbers) if allow_nan else found["value"].empty)
    if not keep.any():
        raise ValueError(f"{name} has no row with a reading. Check that the right column is read as 'value'.")
    kept = {key: column.numbers[keep] for key, column in found.items()}
    points = np.empty((len(kept["value"]), len(coordinates)))
    for axis, key in enumerate(coordinates):
        points[:, axis] = kept[key]
    table = Table(points, kept["value"], kept.get("sigma"), int((~keep).sum()), name, rows[keep])
    for key, numbers in kept.items():
        _check(key, numbers, found[key].empty[keep], table.where)
    return table


def _requests(
    coordinates: Sequence[str], reading: Sequence[str], columns: Mapping[str, str | float]
) -> tuple[list[Wanted], dict[str, float]]:
    """Return the columns to look for, and the constants that stand in for the others."""
    if not isinstance(columns, Mapping):
        raise TypeError(f"columns must be a mapping such as {{'value': 'Temp P'}}, not a {type(columns).__name__}.")
    if clash := {"value", "sigma"}.intersection(coordinates):
        raise ValueError(f"A coordinate cannot be called {clash.pop()!r}: a table uses that name itself. Rename it.")
    names = {key: (key,) for key in coordinates} | {"value": tuple(reading), "sigma": ("sigma", "σ")}
    chosen: dict[str, tuple[str, ...]] = {}
    constants: dict[str, float] = {}
    for symbol, choice in columns.items():
        key = str(symbol)
        if key not in names:
            raise ValueError(f"columns has the unknown key {key!r}. Its keys can be {', '.join(names)}.")
        if isinstance(choice, str):
            chosen[key] = (choice,)
        elif isinstance(choice, bool) or not isinstance(choice, Real):
            raise TypeError(f"columns[{key!r}] must be a column's name or a number, not a {type(choice).__name__}.")
        elif not math.isfinite(choice) or (key == "sigma" and choice <= 0):
            raise ValueError(f"columns[{key!r}] is {choice}. A constant must be finite, and sigma must be positive.")
        else:
            constants[key] = float(choice)
    wanted = [Wanted(key, chosen.get(key, names[key]), key in chosen) for key in names if key not in constants]
    if not any(column.required for column in wanted):
        raise ValueError("columns makes every coordinate and the value a constant. Take at least one from the table.")
    return wanted, constants


def _take_columns(source: Any, wanted: Sequence[Wanted]) -> tuple[dict[str, Column], Rows]:
    if isinstance(source, np.ndarray) and source.dtype.names:
        source = {name: source[name] for name in source.dtype.names}
    if not hasattr(source, "keys"):
        raise TypeError(
            f"The table must be a path or a mapping from names to columns, not a {type(source).__name__}. "
            "For an array a, write {'x': a[:, 0], 'value': a[:, 1]}."
        )
    titles = list(source.keys())
    positions = locate([str(title) for title in titles], wanted, _IN_MEMORY)
    found = {key: _as_column(source[titles[i]], str(titles[i])) for key, i in positions.items()}
    lengths = {key: len(column.numbers) for key, column in found.items()}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{key} has {length}" for key, length in lengths.items())
        raise ValueError(f"{_IN_MEMORY}: the columns differ in length ({listed}). Give a constant through `columns`.")
    return found, np.arange(1, max(lengths.values()) + 1)


def _as_column(given: Any, title: str) -> Column:
    place = f"{_IN_MEMORY}, column {title!r}"
    try:
        cells = np.atleast_1d(np.asarray(given))
    except ValueError:
        raise ValueError(f"{place}: its entries differ in shape. Give one number for each row.") from None
    if cells.shape[1:] not in ((), (1,)):
        raise ValueError(f"{place}: its shape is {cells.shape}. Give shape (N,) or (N, 1), for example with ravel().")
    if len(cells) > MAX_ROWS:
        raise ValueError(f"{place}: it is past the limit of {MAX_ROWS:,} rows. Average or thin the readings.")
    cells = cells.ravel()
    if cells.dtype.kind in "OUT":
        texts = ["" if cell is None else str(cell) for cell in cells.tolist()]
        column = parse(texts, ".", lambda i: f"{_IN_MEMORY}, row {i + 1}, column {title!r}")
    elif cells.dtype.kind in "iuf":
        column = Column(cells.astype(float), np.zeros(len(cells), dtype=bool))
    else:
        raise TypeError(f"{place}: it holds {cells.dtype}. Convert it to real numbers, such as seconds for a time.")
    if isinstance(given, np.ma.MaskedArray):
        masked = np.ma.getmaskarray(given).ravel()
        return Column(np.where(masked, np.nan, column.numbers), column.empty | masked)
    return column


def _check(key: str, numbers: Array, empty: NDArray[np.bool_], where: Callable[[int], str]) -> None:
    valid = np.isfinite(numbers) & (numbers > 0 if key == "sigma" else True)
    if not valid.all():
        i = int(np.argmin(valid))
        state = "missing" if empty[i] else "NaN" if np.isnan(numbers[i]) else f"{numbers[i]:g}"
        need = "positive, finite" if key == "sigma" else "finite"
        raise ValueError(f"{where(i)}: {key} is {state}. Give a {need} number, or remove the row.")

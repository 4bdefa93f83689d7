"""The record of a run, step by step."""

from array import array
from collections.abc import Iterator, Mapping

import numpy as np

from qpgd_np.law.protocols import Vector

Columns = Mapping[str, Mapping[str, Vector]]


class History(Mapping[str, Vector]):
    """`history[name]` is a term's loss at each step. `.losses`, `.weights` and `.unknowns` are such tables, by name."""

    def __init__(self, columns: Columns | None = None) -> None:
        self._columns: dict[str, dict[str, array[float]]] = {"losses": {}, "weights": {}, "unknowns": {}}
        for table, series in (columns or {}).items():
            self._columns[table] = {name: array("d", values) for name, values in series.items()}

    def record(self, step: int, **tables: Mapping[str, float]) -> None:
        """Make these the numbers of step `step`, counted from 1. A name that an earlier step lacked is NaN there."""
        for table, numbers in tables.items():
            columns = self._columns[table]
            for name, number in numbers.items():
                column = columns.setdefault(name, array("d"))
                column.extend([np.nan] * (step - len(column)))
                column[step - 1] = number

    def cut(self, steps: int) -> None:
        """Forget what came after so many steps."""
        for table in self._columns.values():
            for column in table.values():
                del column[steps:]

    def columns(self) -> Columns:
        """Return all three tables."""
        return {table: self._table(table) for table in self._columns}

    @property
    def losses(self) -> dict[str, Vector]:
        """Each term's loss where each step started."""
        return self._table("losses")

    @property
    def weights(self) -> dict[str, Vector]:
        """Each term's weight in each step. A constraint's weight is its α."""
        return self._table("weights")

    @property
    def unknowns(self) -> dict[str, Vector]:
        """Each unknown number after each step."""
        return self._table("unknowns")

    def _table(self, table: str) -> dict[str, Vector]:
        return {name: np.array(column) for name, column in self._columns[table].items()}

    def __getitem__(self, name: str) -> Vector:
        return np.array(self._columns["losses"][name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns["losses"])

    def __len__(self) -> int:
        return len(self._columns["losses"])

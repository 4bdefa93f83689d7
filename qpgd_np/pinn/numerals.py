"""Numbers as people and spreadsheets spell them."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qpgd_np.pinn.headers import excerpt

OTHER_MARK = {".": ",", ",": "."}
_NOT_AVAILABLE = {"na", "n/a", "#n/a", "<na>", "null", "none"}
_NUMERAL = re.compile(r"[+-]?[.,]?\d[\d.,' ]*(?<!,)([eEdD][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,' ])\d{3}(\1\d{3})*(\.\d*)?")
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019\xa0\u202f\u2009", "--'   ") | {
    code: code - 0xFEE0
    for code in range(0xFF01, 0xFF5F)  # full-width signs and digits
}
_SWAP_MARKS = bytes.maketrans(b",.", b".,")


@dataclass(frozen=True)
class Column:
    """A column as numbers. A cell that holds none is NaN, and `empty` tells the blank ones from those spelt NaN."""

    numbers: NDArray[np.float64]
    empty: NDArray[np.bool_]


def _plain(cell: str) -> str:
    return cell.translate(_TYPOGRAPHY).partition(" #")[0].strip()


def is_numeral(cell: str) -> bool:
    """Tell whether the cell looks like a number, with either decimal mark."""
    return _NUMERAL.fullmatch(_plain(cell)) is not None


def with_points(text: str, mark: str) -> str:
    """Swap commas and points if the decimal mark is a comma."""
    return text if mark == "." else text.encode().translate(_SWAP_MARKS).decode()


def decimal_mark(cells: Iterable[tuple[int, str]], usual: str, name: str) -> str:
    """Return the mark of the first (row, cell) that can be read in one way only, or else the usual mark."""
    doubt = None
    for row, cell in cells:
        if ("." not in cell and "," not in cell) or not is_numeral(cell):
            continue
        cell = _plain(cell)
        marks = re.findall("[.,]", cell)
        if not marks:
            continue
        if not _THOUSANDS.fullmatch(cell):
            return marks[-1] if marks.count(marks[-1]) == 1 else OTHER_MARK[marks[-1]]
        if marks != [usual] and doubt is None:
            doubt = row, cell
    if doubt is not None:
        row, cell = doubt
        raise ValueError(
            f"{name}, row {row}: {cell!r} is ambiguous: it could be {cell.replace(',', '.')} or "
            f"{re.sub('[.,]', '', cell)}. Write {cell}0 if the mark is decimal, or save without thousands separators."
        )
    return usual


def _number(cell: str, mark: str) -> float:
    if "_" not in cell and OTHER_MARK[mark] not in cell:
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            pass
    text = with_points(_plain(cell), mark)
    if not text or text.casefold() in _NOT_AVAILABLE:
        return math.nan
    # A lone 1,234 among numbers such as 0.5 may be a slip of the decimal mark, so it is not taken for 1234.
    if _GROUPED.fullmatch(text) and not _THOUSANDS.fullmatch(text):
        text = re.sub("[,' ]", "", text)
    if "_" in text:  # Python would read 1_0 as 10
        raise ValueError(text)
    return float(re.sub(r"(?<=[\d.])[dD](?=[+-]\d)", "e", text))


def parse(cells: Sequence[str], mark: str, place: Callable[[int], str]) -> Column:
    """Read a column of cells. `place`(i) names the i-th in an error."""
    numbers = []
    for i, cell in enumerate(cells):
        try:
            numbers.append(_number(cell, mark))
        except ValueError:
            raise ValueError(f"{place(i)}: {_complaint(cell.strip(), mark)}") from None
    return Column(np.array(numbers, dtype=float), np.array([not cell.strip() for cell in cells], dtype=bool))


def _complaint(cell: str, mark: str) -> str:
    if is_numeral(cell) and OTHER_MARK[mark] in cell:
        return (
            f"{excerpt(cell)} is ambiguous where the decimal mark is {mark!r}. "
            "Use that mark throughout, and no thousands separators."
        )
    return f"{excerpt(cell)} is not a number. Correct it, or remove the row."

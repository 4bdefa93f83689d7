"""Reading the wanted columns of a text file."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from qpgd_np.pinn.headers import Wanted, excerpt
from qpgd_np.pinn.layout import SPACES, Layout, filled_rows, find_layout, split
from qpgd_np.pinn.numerals import OTHER_MARK, Column, decimal_mark, is_numeral, parse, with_points

MAX_BYTES = 500_000_000
MAX_ROWS = 10_000_000
# A header is too little text to tell code pages apart. Latin-1 takes any other, and leaves ASCII as it is.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "latin_1"]
_BLOCK = 500
_SUMMARY = re.compile(r"\W*((grand )?totals?|sum|mean|average|median)\b", re.IGNORECASE)

Rows = NDArray[np.intp]


def read_columns(path: Path, wanted: Sequence[Wanted]) -> tuple[dict[str, Column], Rows]:
    """Return the wanted columns by key, and each row's line number in the file."""
    name = str(path)
    lines = _lines(path)
    layout = find_layout(lines, wanted, name)
    rows = list(filled_rows(lines, layout.start))
    if not rows:
        raise ValueError(f"{name} has no rows below its header. Add one row for each reading.")
    lines = [lines[row - 1] for row in rows]
    for row, line in zip(rows[-5:], lines[-5:], strict=True):
        if _SUMMARY.match(line) and not _SUMMARY.match(lines[0]):
            raise ValueError(f"{name}, row {row}: {excerpt(line)} looks like a summary. Remove it, or start it with #.")
    mark = _mark(lines, rows, layout, name)
    return _read_regular(lines, rows, layout, mark) or _read_by_cell(lines, rows, layout, mark, name)


def _lines(path: Path) -> list[str]:
    too_large = (
        f"{path} is past the limit of {MAX_BYTES // 10**6} MB and {MAX_ROWS:,} rows. Average or thin the readings."
    )
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the path of the file that holds the readings.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(too_large)
        with path.open("rb") as file:
            data = file.read() if path.is_file() else file.read(MAX_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    if len(data) > MAX_BYTES or max(data.count(b"\n"), data.count(b"\r")) > MAX_ROWS + 1:
        raise ValueError(too_large)
    decoded = from_bytes(data, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise ValueError(f"{path} is not text in a known encoding. Save it as CSV in UTF-8.")
    if not text or text.isspace():
        raise ValueError(f"{path} is empty. It needs a header and one row for each reading.")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _records(lines: list[str], rows: list[int], layout: Layout, name: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line number and cells. A quoted cell may run over several lines."""
    delimiter = layout.delimiter
    if delimiter == SPACES:
        yield from ((row, split(line, delimiter)) for row, line in zip(rows, lines, strict=True))
        return
    reader = csv.reader(
        (line.rstrip(" ") + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    done = 0
    try:
        for cells in reader:
            if reader.line_num > done + 1 and _swallows_rows(lines[done : reader.line_num], layout):
                raise csv.Error("a quoted cell runs into the next row")
            yield rows[done], cells
            done = reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"{name}, row {rows[done]}: the row cannot be split ({excerpt(str(error))}). Check its quotation marks."
        ) from None


def _swallows_rows(lines: list[str], layout: Layout) -> bool:
    """Tell whether stray quotes, such as ditto marks, have joined lines that are rows of their own."""
    return sum(layout.fits(line.replace('"', "")) for line in lines) > 1


def _mark(lines: list[str], rows: list[int], layout: Layout, name: str) -> str:
    """Return the file's decimal mark. Semicolons usually go with decimal commas."""
    usual = "," if layout.delimiter == ";" else "."
    sign = '"' if layout.delimiter == "," else OTHER_MARK[usual]
    if not any(sign in line for line in lines):
        return usual
    cells = (
        (row, cells[position])
        for row, cells in _records(lines, rows, layout, name)
        for position in layout.positions.values()
        if position < len(cells)
    )
    return decimal_mark(cells, usual, name)


def _read_regular(
    lines: list[str], rows: list[int], layout: Layout, mark: str
) -> tuple[dict[str, Column], Rows] | None:
    """Read with NumPy's C parser, or return None if any row needs a closer look."""
    delimiter = with_points(layout.delimiter, mark)
    if mark != ".":
        lines = with_points("\n".join(lines), mark).split("\n")
    # Naming every column, wanted or not, makes NumPy check the length of each row.
    dtype = [(str(i), "f8" if i in layout.positions.values() else "U1") for i in range(len(layout.header))]
    try:
        table = np.loadtxt(
            lines, dtype, comments=None, delimiter=None if delimiter == SPACES else delimiter, quotechar='"', ndmin=1
        )
    except ValueError:
        return None
    if len(table) != len(rows):
        return None
    empty = np.zeros(len(rows), dtype=bool)
    return {key: Column(table[str(i)], empty) for key, i in layout.positions.items()}, np.array(rows)


def _read_by_cell(
    lines: list[str], rows: list[int], layout: Layout, mark: str, name: str
) -> tuple[dict[str, Column], Rows]:
    """Read rows with gaps and unusual numbers, or name the first cell that makes no sense."""
    width = len(layout.header)
    first = (cells for _, cells in islice(_records(lines, rows, layout, name), _BLOCK))
    ends_in_number = any(len(cells) == width and is_numeral(cells[-1]) for cells in first)
    records = _records(lines, rows, layout, name)
    parts: dict[str, list[Column]] = {key: [] for key in layout.positions}
    starts: list[int] = []
    while block := list(islice(records, _BLOCK)):
        table = [
            cells if len(cells) == width else _fitted(cells, layout, ends_in_number, f"{name}, row {row}")
            for row, cells in block
        ]
        starts += [row for row, _ in block]
        for key, position in layout.positions.items():

            def place(i: int, title: str = layout.header[position]) -> str:
                return f"{name}, row {block[i][0]}, column {excerpt(title.strip())}"

            parts[key].append(parse([cells[position] for cells in table], mark, place))
    columns = {
        key: Column(np.concatenate([part.numbers for part in column]), np.concatenate([part.empty for part in column]))
        for key, column in parts.items()
    }
    return columns, np.array(starts)


def _fitted(cells: list[str], layout: Layout, ends_in_number: bool, place: str) -> list[str]:
    """Cut or pad a row to the header's length, unless its cells may have slipped into other columns."""
    width = len(layout.header)
    extra = "".join(cells[width:]).strip()
    if extra and not extra.startswith("#"):
        advice = f"Look for a stray {'space' if layout.delimiter == SPACES else repr(layout.delimiter)}"
        advice += ", or save decimal commas with semicolons between the cells" * (layout.delimiter == ",")
    elif len(cells) < width and layout.delimiter == SPACES:
        advice = "Spaces do not show which one is missing: write NaN in its place, or remove the row"
    elif layout.positions.get("value", -1) < len(cells) < width and ends_in_number:
        advice = f"Keep the {layout.delimiter!r} of an empty cell"
    else:
        return cells[:width] + [""] * (width - len(cells))
    raise ValueError(f"{place}: the header has {width} cells and this row has {len(cells)}. {advice}.")

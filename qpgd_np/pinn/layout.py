"""How a text table is laid out: which line is its header, and what separates its cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from qpgd_np.pinn.headers import Wanted, locate, matches
from qpgd_np.pinn.numerals import is_numeral

MAX_PREAMBLE = 1000
SPACES = " "
_DELIMITERS = ("\t", ";", ",", "|", SPACES)
_COMMENT = re.compile(r"""\s*"?(#(?!N/A|[A-Z/0]+[!?])|%|//)""")
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_TITLE = re.compile(r'"[^"]*"|\S+(?:\s+(?:\([^)]*\)|\[[^]]*\]|/\s+\S+))?')
_STARTS_AS_NUMBER = re.compile(r"\W*(?!1/)\d")


@dataclass(frozen=True)
class Layout:
    """The header's titles, the wanted columns' positions by key, and the index of the first line of data."""

    header: list[str]
    positions: dict[str, int]
    delimiter: str
    start: int


def is_comment(line: str) -> bool:
    """Tell whether the line is a comment. A spreadsheet's #N/A or #DIV/0! is none."""
    return _COMMENT.match(line) is not None


def split(line: str, delimiter: str) -> list[str]:
    """Return the cells of one line."""
    if '"' not in line:
        return line.split(None if delimiter == SPACES else delimiter)
    if delimiter == SPACES:
        return [quoted or word for quoted, word in _WORD.findall(line)]
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]


def _headers(line: str) -> Iterator[tuple[list[str], str]]:
    """Yield each way to cut a line into titles, with the delimiter that it suggests."""
    uncommented = re.sub(r"^\s*(#+|%+|//)\s*", "", line)
    for delimiter in _DELIMITERS[:-1]:
        if delimiter in uncommented:
            yield split(uncommented, delimiter), delimiter
            if uncommented != line:  # a column may be called #
                yield split(line, delimiter), delimiter
    yield _TITLE.findall(uncommented), SPACES
    yield re.split(r"\s{2,}|\t", uncommented.strip()), SPACES


def _is_data(line: str) -> bool:
    """Tell whether at least half of the line's words are numbers."""
    words = re.findall(r'[^\s;,|"]+', line[:1000])
    return not is_comment(line) and 2 * sum(map(is_numeral, words)) >= len(words) > 0


def _filled(lines: Sequence[str], start: int) -> Iterator[int]:
    return (i for i in range(start, len(lines)) if lines[i].strip(' \t;,|"') and not is_comment(lines[i]))


def _fitting_rows(layout: Layout, lines: Sequence[str]) -> int:
    """Count, among the first rows, those with a cell for each title and no text where numbers belong."""
    count = 0
    for i in islice(_filled(lines, layout.start), 20):
        cells = split(lines[i], layout.delimiter)
        if len(cells) == len(layout.header):
            count += all(is_numeral(cells[j]) or not cells[j].strip() for j in layout.positions.values())
    return count


def _is_units(cells: Sequence[str]) -> bool:
    """Tell whether the row under the header holds units. A lone word is more likely a faulty reading."""
    if any(_STARTS_AS_NUMBER.match(cell) or cell.strip(" +-").lower() in ("nan", "inf") for cell in cells):
        return False
    return len(cells) > 1 or cells[0].strip().startswith(("(", "["))


def find_layout(lines: Sequence[str], wanted: Sequence[Wanted], name: str) -> Layout:
    """Find the header: the line that names the most wanted columns, and of several the last one before the data."""
    required = {column.key for column in wanted if column.required}
    best: list[tuple[list[str], str]] = []
    most, at = 0, -1
    for i, line in enumerate(lines[:MAX_PREAMBLE]):
        data = _is_data(line)
        if data and most == len(required):
            break
        # Without any match, the line above the first numbers is the best one to show in the message.
        could_name = any(name.casefold() in line.casefold() for column in wanted for name in column.names)
        if not line.strip(' \t;,|"') or (data and not could_name):
            continue
        cuts = [(len(required & matches(cut[0], wanted).keys()), cut) for cut in _headers(line[:100_000])]
        count = max(count for count, _ in cuts)
        if count > most or (count == most and not data and (count == len(required) or _precedes_data(lines, i))):
            best, most, at = [cut for found, cut in cuts if found == count], count, i
    if not best:
        titles = ", ".join(column.names[0] for column in wanted if column.required)
        raise ValueError(f"{name} has no header. Put a line that names the columns ({titles}) above the numbers.")

    layouts = []
    for header, suggested in best:
        try:
            positions = locate(header, wanted, f"{name}, row {at + 1}")
        except ValueError:
            if layouts:
                continue
            raise
        # numpy.savetxt leaves the header as typed, so the rows may have another delimiter.
        layouts += [Layout(header, positions, delimiter, at + 1) for delimiter in (suggested, *_DELIMITERS)]
    layout = max(layouts, key=lambda layout: _fitting_rows(layout, lines))
    first = next(_filled(lines, layout.start), None)
    if first is not None and _is_units(split(lines[first], layout.delimiter)):
        return Layout(layout.header, layout.positions, layout.delimiter, first + 1)
    return layout


def _precedes_data(lines: Sequence[str], i: int) -> bool:
    return i + 1 < len(lines) and _is_data(lines[i + 1])

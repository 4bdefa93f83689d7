"""How a text table is laid out: which line is its header, and what separates its cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from qpgd_np.pinn.headers import Wanted, locate, matches
from qpgd_np.pinn.numerals import is_numeral

SPACES = " "
_PREAMBLE_LINES = 1000
_PREAMBLE_LENGTH = 200_000
_BLANK = ' \t\f\xa0;,|"'
_NUMBER_STARTS = frozenset("0123456789-")
_DELIMITERS = ("\t", ";", ",", "|", SPACES)
_COMMENT = re.compile(r"""\s*"?(#(?!N/A|[A-Z/0]+[!?])|%|//|```)""")
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_TITLE = re.compile(r'"[^"]*"|\S+(?:\s+(?:\([^)]{0,40}\)|\[[^]]{0,40}\]|/\s+\S+))?')
_STARTS_AS_NUMBER = re.compile(r"\W*(?!1/)\d")


@dataclass(frozen=True)
class Layout:
    """The header's titles, the wanted columns' positions by key, and the number of lines above the data."""

    header: list[str]
    positions: dict[str, int]
    delimiter: str
    start: int

    def fits(self, line: str) -> bool:
        """Tell whether the line has a cell for each title, and numbers but no text in the wanted columns."""
        cells = split(line, self.delimiter)
        if len(cells) != len(self.header):
            return False
        filled = [cells[i] for i in self.positions.values() if cells[i].strip()]
        return bool(filled) and all(map(is_numeral, filled))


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


def filled_rows(lines: Sequence[str], start: int) -> Iterator[int]:
    """Yield the numbers, counted from 1, of the lines after `start` that are neither empty nor comments."""
    for row, line in enumerate(islice(lines, start, None), start + 1):
        if line[:1] in _NUMBER_STARTS or (line.strip(_BLANK) and not is_comment(line)):
            yield row


def find_layout(lines: Sequence[str], wanted: Sequence[Wanted], name: str) -> Layout:
    """Find the header. A title may mention every column too, so the rows below decide among the candidates."""
    layouts: list[Layout] = []
    nearest: tuple[tuple[int, bool], ValueError] | None = None
    for row, line in _preamble(lines):
        numbers = _is_mostly_numbers(line)
        if layouts and not is_comment(line) and (numbers or any(layout.fits(line) for layout in layouts)):
            break
        for header, suggested in _headers(line):
            try:
                positions = locate(header, wanted, f"{name}, row {row}")
            except ValueError as error:
                closeness = len(matches(header, wanted)), row < len(lines) and _is_mostly_numbers(lines[row])
                if not numbers and (nearest is None or closeness > nearest[0]):
                    nearest = closeness, error
            else:
                # numpy.savetxt leaves the header as typed, so the rows may have another delimiter.
                layouts += [Layout(header, positions, delimiter, row) for delimiter in (suggested, *_DELIMITERS)]
    if not layouts:
        titles = ", ".join(column.names[0] for column in wanted if column.required)
        advice = f"Put a line that names the columns ({titles}) above the numbers."
        raise nearest[1] if nearest else ValueError(f"{name} has no header. {advice}")

    sample = [lines[row - 1] for row in islice(filled_rows(lines, layouts[-1].start), 20)]
    layout = max(layouts, key=lambda one: (sum(map(one.fits, sample)), not is_comment(lines[one.start - 1]), one.start))
    first = next(filled_rows(lines, layout.start), None)
    if first is not None and _is_units(split(lines[first - 1], layout.delimiter), layout, wanted):
        return replace(layout, start=first)
    return layout


def _preamble(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines that may be the header."""
    length = 0
    for row, line in enumerate(lines[:_PREAMBLE_LINES], 1):
        length += len(line)
        if length <= _PREAMBLE_LENGTH and line.strip(_BLANK):
            yield row, line


def _headers(line: str) -> Iterator[tuple[list[str], str]]:
    """Yield each way to cut a line into titles, with the delimiter that it suggests."""
    uncommented = re.sub(r"^\s*(#+|%+|//)\s*", "", line)
    delimiters = [delimiter for delimiter in _DELIMITERS if delimiter != SPACES and delimiter in line]
    for delimiter in delimiters:
        yield split(uncommented, delimiter), delimiter
        if uncommented != line:  # a column may be called #
            yield split(line, delimiter), delimiter
    for titles in (_TITLE.findall(uncommented), re.split(r"\s{2,}|\t", uncommented.strip())):
        if len(titles) > 1 or not delimiters:
            yield titles, SPACES


def _is_mostly_numbers(line: str) -> bool:
    words = re.findall(r'[^\s;,|"]+', line[:1000])
    return 2 * sum(map(is_numeral, words)) > len(words)


def _is_units(cells: Sequence[str], layout: Layout, wanted: Sequence[Wanted]) -> bool:
    """Tell whether the row under the header holds units, and is neither a faulty reading nor another header."""
    if any(_STARTS_AS_NUMBER.match(cell) or cell.strip(" +-").lower() in ("nan", "inf") for cell in cells):
        return False
    if any(hits != [layout.positions.get(key)] for key, hits in matches(cells, wanted).items()):
        return False
    return len(cells) > 1 or "".join(cells).strip().startswith(("(", "["))

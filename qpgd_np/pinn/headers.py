"""Finding a table's columns by name."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

_UNIT = re.compile(r"\s*(\(.*\)|\[.*\]|\{.*\}|[/,].+|\sin\s.+)$")


@dataclass(frozen=True)
class Wanted:
    """A column to look for: its key in `columns`, the names it may have, and whether the user chose them."""

    key: str
    names: tuple[str, ...]
    chosen: bool = False

    @property
    def required(self) -> bool:
        return self.chosen or self.key != "sigma"


def excerpt(text: str, length: int = 40) -> str:
    """Quote the user's text for a message: on one line, and short."""
    return repr(text if len(text) <= length else text[:length] + "…")


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name[:200]).split()).strip("'\"")


def _bare(name: str) -> str:
    return _UNIT.sub("", name)


# From strict to lenient, so that t and T can both be columns.
_LIKENESS: tuple[Callable[[str, str], bool], ...] = (
    lambda title, name: title == name,
    lambda title, name: _bare(title) == name,
    lambda title, name: title.casefold() == name.casefold(),
    lambda title, name: _bare(title).casefold() == name.casefold(),
)


def matches(header: Sequence[str], wanted: Sequence[Wanted]) -> dict[str, list[int]]:
    """Return, by key, the positions in the header that fit best. No position serves two keys."""
    free = {position: _tidy(title) for position, title in enumerate(header)}
    found: dict[str, list[int]] = {}
    for chosen in (True, False):
        for alike in _LIKENESS:
            for column in wanted:
                if column.chosen != chosen or column.key in found:
                    continue
                names = [_tidy(name) for name in column.names]
                if hits := [i for i, title in free.items() if any(alike(title, name) for name in names)]:
                    found[column.key] = hits
                    free = {i: title for i, title in free.items() if i not in hits}
    return found


def locate(header: Sequence[str], wanted: Sequence[Wanted], place: str) -> dict[str, int]:
    """Return each wanted column's position by key, or say which one is missing or doubled."""
    found = matches(header, wanted)
    for column in wanted:
        hits = found.get(column.key, [])
        rename = f'columns={{{column.key!r}: "its name"}}'
        if len(hits) > 1:
            raise ValueError(
                f"{place}: more than one column could be {column.key!r}: {_listed([header[i] for i in hits])}. "
                f"Rename all but one, or choose with {rename}."
            )
        if not hits and column.required:
            raise ValueError(
                f"{place}: no column is named {' or '.join(map(repr, column.names))}. "
                f"The columns are {_listed(header)}. Rename one, or pass {rename}."
            )
    return {column.key: found[column.key][0] for column in wanted if column.key in found}


def _listed(titles: Sequence[str]) -> str:
    return ", ".join([excerpt(title.strip()) for title in titles[:12]] + ["…"] * (len(titles) > 12)) or "none"

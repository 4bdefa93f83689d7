"""Point sets made again from their descriptions, by the same checked calls that made them first."""

from typing import Any

from ..tree import from_tree
from .ball import Ball
from .bounds import Region
from .operations import combine
from .polygon import Polygon
from .sets import PointSet

MAX_STEPS = 300


def rebuild(data: Any) -> PointSet:
    """Return the point set that `describe` gave this data for, or raise ValueError."""
    try:
        return _rebuild(data, {})
    except (ValueError, TypeError, AttributeError, LookupError, ArithmeticError, RuntimeError) as error:
        raise ValueError(f"The saved region is damaged or foreign: {str(error)[:300]}") from None


def _rebuild(data: Any, made: dict[str, Any]) -> Any:
    """Make each distinct set once, so that the pieces of one region share it again."""
    if (key := repr(data)) not in made:
        made[key] = None
        if len(made) > MAX_STEPS:
            raise ValueError(f"it takes more than {MAX_STEPS} steps to build.")
        made[key] = _step(data, made)
    return made[key]


def _step(data: Any, made: dict[str, Any]) -> Any:
    match data:
        case ["Region", list(symbols), list(bounds)]:
            pairs = [tuple(map(from_tree, pair)) for pair in bounds]
            return Region(dict(zip(map(from_tree, symbols), pairs, strict=True)))
        case ["Ball", list(symbols), list(centre), radius]:
            return Ball(dict(zip(map(from_tree, symbols), centre, strict=True)), radius)
        case ["Polygon", list(symbols), list(vertices)]:
            return Polygon([from_tree(symbol) for symbol in symbols], vertices)
        case ["|" | "&" | "-" | "*" as operation, left, right]:
            return combine(operation, _rebuild(left, made), _rebuild(right, made))
        case ["boundary", solid]:
            return _rebuild(solid, made).boundary
        case ["lower" | "upper" | "where" as method, whole, argument]:
            return getattr(_rebuild(whole, made), method)(from_tree(argument))
    raise ValueError("it is not the description of a point set.")

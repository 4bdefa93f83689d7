"""Where each field lives, as the terms that read it tell."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from qpgd_np.pinn.term import Array
from qpgd_np.symbolic.draft import Draft, in_words
from qpgd_np.symbolic.forms import Place
from qpgd_np.symbolic.names import naming
from qpgd_np.symbolic.program import Program
from qpgd_np.symbolic.regions import Solid

ROUNDING = 1e-3  # of the box: how far outside a reading may lie, since people round the position of a probe on an edge


@dataclass(frozen=True)
class Domain:
    """A field's coordinates, a (low, high) row for each, and the regions over just those on which it is read.

    A field such as k(x) in a region of (x, t) has no region of its own, and lives on its box.
    """

    coordinates: tuple[str, ...]
    box: Array
    regions: tuple[Solid, ...]

    @property
    def half(self) -> Array:
        """Half the box's extent along each axis, or 1 where it has none."""
        half = np.ptp(self.box, axis=1) / 2
        return np.where(half > 0, half, 1.0)

    def contains(self, points: Array) -> NDArray[np.bool_]:
        """Tell which points are in the domain."""
        if not self.regions:
            return np.logical_and.reduce((self.box[:, 0] <= points) & (points <= self.box[:, 1]), axis=1)
        orders = [[self.coordinates.index(symbol.name) for symbol in region.symbols] for region in self.regions]
        inside = [region.contains(points[:, order]) for region, order in zip(self.regions, orders, strict=True)]
        return np.logical_or.reduce(inside)

    def is_near(self, points: Array) -> NDArray[np.bool_]:
        """Tell which points are in the domain, or outside by no more than rounding."""
        near = self.contains(points)
        for direction in np.ndindex((3,) * len(self.coordinates)):
            if near.all():
                break
            near[~near] = self.contains(points[~near] + 2 * ROUNDING * self.half * (np.array(direction) - 1))
        return near


def find_domains(drafts: Mapping[str, Draft]) -> dict[str, Domain]:
    """Return each field's domain. Raises if a reading or a boundary condition lies outside it."""
    uses: dict[str, list[tuple[str, Draft, Place]]] = {}
    for name, draft in drafts.items():
        for place in sorted(draft.form.places, key=lambda place: place.field):
            uses.setdefault(place.field, []).append((name, draft, place))
    if not uses:
        raise ValueError("No term has a field in it. Make one with u = sp.Function('u')(x), or use qp.minimize.")
    domains = {}
    for field, found in uses.items():
        stated = [(draft, place) for _, draft, place in found if draft.table is None]
        domains[field] = _domain(stated or [(draft, place) for _, draft, place in found])
        for name, draft, place in found:
            with naming(name):
                _require_same_order(draft, place, domains[field])
                _require_readings_inside(draft, place, domains[field])
                _require_contact(draft, place, domains[field])
    return domains


def arguments(draft: Draft, place: Place, rows: Array) -> Array:
    """Return the place's arguments at rows of the draft's points."""
    if set(place.args) <= set(draft.coordinates):
        return rows[:, [draft.coordinates.index(arg) for arg in place.args]]
    return Program(draft.coordinates, place.args).columns(rows[:, : len(draft.coordinates)])


def _domain(uses: list[tuple[Draft, Place]]) -> Domain:
    uses = sorted(uses, key=lambda use: not use[0].is_interior)
    names: list[str] = []
    for axis, args in enumerate(zip(*(place.args for _, place in uses), strict=True)):
        symbols = [arg.name for arg in args if isinstance(arg, sp.Symbol) and arg.name not in names]
        names.append(symbols[0] if symbols else f"argument{axis + 1}")
    boxes = np.array([_box(draft, place) for draft, place in uses])
    regions: dict[int, Any] = {
        id(draft.where): draft.where
        for draft, place in uses
        if draft.is_interior and list(map(str, place.args)) == names and set(place.args) == set(draft.coordinates)
    }
    box = np.column_stack([boxes[..., 0].min(axis=0), boxes[..., 1].max(axis=0)])
    return Domain(tuple(names), box, tuple(regions.values()))


def _box(draft: Draft, place: Place) -> Array:
    """Return the range of each argument. Where the probes come close to the edge of their box, they stand for it."""
    values = arguments(draft, place, draft.probes if callable(draft.points) else draft.points)
    if not np.isfinite(values).all():
        raise ValueError(f"The arguments of {place} are not finite real numbers everywhere. Check their formulas.")
    box = np.column_stack([values.min(axis=0), values.max(axis=0)])
    for axis, arg in enumerate(place.args):
        if draft.where is not None and arg in draft.coordinates:
            edges = draft.where.box[draft.coordinates.index(arg)]
            close = abs(edges - box[axis]) <= 0.05 * np.ptp(box[axis])
            box[axis] = np.where(close | draft.is_interior, edges, box[axis])
    return box


def _require_same_order(draft: Draft, place: Place, domain: Domain) -> None:
    given = tuple(map(str, place.args))
    alone = [other.field for other in draft.form.places].count(place.field) == 1
    if alone and given != domain.coordinates and sorted(given) == sorted(domain.coordinates):
        usual = Place(place.field, tuple(map(sp.Symbol, domain.coordinates)))
        raise ValueError(f"It has {place}, but another term has {usual}. Use one order of arguments everywhere.")


def _require_contact(draft: Draft, place: Place, domain: Domain) -> None:
    if domain.regions and draft.table is None and not draft.is_interior:
        points = arguments(draft, place, draft.probes[::16])
        if not domain.is_near(points).any():
            raise ValueError(
                f"It reads {place.field} at points such as {in_words(domain.coordinates, points[0])}, away from where "
                "its equations hold, so it would have no effect on them. Check which region's boundary it names."
            )


def _require_readings_inside(draft: Draft, place: Place, domain: Domain) -> None:
    if draft.table is not None:
        points = arguments(draft, place, draft.table.points)
        near = domain.is_near(points)
        if not near.all():
            first = int(np.argmin(near))
            raise ValueError(
                f"{draft.table.where(first)}: {in_words(domain.coordinates, points[first])} is outside the region of "
                f"{place.field}. Check the columns' order and units."
            )

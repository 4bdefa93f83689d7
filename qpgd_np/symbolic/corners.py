"""Finding where a field in two coordinates is not smooth, and giving it the functions that it needs there.

That is where its boundary value jumps, where a corner is blunt or re-entrant, and where a given value meets a given
flux. All geometry here is in the network's inputs.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from qpgd_np.pinn.corners import Front, Joined, Wedge
from qpgd_np.pinn.problem import Basis
from qpgd_np.pinn.term import Array, Residual, Term
from qpgd_np.symbolic.domains import Domain
from qpgd_np.symbolic.draft import Draft
from qpgd_np.symbolic.regions import Solid
from qpgd_np.symbolic.regions.corners import landmarks
from qpgd_np.symbolic.regions.cube import Mask
from qpgd_np.symbolic.scales import FieldScale

NEAR = 3e-4  # how far along an edge its value is read
JUMP = 0.01  # the least that counts, as a share of the field's size
MOST_PLACES = 16
LADDER = 1.4 ** np.arange(-9, 10)  # of diffusivities about the guess, if it is not known


@dataclass(frozen=True)
class Condition:
    """A term that reads the field just once, at the term's own points."""

    draft: Draft
    term: Term
    order: list[int]  # of the field's coordinates among the term's
    scale: FieldScale
    unknowns: Mapping[str, float]

    def rows(self, inputs: Array) -> Array:
        """Return the term's own coordinates."""
        return (self.scale.centre + self.scale.half * inputs)[:, np.argsort(self.order)]

    def residual(self, inputs: Array, shift: float = 0.0) -> Residual:
        """Return the residual of a flat field, with every unknown moved a little by `shift`."""
        rows = self.draft.completed(self.rows(inputs))
        jets = [np.zeros((len(read.channels), len(rows))) for read in self.term.reads]
        moved = {
            name: value + shift * (k + 2) ** 0.5 * (value or 1.0)
            for k, (name, value) in enumerate(self.unknowns.items())
        }
        return self.term.residual(rows, jets, moved)

    def values(self, inputs: Array) -> Array:
        """Return the boundary values that it asks for. Two that agree only at the guess do not agree here."""
        residual = self.residual(inputs, 0.3)
        return -residual.value / residual.by_jets[0].get(0, np.nan)


@np.errstate(all="ignore")
def corner_functions(
    field: str,
    domain: Domain,
    drafts: Mapping[str, Draft],
    terms: Mapping[str, Term],
    scale: FieldScale,
    guesses: Mapping[str, float],
) -> Basis | None:
    """Return the field's basis, or None if it needs none."""
    if len(domain.coordinates) != 2 or scale.keeps_sign:
        return None
    conditions = [
        Condition(draft, terms[name], [draft.coordinates.index(arg) for arg in places[0].args], scale, guesses)
        for name, draft in drafts.items()
        if draft.role == "equation" and len(draft.coordinates) == 2 and not draft.extras
        if len(places := [place for place in draft.lean.places if place.field == field]) == 1
        if set(places[0].args) == set(draft.coordinates)
    ]
    held = [c for c in conditions if not c.draft.is_interior and [len(r.channels) for r in c.term.reads] == [1]]
    for equation in conditions:
        reads = equation.term.reads
        read = next(k for k in range(len(reads)) if reads[k].field == field)
        if equation.draft.is_interior and reads[read].channels.second and held:
            found = [_functions(place, equation, read, held) for place in _places(held)]
            parts = sorted(filter(None, found), key=_mildness)[:MOST_PLACES]
            return Joined(parts) if parts else None
    return None


def _mildness(part: Wedge | Front) -> float:
    return min(part.powers) if isinstance(part, Wedge) and not part.jumps else 0.0


def _places(held: list[Condition]) -> list[Array]:
    """Return the ends and kinks of the edges on which the value is given, and the jumps along them."""
    places: list[Array] = []
    for condition in held:
        assert condition.draft.where is not None
        ends = condition.scale.inputs(landmarks(condition.draft.where.patches).T[:, condition.order])
        for place in [*ends, *_jumps(condition)]:
            if all(np.abs(place - other).max() > 10 * NEAR for other in places):
                places.append(place)
    return places[: 16 * MOST_PLACES]


def _jumps(condition: Condition) -> Iterator[Array]:
    """Bisect between neighbours whose values differ far more than those beside them."""
    assert condition.draft.where is not None
    points = condition.scale.inputs(condition.draft.where.sample(2048, 0)[:, condition.order])
    rises, steps = np.abs(np.diff(condition.values(points))), np.linalg.norm(np.diff(points, axis=0), axis=1)
    beside = np.maximum(np.r_[rises[1:], 0], np.r_[0, rises[:-1]])
    for k in np.flatnonzero((rises > JUMP) & (rises > 5 * beside) & (steps < 0.05))[:MOST_PLACES]:
        a, b = points[k : k + 2]
        for _ in range(40):
            left, middle, right = condition.values(np.array([a, (a + b) / 2, b]))
            a, b = ((a + b) / 2, b) if abs(middle - left) < abs(middle - right) else (a, (a + b) / 2)
        yield a


def _functions(place: Array, equation: Condition, read: int, held: list[Condition]) -> Wedge | Front | None:
    edges = _edges(place, equation)
    if edges is None:
        return None
    sides = [_value(place, edge, held) for edge in edges]
    given = [side for side in sides if side is not None]
    jumps = len(given) == 2 and abs(given[0] - given[1]) > JUMP
    inward = edges[0] * np.exp(0.5j * _opening(*edges))
    beside = place + NEAR * _pair(inward)[None]
    a, b = _coefficients(equation, read, beside)
    if np.linalg.det(a) > 1e-12 * np.trace(a) ** 2:
        return _wedge(place, edges, a, jumps, len(given), equation)
    space = int(np.argmax(np.abs(a.diagonal())))
    diffusivity = -a[space, space] / b[1 - space]
    if not (jumps and np.count_nonzero(a) == 1 and 0 < diffusivity < np.inf):
        return None
    moved_a, moved_b = _coefficients(equation, read, beside, 0.3)
    known = len(equation.term.reads) == 1 and np.isclose(-moved_a[space, space] / moved_b[1 - space], diffusivity)
    sign = -1.0 if _pair(inward)[space] < -0.1 else 1.0
    return Front((place[0], place[1]), space, sign, tuple(diffusivity * (np.ones(1) if known else LADDER)))


def _wedge(
    place: Array, edges: tuple[complex, complex], a: Array, jumps: bool, given: int, equation: Condition
) -> Wedge | None:
    stretch = np.linalg.inv(np.linalg.cholesky(a / np.trace(a)))
    axes = (stretch[0] + 1j * stretch[1]) * np.linalg.det(stretch) ** -0.5
    first, second = (_pair(edge) @ axes for edge in edges)
    opening = _opening(first, second)
    axes /= first / abs(first) * np.exp(0.5j * opening)
    # A wedge of angle ω has the powers kπ/ω between like conditions, and (k − ½)π/ω between unlike ones.
    powers = (np.arange(1, 5) - (given == 1) / 2) * np.pi / opening
    powers = powers[(powers < 1.9) & (np.abs(powers - 1) > 0.03)]
    if not jumps and not len(powers):
        return None
    outward = np.linalg.solve([axes.real, axes.imag], [-1.0, 0.0])
    reach = np.geomspace(0.003, 4, 200) / np.linalg.norm(outward)
    back = _inside(place + reach[:, None] * outward, equation)
    gap = reach[np.argmax(back)] / 2 if back.any() else np.inf
    return Wedge((place[0], place[1]), (axes[0], axes[1]), jumps, tuple(powers.tolist()), gap)


def _coefficients(equation: Condition, read: int, inputs: Array, shift: float = 0.0) -> tuple[Array, Array]:
    """Return a and b of the equation's linear part at one point, Σ aᵢⱼ·u_ij + Σ bᵢ·u_i."""
    channels, a, b = equation.term.reads[read].channels, np.zeros((2, 2)), np.zeros(2)
    for channel, slope in equation.residual(inputs, shift).by_jets[read].items():
        if channel > len(channels.first):
            for (i, j), weight in channels.second[channel - 1 - len(channels.first)].items():
                a[i, j] += weight * np.mean(slope)
        elif channel:
            b[channels.first[channel - 1]] = np.mean(slope)
    return (a + a.T) / 2, b


def _edges(place: Array, equation: Condition) -> tuple[complex, complex] | None:
    """Return the directions of the two edges that leave a place, with the region anticlockwise of the first."""

    def inside(angles: Array) -> Mask:
        return _inside(place + NEAR * _pair(np.exp(1j * angles)), equation)

    step = 2 * np.pi / 180
    angles = step * (np.arange(180) + 0.37)
    ring = inside(angles)
    changes = [np.flatnonzero(~ring & np.roll(ring, -1)), np.flatnonzero(ring & ~np.roll(ring, -1))]
    if [len(found) for found in changes] != [1, 1]:
        return None
    low = angles[np.concatenate(changes)]
    for _ in range(3):
        step /= 32
        fine = inside((low[:, None] + step * np.arange(1, 33)).ravel()).reshape(2, 32)
        low = low + step * np.argmax(fine == [[True], [False]], axis=1)
    return np.exp(1j * low[0]), np.exp(1j * low[1])


def _value(place: Array, edge: complex, held: list[Condition]) -> float | None:
    """Return the limit of the given value as an edge nears the place, or None if none is given on that edge."""
    inputs = place + NEAR * np.array([[1.0], [0.5]]) * _pair(edge)
    for condition in held:
        if condition.draft.where.touches(condition.rows(inputs[:1]))[0]:  # type: ignore[union-attr]
            try:
                far, near = condition.values(inputs)
            except ValueError:  # the value's formula ends exactly on the edge
                return None
            return float(2 * near - far)
    return None


def _inside(inputs: Array, equation: Condition) -> Mask:
    region = equation.draft.where
    assert isinstance(region, Solid)
    return region.inside(np.ascontiguousarray(equation.rows(inputs).T))


def _opening(first: complex, second: complex) -> float:
    return float(np.angle(second / first) % (2 * np.pi))


def _pair(z: complex | Array) -> Array:
    return np.stack([np.asarray(z).real, np.asarray(z).imag], axis=-1)

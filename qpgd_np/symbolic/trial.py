"""Trying a term on made-up fields, to see how large things must be."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from qpgd_np.pinn.term import Array
from qpgd_np.symbolic.draft import PROBES, Draft
from qpgd_np.symbolic.forms import Jet, partial, real
from qpgd_np.symbolic.program import Program

Levels = Mapping[str, Any]  # for each field, a number or one for each probe

TINY, SPAN = 1e-40, 185.0  # searches run over TINY·sinh(s) for |s| < SPAN, which is up to 1e40


class Trial:
    """A term at its probes, with the unknowns at their guesses.

    Each field is its offset plus a wiggle of a given size, whose derivatives have random signs and vary over the
    field's `lengths`. A field with a sign keeps it.
    """

    def __init__(
        self, draft: Draft, lengths: Mapping[str, Array], guesses: Mapping[str, float], signs: Mapping[str, int]
    ) -> None:
        self.draft, self.fields, self.lengths, self._signs = draft, draft.form.fields, lengths, signs
        self.unknowns = {name: guess for name, guess in guesses.items() if real(name) in draft.form.symbols}
        self.is_differential = draft.is_interior and any(jet.order for jet in draft.form.jets.values())
        self._inputs = [*draft.columns, *draft.lean.jets, *map(real, self.unknowns)]
        self._program = Program(self._inputs, [draft.lean.expr])
        self._flips = np.random.default_rng(0).choice([-1.0, 1.0], (len(draft.lean.jets), PROBES))

    def __call__(
        self, offsets: Levels, sizes: Levels, rows: Array | None = None, lengths: Levels | None = None
    ) -> Array:
        """Return the residual at each probe, or at other `rows`. A field missing from a mapping has 0 there."""
        jets = self._jets(offsets, sizes, lengths or self.lengths)
        rows = self.draft.probes if rows is None else rows
        return self._program.columns(rows, *jets, *map(np.float64, self.unknowns.values()))[:, 0] - self.draft.readings

    def response(self, rest: Array, offsets: Levels, sizes: Levels, lengths: Levels | None = None) -> float:
        """Return how far wiggles of these sizes typically move the residual from `rest`.

        In a differential equation the largest fifth count no more than the next, or a coefficient such as 1/r² would
        let the one probe nearest to its pole decide.
        """
        change = abs(self(offsets, sizes, lengths=lengths) - rest)
        if self.is_differential and len(felt := change[change > 0]):
            rank = 4 * len(felt) // 5
            change = np.minimum(change, np.partition(felt, rank)[rank])
        return rms(change)

    def slopes(self, offsets: Levels, sizes: Levels, unknowns: Mapping[str, float]) -> dict[str, Array]:
        """Return the residual's partial derivative by each of its unknowns, at the given values of those."""
        program = Program(self._inputs, [partial(self.draft.lean.expr, real(name)) for name in self.unknowns])
        values = [np.float64(unknowns[name]) for name in self.unknowns]
        table = program.columns(self.draft.probes, *self._jets(offsets, sizes, self.lengths), *values)
        return dict(zip(self.unknowns, table.T, strict=True))

    def _jets(self, offsets: Levels, sizes: Levels, lengths: Levels) -> list[Array]:
        return [
            self._jet(jet, flips, offsets.get(jet.place.field, 0.0), sizes.get(jet.place.field, 0.0), lengths)
            for jet, flips in zip(self.draft.lean.jets.values(), self._flips, strict=True)
        ]

    def _jet(self, jet: Jet, flips: Array, offset: Any, size: float, lengths: Levels) -> Array:
        field = jet.place.field
        if jet.order:
            parts = [weight / math.prod(lengths[field][i] for i in axes) for axes, weight in jet.weights.items()]
            return flips * (size * math.hypot(*parts))
        if not size or not self._signs.get(field):
            return offset + size * flips
        return offset * (1 + abs(size / offset)) ** flips if offset else self._signs[field] * abs(size) * 2**flips


def rms(r: Array) -> float:
    """Return the root mean square of the entries that exist, or NaN if none does."""
    r = r[~np.isnan(r)]
    return math.sqrt(r @ r / len(r)) if len(r) else math.nan


def root(function: Callable[[Array], Any]) -> Array:
    """Return where each entry of function(x) changes sign, or NaN. A positive x is tried if the far ends do not differ.

    It is bisection on the exponent, so that no unit is preferred.
    """
    top, bottom, zero = (np.sign(function(TINY * np.sinh(s))) for s in (SPAN, -SPAN, 1.0))
    either_side = top * bottom < 0
    low, high = np.where(either_side, -SPAN, 0.0), np.array(SPAN)
    for _ in range(56):
        middle = (low + high) / 2
        beyond = np.sign(function(TINY * np.sinh(middle))) == top
        low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
    found = np.where(abs(high) < 1, 0.0, TINY * np.sinh(high))
    return np.where(either_side | (top * zero < 0), found, np.nan)


def size_that_gives(target: float, effect: Callable[[float], float]) -> float:
    """Return the size at which a growing `effect` reaches the target, or NaN if none does."""
    if target == 0:
        return 0.0
    low, high = 0.0, SPAN
    for _ in range(36):
        middle = (low + high) / 2
        low, high = (middle, high) if effect(TINY * math.sinh(middle)) < target else (low, middle)
    return TINY * math.sinh(high) if low > 0 and high < SPAN else math.nan

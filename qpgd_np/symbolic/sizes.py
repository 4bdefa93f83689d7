"""How much each field varies, by dominant balance: enough for its part of a term to cancel the other parts."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from qpgd_np.pinn.term import Array
from qpgd_np.symbolic.levels import Level
from qpgd_np.symbolic.trial import Levels, Trial, rms, size_that_gives

BEYOND_READINGS = 4.0  # a balance that rests on guesses may exceed the spread of the readings by this factor


def sizes(trials: Sequence[Trial], levels: Mapping[str, Level], trust_balance: bool) -> dict[str, float]:
    """Return the size of each field's variation about its offset, or 0 if nothing tells."""
    offsets = {field: level.offset for field, level in levels.items()}
    most = {
        field: BEYOND_READINGS * level.spread if level.measured and not trust_balance else math.inf
        for field, level in levels.items()
    }
    least = {
        field: max([level.spread, *_told([_alone(t, field, offsets) for t in trials if t.fields == [field]])])
        for field, level in levels.items()
    }
    found = {field: min(least[field], most[field]) for field in levels}
    coupled = [trial for trial in trials if len(trial.fields) > 1 and trial.draft.role in ("equation", "readings")]

    # A field's part of a term cannot outgrow all the other parts, so each coupled term bounds it from above. First
    # let the largest bound through, until every field has a size, and then tighten.
    for choose, sweeps in ((max, len(levels)), (min, 2 * len(levels) + 2)):
        for _ in range(sweeps):
            before = dict(found)
            for field in levels:
                bounds = _told([_balance(t, field, offsets, found) for t in coupled if field in t.fields])
                size = min(max(least[field], choose(bounds, default=0.0)), most[field])
                found[field] = found[field] if choose is max and found[field] > size / 4 else size
            if all(math.isclose(found[field], before[field], rel_tol=0.2) for field in levels):
                break
    return found


def _told(candidates: Sequence[float]) -> list[float]:
    return [size for size in candidates if size > 0]


def _balance(trial: Trial, field: str, offsets: Levels, others: Levels) -> float:
    """Return the size at which the field cancels what the term is without its variation."""
    rest = trial(offsets, {**others, field: 0.0})
    forcing = rms(np.maximum(rest, 0) if trial.draft.role == "inequality" else rest)
    return size_that_gives(forcing, lambda size: trial.response(rest, offsets, {**others, field: size}))


def _alone(trial: Trial, field: str, offsets: Levels) -> float:
    """Return the size that a term with no other field asks for."""
    draft, rest = trial.draft, trial(offsets, {})
    if draft.role == "energy":  # at a minimum, the part that is linear in the field is as large as the quadratic one

        def even_over_odd(size: float) -> float:
            up, down = trial(offsets, {field: size}) - rest, trial(offsets, {field: -size}) - rest
            return rms(up + down) / odd if (odd := rms(up - down)) else math.inf if up.any() else 0.0

        return size_that_gives(1.0, even_over_odd)
    if draft.role != "equation" or not trial.is_differential:
        return _balance(trial, field, offsets, {})
    # Derivatives smooth a source out: its mean acts over the whole region, but its ripples only over their length.
    short = {field: _ripple_lengths(trial, field, offsets, rest)}
    mean = size_that_gives(abs(float(rest.mean())), lambda size: trial.response(rest, offsets, {field: size}))
    ripples = size_that_gives(rms(rest), lambda size: trial.response(rest, offsets, {field: size}, short))
    return max(_told([mean, ripples]), default=0.0)


def _ripple_lengths(trial: Trial, field: str, offsets: Levels, rest: Array) -> Array:
    """Return the distance along each of the field's axes over which the source changes by its own size."""
    draft, lengths = trial.draft, trial.lengths[field].copy()
    assert draft.where is not None
    for axis, arg in enumerate(draft.form.places[0].args):
        if arg in draft.coordinates and rms(rest) > 0:
            step, moved = lengths[axis] / 20, draft.probes[:, : len(draft.coordinates)].copy()
            moved[:, draft.coordinates.index(arg)] += step
            inside = draft.where.region.contains(moved)
            moved[~inside] = draft.probes[~inside, : len(draft.coordinates)]
            change = rms((trial(offsets, {}, draft.completed(moved)) - rest)[inside])
            if change > 0:
                lengths[axis] = min(lengths[axis], step * rms(rest) / change)
    return lengths

"""Where each field lies: what readings, boundary values and guesses say about its values."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qpgd_np.pinn.term import Array
from qpgd_np.symbolic.trial import Trial, rms, root


class Level(NamedTuple):
    """A field's values are about offset ± spread, as far as they are stated. `measured` if readings tell so."""

    offset: float
    spread: float = 0.0
    measured: bool = False


def levels(trials: Sequence[Trial], fields: Sequence[str], guesses: Mapping[str, float]) -> dict[str, Level]:
    """Return each field's level. One whose values nothing states gets the constant that best suits some term."""
    found = {field: level for field in fields if (level := _stated(field, trials, guesses.get(field)))}
    for _ in fields:  # a level may pass from field to field, through interfaces
        offsets = {field: level.offset for field, level in found.items()}
        found |= {
            field: level for field in fields if field not in found and (level := _implied(field, trials, offsets))
        }
    return {field: found.get(field, Level(0.0)) for field in fields}


def _stated(field: str, trials: Sequence[Trial], guess: float | None) -> Level | None:
    values = {
        trial: found
        for trial in trials
        if trial.fields == [field] and trial.draft.role in ("equation", "readings")
        if not any(jet.order for jet in trial.draft.form.jets.values()) and len(found := _values(trial, field))
    }
    readings = [trial for trial in values if trial.draft.role == "readings"]
    certain = [trial for trial in values if not trial.unknowns]
    measured = any(np.ptp(values[trial]) > 0 for trial in readings)
    # A boundary value that is itself unknown counts only for want of readings, and never with the guess 0, which
    # people give when they have no idea.
    guessed = [] if measured else [trial for trial in values if all(trial.unknowns.values())]
    pool = np.concatenate([[] if guess is None else [guess], *(values[t] for t in [*readings, *certain, *guessed])])
    return Level(float(pool.min() + pool.max()) / 2, float(np.ptp(pool)) / 2, measured) if len(pool) else None


def _values(trial: Trial, field: str) -> Array:
    """Return the values that make the term zero, at the probes where the field has a say in it."""
    values = root(lambda value: trial({field: value}, {}))
    say = _say(trial, field, {}, values)
    return values[np.isfinite(values) & ~(abs(say) < 0.3 * rms(say))]


def _implied(field: str, trials: Sequence[Trial], offsets: Mapping[str, float]) -> Level | None:
    for trial in sorted(trials, key=lambda trial: trial.draft.is_interior):
        partners = set() if trial.draft.is_interior else set(offsets)
        if set(trial.fields) - partners == {field} and trial.draft.role in ("equation", "integral", "readings"):
            value = root(lambda value, trial=trial: np.mean(trial({**offsets, field: value}, {})))  # type: ignore[misc]
            say = _say(trial, field, offsets, value)
            if abs(np.mean(say)) > 0.5 * rms(say):
                return Level(float(value))
    return None


def _say(trial: Trial, field: str, offsets: Mapping[str, float], values: Array) -> Array:
    """Return how much each residual changes when the field rises from these values."""
    step = rms(np.atleast_1d(values)) or 1.0
    return trial({**offsets, field: values + step}, {}) - trial({**offsets, field: values}, {})

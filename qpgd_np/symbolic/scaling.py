"""Choosing a problem's scales, once, from what it states. A change of units changes them in step, and nothing else."""

import math
from collections.abc import Mapping

import numpy as np

from qpgd_np.pinn.problem import Unknown
from qpgd_np.pinn.term import Array
from qpgd_np.symbolic.domains import Domain
from qpgd_np.symbolic.draft import Draft
from qpgd_np.symbolic.growth import is_exponential, rough_paths
from qpgd_np.symbolic.levels import Level, levels
from qpgd_np.symbolic.names import Names
from qpgd_np.symbolic.scales import FieldScale, Scales
from qpgd_np.symbolic.sizes import sizes
from qpgd_np.symbolic.trial import Levels, Trial, rms

PENALTY = 300.0  # An energy bends the objective's other terms by about its weight beside theirs, so that must be small.


def literal_scales(drafts: Mapping[str, Draft], domains: Mapping[str, Domain], names: Names) -> Scales:
    """Return the scales that leave the problem as it is written. Only guesses and signs are kept."""
    fields = {}
    for field, domain in domains.items():
        sign, count = names.signs.get(field, 0), len(domain.coordinates)
        offset = names.field_guesses.get(field, float(sign))
        fields[field] = FieldScale(np.zeros(count), np.ones(count), offset, 1.0, bool(sign))
    unknowns = {
        name: Unknown(guess, float(names.signs.get(name, 1)), name in names.signs)
        for name, guess in names.guesses.items()
    }
    return Scales(fields, unknowns, dict.fromkeys(drafts, 1.0))


@np.errstate(all="ignore")
def automatic_scales(drafts: Mapping[str, Draft], domains: Mapping[str, Domain], names: Names) -> Scales:
    """Return scales that make every network input and output, residual and unknown of order one."""
    lengths = {field: domain.half for field, domain in domains.items()}
    trials = {name: Trial(draft, lengths, names.guesses, names.signs) for name, draft in drafts.items()}
    level = levels(list(trials.values()), list(domains), names.field_guesses)
    level |= {field: Level(0.0) for field in domains if level[field].offset * names.signs.get(field, 0) < 0}
    offsets = {field: level[field].offset for field in domains}
    size = sizes(list(trials.values()), level, trust_balance=not (names.guesses or names.field_guesses))
    for field, offset in offsets.items():
        if size[field] <= 1e-12 * abs(offset):
            size[field] = abs(offset) or 1.0
        if names.field_guesses.get(field) and not level[field].spread and _is_coefficient(field, drafts):
            size[field] = min(size[field], abs(offset) / 3)  # so that an untrained conductivity has the right sign
    paths = rough_paths(list(drafts.values()), size)
    exponential = {field for field, path in paths.items() if is_exponential(path)}
    for field, path in paths.items():
        offset, spread = _middle_and_reach(path, field in exponential)
        if spread > 1e-12 * abs(offset) and offset * names.signs.get(field, 0) >= 0:
            offsets[field], size[field] = offset, spread

    units = {name: _unit(trial, offsets, size) for name, trial in trials.items()}
    for name, trial in trials.items():
        if not trial.draft.is_interior and len(trial.fields) == 1 and (field := trial.fields[0]) in exponential:
            units[name] *= paths[field][0] / offsets[field]  # an initial value counts beside its own size
    energies = [name for name, draft in drafts.items() if draft.role == "energy"]
    penalised = any(draft.role not in ("energy", "readings") for draft in drafts.values())
    shared = max(map(units.__getitem__, energies), default=1.0) * (PENALTY if penalised else 1)
    units |= dict.fromkeys(energies, shared)  # they are parts of one sum

    fields = {}
    for field, domain in domains.items():
        offset, sign = offsets[field], names.signs.get(field)
        centre, half = domain.box.mean(axis=1), domain.half
        if field in exponential:
            fields[field] = FieldScale(centre, half, offset, size[field] / abs(offset), True, True)
        elif sign:
            offset = offset or sign * size[field]
            fields[field] = FieldScale(centre, half, offset, min(size[field] / abs(offset), 1.0), True)
        else:
            fields[field] = FieldScale(centre, half, offset, size[field])
    return Scales(fields, _unknowns(trials, units, offsets, size, names), units)


def _middle_and_reach(path: Array, exponential: bool) -> tuple[float, float]:
    if exponential:
        logs = np.log(path / path[0])
        middle = float(path[0] * np.exp((logs.min() + logs.max()) / 2))
        return middle, abs(middle) * float(np.ptp(logs)) / 2
    middle = float(np.median(path))  # where it spends its time, and so away from a rest point that it leaves
    return middle, float(abs(path - middle).max())


def _is_coefficient(field: str, drafts: Mapping[str, Draft]) -> bool:
    """Whether some term multiplies this field with another."""
    return any(
        form.expr.diff(symbol).has(*(other for other in form.jets if form.jets[other].place.field != field))
        for form in (draft.lean for draft in drafts.values())
        for symbol, jet in form.jets.items()
        if jet.place.field == field
    )


def _unit(trial: Trial, offsets: Levels, size: Levels) -> float:
    """Return the residual of untrained fields: what their variation does, or a given source if that is more."""
    rest = trial(offsets, {})
    response, source = trial.response(rest, offsets, size), rms(rest)
    if not response > 0:
        return _first_size(source, rms(trial(offsets, size)), *map(abs, trial.unknowns.values()))
    trusted = trial.draft.role == "equation" and not trial.unknowns
    return _first_size(max(response, source) if trusted else response)


def _unknowns(
    trials: Mapping[str, Trial], units: Mapping[str, float], offsets: Levels, size: Levels, names: Names
) -> dict[str, Unknown]:
    """Scale each unknown by the change that moves some residual by its unit, or that cancels it if that takes more."""
    steps: dict[str, float] = {}
    for _ in range(2):  # of a·b guessed as 0·0, neither has an effect until the other has moved
        moved = {name: guess or steps.get(name, 1.0) for name, guess in names.guesses.items()}
        for term, trial in trials.items():
            if trial.unknowns:
                needed = np.fmax(units[term], abs(np.mean(trial(offsets, {}))))
                for name, slope in trial.slopes(offsets, size, moved).items():
                    steps[name] = min(steps.get(name, math.inf), needed / rms(slope))
        if all(names.guesses.values()):
            break
    return {
        name: Unknown(guess, guess, positive=True)
        if name in names.signs
        else Unknown(guess, _first_size(steps.get(name, 0.0), abs(guess)))
        for name, guess in names.guesses.items()
    }


def _first_size(*candidates: float) -> float:
    return next((float(size) for size in candidates if 0 < size < math.inf), 1.0)

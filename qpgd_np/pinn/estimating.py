"""The method behind `estimate`. Only the readings may move the unknowns, never the physics' leftover loss.

An attempt begins as an ordinary PINN, to get near. Then come rounds: an audit moves the unknowns toward least
squares, and Gauss-Newton solves the physics with them frozen. An attempt that ends badly may have found a local
minimum, so another follows, which fits the readings first.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qpgd_np.law.gauss_newton import GaussNewton
from qpgd_np.law.protocols import State
from qpgd_np.pinn.audit import CLEAR, MOST_DOUBT, Audit, audit_at
from qpgd_np.pinn.batch import Batch
from qpgd_np.pinn.model import METHOD, Model
from qpgd_np.pinn.sampling import RESTART, draw_pair, physics_weights
from qpgd_np.pinn.sensitivity import UNKNOWN_STD, data_weight, plain_squares

JOINT_STEPS = (25, 70, 90)  # of each attempt
GAINS = (1.0, 1.0, 3.0)  # on the first layer's initial weights
ROUND, SHORT_ROUND, MOST_ROUNDS = 12, 5, 20
CLOSE, SHARP = 0.03, 0.2  # the distance and the blur, in standard deviations, at which an attempt has settled
SMALL_ERROR = 1e-3  # of the field's size. With nearly exact readings, the network's error is what limits the answer.


def is_resolved(audit: Audit) -> bool:
    """Whether the network's error is small against the noise, or else small against the field."""
    return audit.blur < 1 or audit.error_at_readings < SMALL_ERROR


def is_close(audit: Audit) -> bool:
    """Whether the unknowns are at least squares, as nearly as the audit can tell where that is."""
    # With an unknown that is not identifiable, the others' best values depend on where it happens to be.
    return audit.distance < max(0.5 if audit.unidentified.any() else 3 * CLOSE, 1.5 * audit.blur)


@dataclass(frozen=True)
class Estimating(GaussNewton):
    """Gauss-Newton in rounds. Everything that steers them is in the state's memory, so a run resumes exactly."""

    def step(self, state: State, model: Any) -> State:
        if not any(term.kind == "readings" for term in model.problem.terms.values()):
            return super().step(state, model)
        new = self.move(state, *_batches(model, state))
        memory, new.converged = new.memory, False
        attempt = memory.get("attempt", 0)
        if (
            new.step >= memory.get("due", memory.get("began", 0) + JOINT_STEPS[attempt])
            and np.isfinite(new.theta).all()
        ):
            audit = audit_at(model, new.theta, new.step)
            if _has_ended(audit, memory):
                _end_attempt(audit, new, model)
            else:
                _begin_round(audit, new)
        return new


def _batches(model: Model, state: State) -> tuple[Batch, Batch]:
    memory, terms, both = state.memory, model.problem.terms, draw_pair(model, state)
    counts = {name: len(model.points[name]) for name, term in terms.items() if term.kind == "readings"}
    weights, frozen = physics_weights(model), []
    if "sigma" in memory:
        w = data_weight(counts, memory["sigma"], memory["strength"])
        weights |= {name: w * max(count - 1, 1) / memory["sigma"][name] ** 2 for name, count in counts.items()}
        frozen = [
            i for i, free in zip(model.fields.unknown_indices.values(), memory["pinned"], strict=True) if not free
        ]
    else:
        attempt = memory.get("attempt", 0)
        left = 1 - (state.step - memory.get("began", 0)) / JOINT_STEPS[attempt]
        boost = 1e5 ** min(2 * left, 1.0) if attempt else 1.0
        for name in counts:
            sigma = terms[name].sigma
            weights[name] = boost * (10.0 if sigma is None else min(100.0, 0.1 / float(np.mean(np.square(sigma)))))
        if boost > 1:  # the same balance, at the scale that μ is used to
            weights = {name: weight / boost for name, weight in weights.items()}
    readings = {name: plain_squares(terms[name], both[0][name].points) for name in counts}
    batch, check = (Batch(model.fields, parts | readings, weights, frozen=frozen) for parts in both)
    return batch, check


def _has_ended(audit: Audit, memory: dict[str, Any]) -> bool:
    """Whether the attempt has settled, or more rounds would be of no use."""
    trail = memory["f"] = [*memory.get("f", []), audit.f]
    if len(trail) == 1:
        return False
    reduced = audit.reduced
    sure = (reduced.doubt[reduced.std < UNKNOWN_STD / 10] < MOST_DOUBT / 2).all()
    stalled = audit.f < 1e-10 or (len(trail) > 4 and min(trail[-3:]) > 0.7 * min(trail[:-3]))
    if not sure and len(trail) > 4 and audit.f < 1e-7 and (reduced.doubt > 2 * MOST_DOUBT).any():
        return True  # a true sensitivity would stand out by now
    if (audit.distance < CLOSE and audit.blur <= SHARP and sure) or (stalled and is_close(audit)):
        return True
    return len(trail) > MOST_ROUNDS


def _begin_round(audit: Audit, state: State) -> None:
    memory, reduced = state.memory, audit.reduced
    move = np.where(reduced.pinned, 0.0, reduced.shift)
    vague, V = np.linalg.eigh(reduced.covariance)
    move = V @ np.where(vague < (UNKNOWN_STD / 10) ** 2, move @ V, 0.0)  # along the rest it would only wander
    last, reach = memory.get("move", 0 * move), memory.get("reach", 1.0)
    if (move / reduced.std**2) @ last < -0.5 * (last / reduced.std**2) @ last and audit.distance > 1:
        reach = float(np.abs(last).max()) / 2  # it overshot
    move = move / max(1.0, np.abs(move).max(initial=0.0) / reach)
    state.theta = state.theta + np.concatenate([np.zeros(len(state.theta) - len(move)), move])
    nearly = "sigma" in memory and audit.blur <= SHARP and audit.distance < 0.5
    memory |= {"sigma": dict(audit.sigma), "strength": audit.strength, "pinned": reduced.pinned.copy()}
    memory |= {"move": move, "reach": min(1.5 * reach, 1.0), "due": state.step + (SHORT_ROUND if nearly else ROUND)}


def _end_attempt(audit: Audit, state: State, model: Model) -> None:
    """Keep the best attempt so far, and either finish with it or begin another."""
    memory, attempt = state.memory, state.memory.get("attempt", 0)
    sound = is_resolved(audit) and is_close(audit)
    misfit = sum(  # twice the negative log-likelihood
        audit.reduced.chi2[name] + 2 * count * math.log(audit.sigma[name]) for name, count in audit.counts.items()
    )
    best = memory.get("best")
    confirmed = best is not None and sound and best["sound"] and abs(misfit - best["misfit"]) < 1 + 0.01 * audit.chi2
    if best is None or (sound, -misfit) > (best["sound"], -best["misfit"]):
        best = {"sound": sound, "misfit": float(misfit), "theta": state.theta, "key": state.step}
    if (sound and not _fits_badly(audit)) or confirmed or attempt + 1 == len(JOINT_STEPS):
        state.theta, state.converged, memory["best"] = best["theta"], True, best
        return
    state.memory = {"best": best, "attempt": attempt + 1, "began": state.step}
    state.theta = model.fields.initial(model.rng(METHOD, RESTART, attempt), GAINS[attempt + 1])


def _fits_badly(audit: Audit) -> bool:
    """With no σ to test against, a local minimum shows as residuals that are patterned, or as large as the field."""
    return audit.p_value < CLEAR or any(
        not audit.given[name] and (sigma > 0.3 or (sigma > 0.05 and audit.correlation_times[name] > 1))
        for name, sigma in audit.sigma.items()
    )

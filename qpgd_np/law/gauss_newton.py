"""The law in the metric JᵀJ + μI: Levenberg-Marquardt, with a geodesic term and with constraints."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qpgd_np.law.checks import require_count, require_positive
from qpgd_np.law.damped_qp import DampedQP, Direction
from qpgd_np.law.least_squares import Batch, LeastSquaresModel
from qpgd_np.law.protocols import State, Vector

TRIES = 8
PROBE = 0.1  # the share of the step over which the residuals' second derivative is taken
MOST_BEND = 1.5  # of |a|/|v|. Beyond it the path is no parabola.
FIRST_ALPHA_MAX = 1e4  # far from a solution a larger α would only fit noise, so the clip rises with the steps
LEAST_DAMPING = 3e-3  # times f, on random points. With less, steps grow long enough to raise spikes between them.
SCATTER = 0.1  # of f. Near the best fit every step loses a little on fresh points, and more damping would not help.
CAUTION = 6.0  # where steps often fail on fresh points, shorter ones average the noise of several batches
AT_REST = 1e-7
MU_MAX = 1e30


@dataclass(frozen=True)
class GaussNewton:
    """Minimise a sum of squares f = |r|² subject to constraints |dₖ|² ≤ boundₖ, to many digits in few steps.

        v = argmin |r + Jv|² + μ|v|²   subject to   |dₖ + Dₖv|² ≤ boundₖ + (1 − κ)·max(gₖ, 0)
        a = −M⁻¹(Jᵀr″ + Σ αₖDₖᵀdₖ″)     with ″ along v, and M = JᵀJ + Σ αₖDₖᵀDₖ + μI
        θ ← θ + v + a/2

    The step stands, and μ falls, if f + Σ αₖ|dₖ|² falls, on the step's own points and on fresh ones together.
    Otherwise μ rises. Time grows with the cube of θ's size, so this is for up to a few thousand parameters.

    Parameters
    ----------
    kappa
        The share of a constraint's violation to remove in one step.
    tolerance
        Stop once f is below this and the constraints hold.
    patience
        Also stop once the median of f over this many steps has all but stood still for as many again.
    alpha_max
        The clip on each α.
    """

    kappa: float = 0.5
    tolerance: float = 1e-13
    patience: int = 50
    alpha_max: float = 1e10

    def __post_init__(self) -> None:
        require_positive("kappa", self.kappa)
        if self.kappa > 1:
            raise ValueError(f"kappa is a share of the violation, so it must be at most 1, not {self.kappa}.")
        require_positive("tolerance", self.tolerance)
        require_count("patience", self.patience)
        require_positive("alpha_max", self.alpha_max)

    def init(self, theta: Vector, model: LeastSquaresModel) -> State:
        if not hasattr(model, "batches"):
            raise TypeError(f"GaussNewton needs residuals and Jacobians, as in LeastSquares, and {model!r} has none.")
        return State(np.array(theta, dtype=np.float64))

    def step(self, state: State, model: LeastSquaresModel) -> State:
        batch, check = model.batches(state)
        new = self.move(state, batch, check)
        new.converged = self._is_done(new, batch, exact=check is None) or new.converged
        return new

    def move(self, state: State, batch: Batch, check: Batch | None) -> State:
        """Take one step on these batches, and leave the question of stopping to the caller."""
        theta, mu, linear = state.theta, state.memory.get("mu", 1.0), batch.linearise(state.theta)
        new = state.successor(linear.terms)
        new.memory["bounds"] = dict(linear.terms.bounds)
        new.weights = {name: batch.weights.get(name, state.weights.get(name, 0.0)) for name in new.losses}
        if not all(np.isfinite(gradient).all() for gradient in new.gradients.values()):
            new.theta = np.full_like(theta, np.nan)
            return new
        clip = min(FIRST_ALPHA_MAX * 1.2 ** min(max(state.step - 30, 0), 1000), self.alpha_max)
        qp, here = DampedQP(batch, linear, self.kappa, clip), batch.residuals(theta)
        mu = max(mu, 1e-16 * linear.objective.diagonal().max(), 1e-300)
        f = sum(weight * new.losses[name] for name, weight in batch.weights.items())
        mu = max(mu, 0.0 if check is None else LEAST_DAMPING * f)
        length = 1 / (1 + CAUTION * state.memory.get("refused", 0.0))
        for _ in range(TRIES):
            if direction := qp.solve(mu, new.weights):
                direction = direction._replace(step=length * direction.step)
                v, weights, a = direction.step, direction.weights, _acceleration(batch, theta, here, direction)
                trial = theta + v + a / 2
                if a @ a <= MOST_BEND**2 * (v @ v) and (change := _rise(here, batch.residuals(trial), weights)) < 0:
                    if check is not None:
                        change += _rise(check.residuals(theta), check.residuals(trial), weights) - SCATTER * f
                        new.memory["refused"] = 0.9 * new.memory.get("refused", 0.0) + 0.1 * (not change < 0)
                    new.weights |= weights
                    new.theta, mu = (trial, mu / 3) if change < 0 else (theta, mu * 2)
                    break
                if v @ v <= AT_REST**2 * (theta @ theta):  # rounding hides what is left to gain
                    new.weights, new.converged = new.weights | weights, check is None
                    break
            mu *= 4
        new.memory["mu"] = min(mu, MU_MAX)
        return new

    def _is_done(self, state: State, batch: Batch, exact: bool) -> bool:
        f = sum(weight * state.losses[name] for name, weight in batch.weights.items())
        excess = [
            state.losses[name] / (bound + batch.give.get(name, 0.0) + 1e-300) - 1
            for name, bound in state.memory["bounds"].items()
        ]
        violation = max([0.0, *excess])
        trail = state.memory.get("trail", np.zeros((0, 2)))
        trail = state.memory["trail"] = np.vstack([trail, [f, violation]])[-4 * self.patience :]
        first = state.memory.setdefault("first_f", f)
        if (f <= self.tolerance and violation == 0) or state.memory["mu"] >= MU_MAX:
            return True
        # On random points f must change by more than its scatter. While it is large, a plateau may yet end.
        small = f < 1e-5 * min(first, 10.0)
        span, share = self.patience * (1 if small else 2), 1e-9 if exact else 0.4 if small else 0.2
        if len(trail) < 2 * span:
            return False
        before, now = np.median(trail[-2 * span : -span], axis=0), np.median(trail[-span:], axis=0)
        f_still, violation_still = (math.isclose(*pair, rel_tol=share) for pair in zip(before, now, strict=True))
        still = f_still and (violation_still or now[1] < 1e-3)
        state.memory["still"] = state.memory.get("still", 0) + 1 if still else 0
        return bool(state.memory["still"] >= self.patience)  # two medians can agree once by chance


def _acceleration(batch: Batch, theta: Vector, here: Mapping[str, Vector], direction: Direction) -> Vector:
    """Return the a that keeps the residuals on the straight line which the linearisation promised."""
    ahead, behind = (batch.residuals(theta + h * direction.step) for h in (PROBE, -PROBE))
    bends = {
        name: weight / PROBE**2 * (ahead[name] - 2 * here[name] + behind[name])
        for name, weight in direction.weights.items()
        if weight
    }
    return -direction.solve(batch.pull_back(theta, bends))


def _rise(old: Mapping[str, Vector], new: Mapping[str, Vector], weights: Mapping[str, float]) -> float:
    """Return the change in Σ weight·|r|², without subtracting two large sums. It is NaN if any r is."""
    return sum(weight * float((new[name] - old[name]) @ (new[name] + old[name])) for name, weight in weights.items())

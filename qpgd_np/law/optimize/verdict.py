"""When a run has converged, and what to say when it has not."""

from enum import IntEnum

import numpy as np

from qpgd_np.law.optimize import differences
from qpgd_np.law.optimize.bounded_qp import Step
from qpgd_np.law.optimize.program import Point, Program
from qpgd_np.law.optimize.spectral import EPS
from qpgd_np.law.protocols import Vector


class Status(IntEnum):
    """Why a run ended."""

    SOLVED = 0
    OUT_OF_STEPS = 1
    INFEASIBLE = 2
    UNBOUNDED = 3
    NOT_FINITE = 4
    STALLED = 5
    STOPPED = 99


MESSAGES = {
    Status.SOLVED: "The KKT conditions hold to the tolerance.",
    Status.OUT_OF_STEPS: "The iteration limit was reached. Raise maxiter, or scale the variables to similar sizes. "
    "If x keeps growing, the problem may be unbounded.",
    Status.INFEASIBLE: "The constraints are infeasible, at least near x: no small move lowers their violation. "
    "Check them and their jac, or try another x0.",
    Status.UNBOUNDED: "The problem looks unbounded: the objective keeps falling without limit. "
    "Check its sign, or add bounds.",
    Status.NOT_FINITE: "The objective, a constraint or a gradient is NaN or infinite at x, or just beyond it. "
    "Start where they are defined, and add bounds that keep x there.",
    Status.STALLED: "No step makes progress, yet the KKT conditions do not hold. Check that each jac is right and "
    "the functions are smooth. If they are, give exact gradients or raise tol.",
    Status.STOPPED: "`callback` raised `StopIteration`.",
}


class Judge:
    """The stopping tests. They depend as little as they can on the units of f and g."""

    def __init__(self, program: Program, start: Point, tol: float) -> None:
        self.program, self.tol = program, tol
        self.first_slope = float(np.abs(start.a).max())
        self.first_size, self.first_f = 1 + np.abs(start.x).max(), start.f
        self.exact = program.jac is not None and all(c.jac is not None for c in program.constraints)

    def allowance(self, point: Point) -> Vector:
        """Return how far from zero each g may be: tol, or less if g is small all over, or more if it is huge."""
        span = np.sqrt(np.einsum("ij,ij->i", point.J, point.J))
        size = np.linalg.norm(point.x)
        return np.maximum(self.tol * np.minimum(1.0, span * (1 + size)), 4 * EPS * span * size)

    def feasible(self, point: Point) -> bool:
        """Say whether every constraint holds."""
        return bool(np.all(self.program.violation(point.g) <= self.allowance(point)))

    def solved(self, point: Point, step: Step, *, stalled: bool = False) -> bool:
        """Say whether the point is a KKT point. One that cannot be improved is allowed the gradient's own noise."""
        slope = float(np.abs(point.a).max())
        noise = 0.0 if self.program.jac else 4 * EPS * abs(point.f) / differences.STEP
        if noise > 1e-3 * max(1.0, self.first_slope, slope) * max(1.0, np.abs(point.x).max()):
            return False
        if stalled:
            limit = (1 if self.exact else 100) * (self.tol * max(1.0, slope) + 1e-12 * self.first_slope) + noise
        elif np.abs(step.s).max() > 1e-3 * (1 + np.abs(point.x).max()):
            return False  # a slope that fades on the way to infinity, as that of −log x, is no optimum
        else:
            limit = self.tol * max(slope, min(1.0, self.first_slope))
        if not np.abs(step.multipliers) @ np.abs(point.g) <= limit * (1 + np.abs(point.x).sum()):
            return False
        if not np.abs(stationarity(self.program, point, step.multipliers)[0]).max() <= limit:
            return False
        misses = np.where(step.multipliers != 0, np.abs(point.g), self.program.violation(point.g))
        return bool(np.all(misses <= self.allowance(point))) and not self.running_away(point, step)

    def unbounded(self, point: Point) -> bool:
        """Say whether the run has left every scale of the start behind."""
        return bool(np.abs(point.x).max() > 1e15 * self.first_size or point.f < -1e50 * (1 + abs(self.first_f)))

    def running_away(self, point: Point, step: Step) -> bool:
        """Say whether x is far out, with a slope that is small only because x is large."""
        if np.abs(point.x).max() < 1e4 * self.first_size:
            return False
        gain = np.abs(stationarity(self.program, point, step.multipliers)[0]) @ np.abs(point.x)
        return bool(gain > 1e-3 * (self.first_f - point.f) > 0)


def stationarity(program: Program, point: Point, multipliers: Vector) -> tuple[Vector, Vector]:
    """Split ∇f + Jᵀλ into what is left to descend, and what the active bounds hold back."""
    d = point.a + multipliers @ point.J
    if not program.bounded:
        return d, np.zeros_like(d)
    blocked = np.where(d > 0, point.x - program.lower, program.upper - point.x) <= 8 * EPS * np.abs(point.x)
    return d * ~blocked, d * blocked

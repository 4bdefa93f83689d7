"""The law with a step size that needs no tuning: γ from the last step's curvature, guarded by a line search."""

from collections import deque

import numpy as np

from qpgd_np.law.optimize.bounded_qp import bounded_step
from qpgd_np.law.optimize.program import Point, Program
from qpgd_np.law.protocols import Vector

EPS = float(np.finfo(np.float64).eps)
MEMORY = 10  # a step must improve on the worst of so many points
PATIENCE = 200  # steps within rounding of each other, after which nothing more can be gained


class SpectralDescent:
    """One run from a differentiated point. `step` is the law's move from `point`, and `advance` takes it."""

    def __init__(self, program: Program, point: Point) -> None:
        self.program, self.point = program, point
        self.beta = np.zeros_like(point.g)
        self.recent = deque([(point.f, program.violation(point.g))], maxlen=MEMORY)
        self.short_steps: deque[float] = deque(maxlen=5)
        self.threshold = 0.5
        self.met_nan = False
        self.gamma = 1 / (float(np.abs(point.a).max()) or 1.0)
        self.step = bounded_step(program, point, point.g, self.gamma, np.zeros_like(point.g))

    def advance(self) -> float:
        """Move, and return the share of the step that was taken: 0 if no share was an improvement."""
        old, lam = self.point, self.step.multipliers
        new, share = self._line_search()
        if new is None:
            return 0.0
        self.point = new
        self.recent.append((new.f, self.program.violation(new.g)))
        self._update_gamma(new.x - old.x, new.a - old.a + (lam @ new.J - lam @ old.J))
        self.step = bounded_step(self.program, new, new.g, self.gamma, lam)
        return share

    def _line_search(self) -> tuple[Point | None, float]:
        """Armijo's test on f + Σβᵢ·violationᵢ, which is V_β of Eq. (10), against the worst recent point."""
        program, point, (s, lam, _) = self.program, self.point, self.step
        self.beta = beta = np.maximum(2 * np.abs(lam), self.beta / 2 + np.abs(lam))
        slope = min(point.a @ s - beta @ program.violation(point.g), 0.0)
        worst = max(f + beta @ violation for f, violation in self.recent)
        reach = 1 + float(np.linalg.norm(point.x))
        rounding = 10 * EPS * (abs(point.f) + np.abs(point.a) @ np.abs(point.x))

        def attempt(move: Vector, t: float) -> tuple[Point, bool]:
            trial = program.evaluate(np.clip(point.x + move, program.lower, program.upper))
            finite = np.isfinite(trial.f) and np.isfinite(trial.g).all()
            if finite and not trial.f + beta @ program.violation(trial.g) <= worst + 1e-4 * t * slope + rounding:
                return trial, False
            if finite:
                program.differentiate(trial)
                finite = np.isfinite(trial.a).all() and np.isfinite(trial.J).all()
            self.met_nan |= not finite
            return trial, bool(finite)

        self.met_nan = False
        t = min(1.0, reach / (float(np.linalg.norm(s)) or 1.0))
        while t > 1e-30 and np.any(point.x + t * s != point.x):
            trial, accepted = attempt(t * s, t)
            if not accepted and t == 1 and lam.any() and not self.met_nan:
                # A curved constraint spoils even a good step. Aim again, knowing by how much this one missed.
                again = bounded_step(program, point, trial.g - point.J @ s, self.gamma, lam)
                if not again.conflict and np.linalg.norm(again.s - s) < np.linalg.norm(s):
                    trial, accepted = attempt(again.s, t)
            if accepted:
                return trial, t
            t /= 3
        return None, 0.0

    def _update_gamma(self, s: Vector, y: Vector) -> None:
        """Barzilai and Borwein's two estimates of 1/curvature, from the move s and the Lagrangian's change y.

        The long one makes progress, and the short one damps the stiff directions when they take over.
        """
        if self.program.bounded:
            y = y * (s != 0)
        gamma = 10 * self.gamma
        if (curvature := float(s @ y)) > 0:
            long, short = float(s @ s / curvature), float(curvature / (y @ y))
            self.short_steps.append(short)
            stiff = short < self.threshold * long
            gamma = min(self.short_steps) if stiff else long
            self.threshold *= 0.9 if stiff else 1.1
        point = self.point
        self.gamma = float(min(gamma, 1e4 * (1 + np.linalg.norm(point.x)) / max(np.linalg.norm(point.a), 1e-200)))

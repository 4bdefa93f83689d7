"""The loop of `minimize`: descend, and where the constraints block the way, first lower their violation alone."""

from collections.abc import Generator

import numpy as np

from qpgd_np.law.optimize.program import Point, Program
from qpgd_np.law.optimize.spectral import EPS, PATIENCE, SpectralDescent
from qpgd_np.law.optimize.verdict import Judge, Status, stationarity
from qpgd_np.law.protocols import Vector

Run = Generator[tuple[Point, Vector], None, Status]


def run(program: Program, point: Point, tol: float) -> Run:
    """Yield the start and every later point, each with its multipliers. Return why the run ended."""
    if not _finite(point):
        yield point, np.zeros_like(point.g)
        return Status.NOT_FINITE
    judge = Judge(program, point, tol)
    least_violation = np.inf
    while True:
        descent = SpectralDescent(program, point)
        status = yield from _descend(descent, judge)
        point = descent.point
        if status is not None:
            return status
        least_violation = min(least_violation, program.violation(point.g).max()) / 10
        point, restored = yield from _restore(program, point, judge, least_violation)
        if not _finite(point):
            return Status.NOT_FINITE
        if not restored:
            return Status.NOT_FINITE if descent.met_nan else Status.INFEASIBLE


def _descend(descent: SpectralDescent, judge: Judge) -> Generator[tuple[Point, Vector], None, Status | None]:
    """Follow the law. Return None if it is stuck at an infeasible point."""
    program, origin = descent.program, descent.point.x
    idle, least_slope = 0, np.inf  # steps that have changed nothing since the Lagrangian's slope was last at its least
    cut, least_violation = 0, np.inf  # steps cut short since the violation was last at its least
    steps = 0
    while True:
        steps += 1
        point, step = descent.point, descent.step
        yield point, step.multipliers
        if judge.solved(point, step):
            return Status.SOLVED
        unmoved = steps > 30 and np.abs(point.x - origin).max() <= 1e-6 * np.abs(origin).max()
        if unmoved and judge.solved(point, step, stalled=True):  # it started at the optimum, where slopes are noise
            return Status.SOLVED
        if judge.unbounded(point):
            return Status.UNBOUNDED if judge.feasible(point) or not step.conflict else None
        if (step.conflict or cut >= 10) and not judge.feasible(point):
            return None
        share = descent.advance() if idle < PATIENCE + steps // 4 else 0.0
        if share == 0:
            if judge.solved(point, step, stalled=True):
                return Status.SOLVED
            if judge.running_away(point, step) and not (step.conflict or descent.met_nan):
                return Status.UNBOUNDED
            if not judge.feasible(point):
                return None
            return Status.NOT_FINITE if descent.met_nan else Status.STALLED

        violation = program.violation(descent.point.g).max(initial=0.0)
        if violation < 0.9 * least_violation or violation <= judge.tol:
            cut, least_violation = 0, max(violation, judge.tol)
        cut += bool(share < 0.1 and violation < 2 * least_violation)
        if _unchanged(point, descent.point):
            slope = np.abs(stationarity(program, point, step.multipliers)[0]).max()
            idle, least_slope = (0, slope) if slope < 0.9 * least_slope else (idle + 1, least_slope)
        else:
            idle = max(idle - 1, 0)


def _restore(
    program: Program, point: Point, judge: Judge, goal: float
) -> Generator[tuple[Point, Vector], None, tuple[Point, bool]]:
    """Minimise the squared violation until none exceeds `goal`. Return the point, and whether that was reached."""
    reach = 1 + np.linalg.norm(point.x)
    units = np.maximum(np.linalg.norm(point.J, axis=1), np.abs(point.g) / reach)
    units[units == 0] = 1.0

    def misses(x: Vector) -> Vector:
        nonlocal point
        point = program.evaluate(x)
        return np.copysign(program.violation(point.g), point.g) / units

    def gradient(x: Vector) -> Vector:  # always asked for at the x last evaluated
        program.differentiate(point)
        return (np.copysign(program.violation(point.g), point.g) / units**2) @ point.J

    # A nudge leaves a maximum or saddle of the violation, such as the centre of a sphere.
    stuck = point
    nudge = np.random.default_rng(0).uniform(1e-3, 2e-3, point.x.size) * (1 + np.abs(point.x))
    x = np.clip(np.where(point.x < program.upper, point.x + nudge, point.x - nudge), program.lower, program.upper)
    inner = Program(lambda x: np.sum(misses(x) ** 2) / 2, gradient, [], (program.lower, program.upper), x)
    for origin in (x, stuck.x):
        start = inner.evaluate(origin)
        inner.differentiate(start)
        if _finite(start):
            break
    descent, idle = SpectralDescent(inner, start), 0
    while True:
        reached, at = point, descent.point
        if program.violation(reached.g).max() <= goal or judge.feasible(reached):
            return reached, True
        yield reached, np.zeros_like(reached.g)
        slope = np.linalg.norm(stationarity(inner, at, np.empty(0))[0])
        if slope * reach <= 1e-7 * at.f or idle >= PATIENCE or not descent.advance():
            return reached, False
        idle += abs(descent.point.f - at.f) <= 1e-12 * at.f


def _unchanged(old: Point, new: Point) -> bool:
    if abs(new.f - old.f) <= 100 * EPS * abs(old.f):
        return True
    return bool(np.abs(new.x - old.x).max() <= 1e-11 * (1 + np.abs(old.x).max()))


def _finite(point: Point) -> bool:
    return all(np.isfinite(part).all() for part in (point.f, point.g, point.a, point.J))

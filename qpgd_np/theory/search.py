"""Searches for a point that refutes an assumption. Finding none proves nothing."""

from collections.abc import Iterator
from typing import Any

import numpy as np
lazy from scipy.optimize import brentq, root

from qpgd_np.law.protocols import Vector
from qpgd_np.theory.problem import Function, Gradient
lazy from qpgd_np.law.optimize.minimize import minimize

STARTS = 12  # of each local search


def minima(fun: Function, gradient: Gradient, starts: Vector, constraints: Any = ()) -> list[Any]:
    """Return the result of a local minimisation from each start, the lowest first."""
    runs = [minimize(fun, start, jac=gradient, constraints=constraints, maxiter=150) for start in starts[:STARTS]]
    return sorted((run for run in runs if np.isfinite(run.fun)), key=lambda run: run.fun)


def zeros(field: Gradient, starts: Vector, radius: float) -> Iterator[Vector]:
    """Yield points at which a vector field vanishes, leaving out those where it only fades in the distance."""
    typical = np.median([np.linalg.norm(field(start)) for start in starts[:STARTS]])
    for start in starts[: 3 * STARTS]:
        point = root(field, start, tol=1e-12).x
        if np.linalg.norm(field(point)) <= 1e-8 * typical and np.linalg.norm(point - start) <= 3 * radius:
            yield point


def lowest_on_sphere(fun: Function, gradient: Gradient, centre: Vector, radius: float, rays: Vector) -> Vector:
    """Return the lowest point found at this distance from the centre."""

    def place(u: Vector) -> Vector:
        return centre + radius * u / np.linalg.norm(u)

    def slope(u: Vector) -> Vector:
        full = gradient(place(u)) * radius / np.linalg.norm(u)
        return full - u * (u @ full) / (u @ u)

    best = rays[np.argsort([fun(place(ray)) for ray in rays])[:2]]
    runs = minima(lambda u: fun(place(u)), slope, best)
    return place(runs[0].x if runs else best[0])


def steepest_change(gradient: Gradient, points: Vector, finest: float) -> tuple[float, Vector | None]:
    """Return the largest ‖∇(p) − ∇(q)‖/‖p − q‖ found, and a point near which that ratio grows without bound, if any.

    The steepest segments are halved down to the length `finest`, each time keeping the steepest half.
    """

    def ratio(segment: tuple[Vector, Vector]) -> float:
        p, q = segment
        return float(np.nan_to_num(np.linalg.norm(gradient(p) - gradient(q)) / np.linalg.norm(p - q), nan=np.inf))

    segments = sorted(zip(points[:-1], points[1:], strict=True), key=ratio, reverse=True)
    largest = ratio(segments[0])
    for p, q in segments[:STARTS]:
        ratios = [ratio((p, q))]
        while np.linalg.norm(p - q) > finest:
            p, q = max(((p + t * (q - p), p + (t + 0.5) * (q - p)) for t in (0, 0.25, 0.5)), key=ratio)
            ratios.append(ratio((p, q)))
        noise = 1e-6 * np.linalg.norm(gradient(p)) / finest**0.5
        if not np.isfinite(ratios[-1]) or ratios[-1] > 1.5 * ratios[-8:][0] + noise:
            return np.inf, (p + q) / 2
        largest = max(largest, *ratios)

    centre = points.mean(axis=0)
    for offset in points[:STARTS] - centre:
        near, far = (ratio((centre + k * offset, centre + 2 * k * offset)) for k in (1e2, 1e4))
        if far > 3 * max(near, largest) + 1e-9 or np.isinf(far):
            return np.inf, centre + 1e4 * offset
    return largest, None


def crossings(fun: Function, level: float, inside: Vector, rays: Vector) -> Iterator[Vector]:
    """Yield, along each ray from a point below the level, a point at the level."""
    for ray in rays:

        def height(t: float, ray: Vector = ray) -> float:
            return fun(inside + t * ray) - level

        if beyond := next((t for t in 2.0 ** np.arange(40) if height(t) > 0), None):
            yield inside + brentq(height, 0, beyond) * ray

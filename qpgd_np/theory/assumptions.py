"""Does a problem meet Assumptions 1-4, and the condition that the theorem needs besides?"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from qpgd_np.law.checks import require_count, require_positive
from qpgd_np.law.multiplier import multiplier
from qpgd_np.law.protocols import Vector
from qpgd_np.theory import search
from qpgd_np.theory.constants import Constants, closed_form, estimate
from qpgd_np.theory.problem import Quadratic, Toy

MAX_SAMPLED_SIZE = 100


@dataclass(frozen=True)
class Finding:
    """What is known about one assumption. Only a closed form makes it "proved"."""

    status: Literal["proved", "no violation found", "violated"]
    reason: str = "sampled"
    witness: Vector | None = None

    def __str__(self) -> str:
        where = (
            "" if self.witness is None else f" at θ = {np.array2string(self.witness, precision=4, suppress_small=True)}"
        )
        return f"{self.status} ({self.reason}{where})"


NOTHING_FOUND = Finding("no violation found")


@dataclass(frozen=True)
class Report:
    """`assumptions` by number; whether θ* is the `only_kkt_point`; and the constants, unless 2, 3 or 4 is violated."""

    assumptions: dict[int, Finding]
    only_kkt_point: Finding
    optimum: Vector | None
    constants: Constants | None

    def __str__(self) -> str:
        lines = [f"Assumption {number}: {finding}" for number, finding in self.assumptions.items()]
        constants = self.constants or "No constants: they need Assumptions 2-4."
        return "\n".join([*lines, f"θ* is the only KKT point: {self.only_kkt_point}", str(constants)])


def check_assumptions(
    problem: Toy,
    c: float = 1.0,
    g_bar: float | None = None,
    *,
    radius: float | None = None,
    samples: int = 400,
    rng: int | np.random.Generator | None = 0,
) -> Report:
    """Report on each assumption, and give the constants of the proof.

    Two convex `Quadratic`s are settled in closed form. Anything else is searched from `samples` points within
    `radius` of the start, by default 2(1 + ‖start‖). `g_bar` is ḡ, by default g at the start, but at least a tenth
    of the depth of g.
    """
    if not isinstance(problem, Toy):
        raise TypeError(f"problem must be a Toy, such as Toy(f, g, start), not {problem!r}.")
    radius = 2 * (1 + float(np.linalg.norm(problem.start))) if radius is None else radius
    require_positive("c", c)
    require_positive("radius", radius)
    require_count("samples", samples, least=search.STARTS)
    if g_bar is not None:
        require_positive("g_bar", g_bar)
        if g_bar < problem.g(problem.start):
            raise ValueError(f"g_bar must be at least g at the start, {problem.g(problem.start):g}, not {g_bar}.")

    def level(depth: float) -> float:
        return g_bar or max(float(problem.g(problem.start)), -depth / 10)

    f, g = problem.f, problem.g
    if isinstance(f, Quadratic) and isinstance(g, Quadratic) and g.offset < 0 and _convex(f) and _convex(g):
        reasons = ["f is strictly convex on a convex set", "the Hessians are constant", "g ≤ 0 is a solid ellipsoid"]
        proofs = [Finding("proved", reason) for reason in [*reasons, "∇g vanishes only at the centre, where g < 0"]]
        optimum = _optimum(problem, problem.start[None])[0]
        return Report(dict(enumerate(proofs, 1)), proofs[0], optimum, closed_form(f, g, c, level(g.offset)))
    if problem.start.size > MAX_SAMPLED_SIZE:
        raise ValueError(f"Samples say nothing in {problem.start.size} dimensions. The limit is {MAX_SAMPLED_SIZE}.")

    rng = np.random.default_rng(rng)
    rays = rng.normal(size=(samples, problem.start.size))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    points = problem.start + radius * rays * rng.random((samples, 1))
    with np.errstate(all="ignore"):
        optimum, rival = _optimum(problem, points)
        finest = radius * (1e-9 if problem.exact else 1e-5)
        (L_f, kink_f), (L_g, kink_g) = (
            search.steepest_change(d, points, finest) for d in (problem.grad_f, problem.grad_g)
        )
        deepest = next((run.x for run in search.minima(g, problem.grad_g, points)), problem.start)
        zero = 1e-12 * float(np.nanmedian([abs(g(point)) for point in points]))
        findings = {
            1: rival or _stationary_point(problem, optimum, points, radius),
            2: _lipschitz("f", kink_f) or _lipschitz("g", kink_g) or NOTHING_FOUND,
            3: _feasible_set(problem, deepest, zero, radius, rays),
            4: _flat_point(problem, points, zero, radius),
        }
        constants = None
        if all(findings[number] is NOTHING_FOUND for number in (2, 3, 4)):
            top = level(g(deepest))
            edges = [point for height in (0, top) for point in search.crossings(g, height, deepest, rays)]
            between = deepest + (np.array(edges) - deepest) * rng.random((len(edges), 1))
            constants = estimate(problem, np.vstack([points, edges, between]), L_f, L_g, c, top)
        return Report(findings, rival or _kkt_point(problem, optimum, points, radius), optimum, constants)


def _convex(quadratic: Quadratic) -> bool:
    eigenvalues = np.linalg.eigvalsh(quadratic.matrix)
    return bool(eigenvalues[0] > 1e-12 * abs(eigenvalues[-1]))


def _apart(point: Vector, optimum: Vector | None) -> bool:
    return optimum is not None and bool(np.linalg.norm(point - optimum) > 1e-2 * (1 + np.linalg.norm(optimum)))


def _optimum(problem: Toy, starts: Vector) -> tuple[Vector | None, Finding | None]:
    """Return θ*, and the finding if it is missing or not alone."""
    constraint = {"type": "ineq", "fun": lambda t: -problem.g(t), "jac": lambda t: -problem.grad_g(t)}
    runs = search.minima(problem.f, problem.grad_f, starts, constraint)
    for run in runs:
        if run.status == 3:
            return None, Finding("violated", "f falls without limit on the feasible set", run.x)
    if runs and all(run.status == 2 for run in runs):
        return None, Finding("violated", "no feasible point was found: the search ended", runs[0].x)
    solved = [run for run in runs if run.success]
    if not solved:
        return problem.optimum, None
    best = solved[0]
    for run in solved[1:]:
        if _apart(run.x, best.x) and run.fun - best.fun <= 1e-7 * abs(problem.f(problem.start) - best.fun):
            return best.x, Finding("violated", "a second minimiser is as low", run.x)
    return best.x if problem.optimum is None or _apart(best.x, problem.optimum) else problem.optimum, None


def _stationary_point(problem: Toy, optimum: Vector | None, points: Vector, radius: float) -> Finding:
    for point in search.zeros(problem.grad_f, points, radius):
        if problem.g(point) <= 0 and _apart(point, optimum):
            return Finding("violated", "∇f vanishes away from θ*", point)
    return NOTHING_FOUND


def _lipschitz(name: str, kink: Vector | None) -> Finding | None:
    return None if kink is None else Finding("violated", f"the rate of change of ∇{name} keeps growing", kink)


def _feasible_set(problem: Toy, deepest: Vector, zero: float, radius: float, rays: Vector) -> Finding:
    if not problem.g(deepest) < -zero:
        return Finding("violated", "g is not negative even at the lowest point found", deepest)
    near, far = (
        search.lowest_on_sphere(problem.g, problem.grad_g, problem.start, k * radius, rays) for k in (1e2, 1e4)
    )
    if problem.g(far) <= max(1.01 * problem.g(near), 0.0) and np.isfinite(problem.g(far)):
        return Finding("violated", "g has stopped growing", far)
    return NOTHING_FOUND


def _flat_point(problem: Toy, points: Vector, zero: float, radius: float) -> Finding:
    for point in search.zeros(problem.grad_g, points, radius):
        if problem.g(point) >= -zero:
            return Finding("violated", "∇g vanishes where g ≥ 0", point)
    return NOTHING_FOUND


def _kkt_point(problem: Toy, optimum: Vector | None, points: Vector, radius: float) -> Finding:
    def law(theta: Vector) -> Vector:
        a, b = problem.grad_f(theta), problem.grad_g(theta)
        return a + multiplier(a, b, problem.g(theta), eps=1e-300) * b

    for point in search.zeros(law, points, radius):
        if _apart(point, optimum):
            return Finding("violated", "the law also comes to rest", point)
    return NOTHING_FOUND

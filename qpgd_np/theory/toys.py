"""Small problems: four that the theorem covers, its counterexample, and one that breaks each assumption."""

import numpy as np
from numpy.typing import ArrayLike

from qpgd_np.law.checks import require_count
from qpgd_np.law.protocols import Vector
from qpgd_np.theory.problem import Quadratic, Toy

UNIT_DISC = Quadratic(2 * np.eye(2), [0, 0], -1)  # x² + y² − 1
TO_THE_RIGHT = Quadratic(np.eye(2), [2, 0])  # ½‖θ − (2, 0)‖²


def disc(target: ArrayLike = (2.0, 1.0), start: ArrayLike = (-1.0, 0.8)) -> Toy:
    """The point of the unit disc that is nearest to `target`."""
    target = np.asarray(target, dtype=np.float64)
    outside = max(float(np.linalg.norm(target)), 1.0)
    return Toy(Quadratic(np.eye(2), target), UNIT_DISC, start, optimum=target / outside, multiplier=(outside - 1) / 2)


def inactive() -> Toy:
    """The target is inside the disc, so λ* = 0."""
    return disc(target=(0.3, -0.2))


def ellipsoid(n: int = 5, *, rng: int | np.random.Generator | None = 0) -> Toy:
    """A random convex quadratic over a random ellipsoid, built around a chosen θ* and λ*."""
    require_count("n", n)
    rng = np.random.default_rng(rng)
    rotations = (np.linalg.qr(rng.normal(size=(n, n)))[0] for _ in range(2))
    A, B = ((Q * rng.uniform(0.5, 2, n)) @ Q.T for Q in rotations)
    centre, direction, multiplier = rng.normal(size=n), rng.normal(size=n), rng.uniform(0.2, 2)
    optimum = centre + direction / np.linalg.norm(direction)
    g = Quadratic(B, centre, -Quadratic(B, centre)(optimum))
    f = Quadratic(A, optimum + multiplier * np.linalg.solve(A, g.gradient(optimum)))
    return Toy(f, g, centre + rng.normal(size=n) / n**0.5, optimum=optimum, multiplier=multiplier)


def log_cosh() -> Toy:
    """Convex but not quadratic: Σ log cosh(θᵢ − 2) over the unit disc."""
    edge = 0.5**0.5
    return Toy(
        lambda t: float(np.sum(np.logaddexp(t - 2, 2 - t) - np.log(2))),
        UNIT_DISC,
        (-1.0, 0.5),
        grad_f=lambda t: np.tanh(t - 2),
        optimum=(edge, edge),
        multiplier=float(np.tanh(2 - edge) / (2 * edge)),
    )


def counterexample() -> Toy:
    """Meets Assumptions 1-4, yet the law stops at a second KKT point, (0.786, −0.618)."""
    # On the circle ∇f + λ∇g = 0 gives x = 0.15/(1 − λ) and y = −1/(2λ), so λ solves a quartic.
    lam = np.polynomial.Polynomial([0, 1])
    multiplier = float((0.09 * lam**2 + (1 - lam) ** 2 * (1 - 4 * lam**2)).roots().real.max())
    return Toy(
        lambda t: t[1] - t[0] ** 2 + 0.3 * t[0],
        UNIT_DISC,
        (0.5, 0.0),
        grad_f=lambda t: [0.3 - 2 * t[0], 1.0],
        optimum=(0.15 / (1 - multiplier), -0.5 / multiplier),
        multiplier=multiplier,
    )


def saddle() -> Toy:
    """Breaks Assumption 1: the law stops at the saddle (0, 0.2)."""
    return Toy(Quadratic(np.diag([1, -1]), [0, 0.2], 0.02), UNIT_DISC, (0.5, 0.2), optimum=(0, -1), multiplier=0.6)


def cusp() -> Toy:
    """Breaks Assumption 2: f = |x|^1.5 + y² makes the law hop between x = ±(0.75γ)² for ever."""
    return Toy(
        lambda t: abs(t[0]) ** 1.5 + t[1] ** 2,
        UNIT_DISC,
        (0.6, 0.6),
        grad_f=lambda t: [1.5 * np.sign(t[0]) * abs(t[0]) ** 0.5, 2 * t[1]],
        optimum=(0, 0),
        multiplier=0.0,
    )


def half_plane() -> Toy:
    """Breaks Assumption 3: the feasible set y ≥ 0 is unbounded, and the law drifts off along it."""
    return Toy(
        lambda t: t[0] ** 2 / (1 + t[0] ** 2) ** 2 + t[1],
        lambda t: -t[1],
        (2.0, 1.0),
        grad_f=lambda t: [2 * t[0] * (1 - t[0] ** 2) / (1 + t[0] ** 2) ** 3, 1.0],
        grad_g=lambda t: [0.0, -1.0],
        optimum=(0, 0),
        multiplier=1.0,
    )


def single_point() -> Toy:
    """Breaks Assumptions 3 and 4: only the origin is feasible, ∇g vanishes there, and no multiplier exists."""
    return Toy(lambda t: t[0], Quadratic(2 * np.eye(2), [0, 0]), (0.5, 0.5), grad_f=lambda t: [1, 0], optimum=(0, 0))


def island() -> Toy:
    """Breaks Assumption 4: g has an infeasible local minimum, near which α spikes."""

    def grad_g(t: Vector) -> list[float]:
        return [2 * t[0] - 8 * t[0] / (1 + t[0] ** 2) ** 2 + 0.3, 2 * t[1]]

    def g(t: Vector) -> float:
        return float((t[0] ** 2 - 1) ** 2 / (1 + t[0] ** 2) + 0.3 * t[0] + t[1] ** 2)

    edge = max(root.real for root in np.roots([1, 0.3, -2, 0.3, 1]) if abs(root.imag) < 1e-9)  # of g(x, 0) = 0
    optimum = np.array([edge, 0.0])
    return Toy(TO_THE_RIGHT, g, (1.2, 0.1), grad_g=grad_g, optimum=optimum, multiplier=(2 - edge) / grad_g(optimum)[0])


def faint_disc() -> Toy:
    """The disc with g scaled by 1e-4. It meets the assumptions, but ε_α = 1e-6 is above its ε_α*."""
    return Toy(TO_THE_RIGHT, Quadratic(2e-4 * np.eye(2), [0, 0], -1e-4), (0.0, 0.5), optimum=(1, 0), multiplier=5e3)

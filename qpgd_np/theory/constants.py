"""The constants of the proof: in closed form for quadratics, and otherwise estimated from samples."""

import math
from dataclasses import dataclass

import numpy as np

from qpgd_np.law.multiplier import multiplier
from qpgd_np.law.protocols import Vector
from qpgd_np.theory.problem import Quadratic, Toy


@dataclass(frozen=True)
class Constants:
    """For the rate c and the invariant set {g ≤ ḡ}. Unless `proved`, they are estimates and guarantee nothing.

    L_f and L_g are the gradients' Lipschitz constants, and l_g is the least ‖∇g‖ where g ≥ 0. On {g ≤ ḡ}, F bounds
    ‖∇f‖ and D bounds ‖∇f + α∇g‖. `eps_alpha`, `beta` and `gamma` are ε_α*, β* and γ*.
    """

    proved: bool
    c: float
    g_bar: float
    L_f: float
    L_g: float
    l_g: float
    F: float
    D: float
    eps_alpha: float

    @property
    def beta(self) -> float:
        return self.F / self.l_g + self.c * self.g_bar / (2 * self.l_g**2) + 0.5

    @property
    def gamma(self) -> float:
        stays_inside = self.L_g * self.D**2 / (2 * self.c * self.g_bar)
        return 1 / max(2 * self.c, self.L_f + self.beta * self.L_g, stays_inside)

    def __str__(self) -> str:
        source = "Closed form" if self.proved else "Estimated from samples"
        return (
            f"{source}, for c = {self.c:g} and ḡ = {self.g_bar:.3g}: "
            f"L_f = {self.L_f:.3g}, L_g = {self.L_g:.3g}, l_g = {self.l_g:.3g}, "
            f"ε_α* = {self.eps_alpha:.3g}, β* = {self.beta:.3g}, γ* = {self.gamma:.3g}"
        )


def closed_form(f: Quadratic, g: Quadratic, c: float, g_bar: float) -> Constants:
    """Return the constants for f = ½(θ−p)ᵀA(θ−p) and g = ½(θ−q)ᵀB(θ−q) − r, with B positive definite and r > 0."""
    A, B, r = f.matrix, g.matrix, -g.offset
    eigenvalues, vectors = np.linalg.eigh(B)
    m, a0 = float(eigenvalues[0]), float(np.linalg.norm(f.gradient(g.centre)))

    # With b = ∇g, α > 0 needs c·g − ∇f·b > 0, and that is at most k‖b‖² + a₀‖b‖ − cr.
    M = (c / 2 * np.eye(len(A)) - A) @ np.linalg.inv(B)
    radicand = a0**2 + 4 * np.linalg.eigvalsh((M + M.T) / 2)[-1] * c * r
    eps_alpha = (2 * c * r / (a0 + math.sqrt(radicand))) ** 2 if radicand > 0 else math.inf

    F = a0 + float(np.linalg.norm(A @ vectors / np.sqrt(eigenvalues), 2)) * math.sqrt(2 * (r + g_bar))
    D = math.sqrt(F**2 + (c * g_bar) ** 2 / (2 * m * (r + g_bar)))
    L_f = float(np.linalg.norm(A, 2))
    return Constants(True, c, g_bar, L_f, float(eigenvalues[-1]), math.sqrt(2 * m * r), F, D, eps_alpha)


def estimate(problem: Toy, points: Vector, L_f: float, L_g: float, c: float, g_bar: float) -> Constants:
    """Return the extremes over `points`, which must include some on the edge g = 0."""
    g = np.array([problem.g(point) for point in points])
    a, b = (np.array([gradient(point) for point in points]) for gradient in (problem.grad_f, problem.grad_g))
    alpha = np.array([multiplier(*row, c, eps=1e-300) for row in zip(a, b, g, strict=True)])
    slope, inside = np.linalg.norm(b, axis=1), g <= g_bar * (1 + 1e-9)
    F, D = (float(np.linalg.norm(v[inside], axis=1).max()) for v in (a, a + alpha[:, None] * b))
    l_g, eps_alpha = slope[g >= -1e-9 * g_bar].min(), slope[alpha > 0].min(initial=np.inf) ** 2
    return Constants(False, c, g_bar, L_f, L_g, float(l_g), F, D, float(eps_alpha))

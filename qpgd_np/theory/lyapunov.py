"""The proof, checked at every step of a run: V_β, Propositions 5.1-5.3 and inequalities (24)-(32)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qpgd_np.law.checks import require_positive
from qpgd_np.law.protocols import Vector
from qpgd_np.theory.assumptions import check_assumptions
from qpgd_np.theory.constants import Constants
from qpgd_np.theory.path import Path, follow
from qpgd_np.theory.problem import Toy

ROUNDING = 1e-12


@dataclass(frozen=True)
class Certificate:
    """A run, its V_β of Eq. (10), and how each claim of the proof fared.

    `margins` holds for each claim the room to spare at each step, as a share of the size of f and βg: negative where
    the claim fails, and NaN where its case does not apply. `distance` is ‖θ − θ*‖ at the end.
    """

    path: Path
    constants: Constants
    beta: float
    V: Vector
    margins: dict[str, Vector]
    distance: float

    @property
    def failures(self) -> dict[str, int]:
        """The first step at which each claim fails, for those that do."""
        failing = {claim: np.flatnonzero(margin < -ROUNDING) for claim, margin in self.margins.items()}
        return {claim: int(steps[0]) for claim, steps in failing.items() if steps.size}

    @property
    def holds(self) -> bool:
        """Whether every claim held at every step. That does not say which KKT point the run approaches."""
        return not self.failures and not self.path.diverged

    def __str__(self) -> str:
        lines, failures = (
            [f"γ = {self.path.gamma:.3g} (γ* = {self.constants.gamma:.3g}), β = {self.beta:.3g}"],
            self.failures,
        )
        for claim, margin in self.margins.items():
            cases = np.count_nonzero(~np.isnan(margin))
            verdict = f"holds at all {cases} steps of its case" if cases else "its case never arose"
            lines.append(
                f"{claim:<16} " + (f"FAILS, first at step {failures[claim]}" if claim in failures else verdict)
            )
        ending = "The run diverged." if self.path.diverged else f"It ends {self.distance:.2g} from θ*."
        return "\n".join([*lines, ending])


def certify(
    problem: Toy,
    gamma: float | None = None,
    c: float = 1.0,
    steps: int = 1000,
    *,
    eps: float | None = None,
    beta: float | None = None,
    g_bar: float | None = None,
) -> Certificate:
    """Run the law and check the proof along the way. By default γ, β and ε_α are within the theorem's limits."""
    report = check_assumptions(problem, c, g_bar)
    if (k := report.constants) is None or report.optimum is None:
        raise ValueError(f"The proof has no constants or no θ* here. Use `follow` to run the law anyway.\n{report}")
    beta = 1.01 * k.beta if beta is None else beta
    require_positive("beta", beta)
    path = follow(
        problem,
        0.99 * k.gamma if gamma is None else gamma,
        c,
        steps,
        min(1e-12, k.eps_alpha / 2) if eps is None else eps,
    )
    with np.errstate(all="ignore"):
        V = path.f - problem.f(report.optimum) + beta * np.maximum(path.g, 0)
        margins = _margins(path, V, k, beta)
        # θ* from a solver is good to its tolerance, not to rounding.
        margins["Proposition 5.1"] += 0 if report.optimum is problem.optimum else 1e-7
    return Certificate(path, k, beta, V, margins, float(np.linalg.norm(path.theta[-1] - report.optimum)))


def _margins(path: Path, V: Vector, k: Constants, beta: float) -> dict[str, Vector]:
    gamma, c = path.gamma, path.c
    a, b, g, alpha, g_next = path.grad_f[:-1], path.grad_g[:-1], path.g[:-1], path.alpha[:-1], path.g[1:]
    d = a + alpha[:, None] * b
    aa, ab, bb, ad, dd = (np.sum(x * y, axis=1) for x, y in ((a, a), (a, b), (b, b), (a, d), (d, d)))
    u, pull = aa - ab**2 / bb, (c * g) ** 2 / bb
    over, under, dV = np.maximum(g, 0), np.maximum(-g, 0), np.diff(V)
    free, lands_inside, was_inside, always = alpha == 0, g_next <= 0, g < 0, np.ones(g.size, dtype=bool)
    L_b = k.L_f + beta * k.L_g
    all_cases = -gamma * (1 - gamma * L_b / 2) * dd - gamma * c * ((beta - alpha) * over + alpha * under)

    claims: dict[str, tuple[Any, Any, Any]] = {  # where it applies, and left ≤ right
        "α ≥ 0": (always, 0.0, alpha),
        "Proposition 5.1": (g <= k.g_bar, 0.0, V[:-1]),
        "Proposition 5.2": (bb <= path.eps, alpha, 0.0),
        "Proposition 5.3": (g <= k.g_bar, g_next, k.g_bar),
        "(24)": (always, np.diff(path.f), -gamma * ad + k.L_f * gamma**2 * dd / 2),
        "(25)": (always, np.diff(path.g), -gamma * c * g + k.L_g * gamma**2 * dd / 2),
        "(26) ≤ 0": (always, dV, 0.0),
        "(27)": (free & lands_inside, dV, -gamma * aa / 2 - beta * over),
        "(28)": (free & ~lands_inside, dV, -gamma * aa / 2 - beta * c * gamma * np.abs(g)),
        "(29)": (~free & lands_inside & was_inside, dV, -gamma * (u + pull) / 2),
        "(30)": (~free & lands_inside & ~was_inside, dV, -gamma * (u + c * over) / 2),
        "(31)": (~free & ~lands_inside & was_inside, dV, -gamma * (u + pull) / 2 - beta * gamma * c * under),
        "(32)": (~free & ~lands_inside & ~was_inside, dV, -gamma * (u + c * over) / 2),
        "all cases in one": (always & (gamma * c <= 1), dV, all_cases),
    }
    length = np.linalg.norm(path.theta[:-1], axis=1)
    size = np.abs(path.f[:-1]) + beta * np.abs(g) + (np.sqrt(aa) + beta * np.sqrt(bb)) * length + 1e-300
    return {name: np.where(case, (right - left) / size, np.nan) for name, (case, left, right) in claims.items()}

"""The classical rival among constrained methods: the augmented Lagrangian."""

import math
from dataclasses import dataclass

import numpy as np

from qpgd_np.law.checks import require_count, require_positive
from qpgd_np.law.protocols import State, Terms


@dataclass(frozen=True)
class Lagrangian:
    """The method of multipliers (Hestenes and Powell, 1969; Rockafellar, 1973, for inequalities).

    Descending f + (max(λ + μg, 0)² − λ²) / 2μ gives a constraint the weight max(λ + μg, 0), and an equality the
    weight λ + μg. After `every` so many steps λ becomes that weight, and unless the violation has halved since
    the last time, μ is multiplied by `growth`, up to `mu_max`.
    """

    mu: float = 10.0
    every: int = 100
    growth: float = 2.0
    mu_max: float = 1e4

    def __post_init__(self) -> None:
        require_positive("mu", self.mu)
        require_count("every", self.every)
        require_positive("growth", self.growth)
        require_positive("mu_max", self.mu_max, infinite=True)
        if self.growth < 1:
            raise ValueError(f"growth must be at least 1, not {self.growth}.")
        if self.mu_max < self.mu:
            raise ValueError(f"mu_max={self.mu_max} is below mu={self.mu}. Raise mu_max.")

    def __call__(self, terms: Terms, state: State) -> dict[str, float]:
        memory, g = state.memory, np.array(list(terms.g.values()))
        lam, mu = memory.get("lambda", np.zeros_like(g)), memory.get("mu", self.mu)
        lowest = [-math.inf if name in terms.equalities else 0.0 for name in terms.bounds]
        weights = np.maximum(lam + mu * g, lowest)
        if state.step % self.every == 0:
            violation = float(np.linalg.norm(weights - lam)) / mu
            if "violation" in memory and violation > memory["violation"] / 2:
                memory["mu"] = min(mu * self.growth, self.mu_max)
            memory["lambda"], memory["violation"] = weights, violation
        return dict.fromkeys(terms.losses, 1.0) | dict(zip(terms.bounds, weights.tolist(), strict=True))

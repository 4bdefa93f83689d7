"""The law's QP in Gauss-Newton's metric. Each constraint keeps its curvature, so a long step stays feasible too.

    minimise |r + Js|² + μ|s|²    subject to    |dₖ + Dₖs|² ≤ boundₖ + (1 − κ)·max(gₖ, 0)

For given multipliers, s = −M⁻¹(Jᵀr + Σ αₖDₖᵀdₖ) with M = JᵀJ + Σ αₖDₖᵀDₖ + μI.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import brentq

from qpgd_np.law.least_squares import Batch, Linearisation, Solve, compressed
from qpgd_np.law.protocols import Vector

MARGIN = 1e-6  # aim this share inside the bound, so that the iterates end up on its feasible side
SWEEPS = 4  # over several constraints. The next step goes on from these multipliers.
TINY = 1e-16  # the least α above zero, as a share of the largest


class Direction(NamedTuple):
    """The step s, the weight of every term in it, and b ↦ M⁻¹b."""

    step: Vector
    weights: dict[str, float]
    solve: Solve


class DampedQP:
    """The QP at one θ, for any damping μ. No α exceeds `alpha_max`."""

    def __init__(self, batch: Batch, linear: Linearisation, kappa: float, alpha_max: float) -> None:
        self.batch, self.linear, self.alpha_max = batch, linear, alpha_max
        terms = linear.terms
        self.rows = {name: compressed(gram, terms.gradients[name]) for name, gram in linear.constraints.items()}
        self.targets = {
            name: (1 - MARGIN) * terms.bounds[name] + (1 - kappa) * max(g - batch.give.get(name, 0.0), 0.0)
            for name, g in terms.g.items()
        }

    def solve(self, mu: float, guess: Mapping[str, float]) -> Direction | None:
        """Maximise the dual over one α at a time, starting from `guess`. Returns None if μ is lost in rounding."""
        alpha = {name: min(guess.get(name, 0.0), self.alpha_max) for name in self.rows}
        direction = self._direction(mu, alpha)
        for _ in range(SWEEPS if len(alpha) > 1 else 1):
            before = dict(alpha)
            for name in alpha:
                if direction is None:
                    return None
                alpha[name] = self._multiplier(name, direction)
                if alpha[name] != before[name]:
                    direction = self._direction(mu, alpha)
            if all(math.isclose(alpha[name], before[name], rel_tol=0.01) for name in alpha):
                break
        return direction

    def _direction(self, mu: float, alpha: dict[str, float]) -> Direction | None:
        linear, weights = self.linear, {**self.batch.weights, **alpha}
        active = [(alpha[name], gram) for name, gram in linear.constraints.items() if alpha[name]]
        solve = self.batch.factor([(1.0, linear.objective), *active], mu)
        return None if solve is None else Direction(-solve(linear.terms.mix(weights) / 2), weights, solve)

    def _multiplier(self, name: str, direction: Direction) -> float:
        """Return the least α at which this constraint's linearisation meets its target, with the others held.

        Moving from α₀ to α turns the residual e = d + Ds into (I + (α − α₀)G)⁻¹e, where G = DM⁻¹Dᵀ.
        """
        (D, d), start = self.rows[name], direction.weights[name]
        e, give = d + D @ direction.step, self.batch.give.get(name, 0.0)
        room = self.targets[name] - (self.linear.terms.losses[name] - d @ d)
        if not len(d) or (start == 0 and e @ e <= room):
            return 0.0
        G = D @ direction.solve(D.T)
        if not np.isfinite(G).all():
            return start
        g, U = np.linalg.eigh(G)
        g, e = np.maximum(g, 0.0), e @ U
        rest = np.maximum(1 - start * g, TINY)

        def excess(log_alpha: float) -> float:
            alpha = math.exp(log_alpha)
            return float(np.sum((e / (rest + alpha * g)) ** 2) - room - give * alpha / (1 + alpha))

        low, high = math.log(TINY * min(self.alpha_max, 1.0)), math.log(self.alpha_max)
        if not excess(low) > 0:
            return 0.0
        return self.alpha_max if excess(high) >= 0 else math.exp(brentq(excess, low, high, xtol=1e-10))

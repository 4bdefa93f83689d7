"""How a term's residuals add up to its loss."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from qpgd_np.law.protocols import Vector


class Loss(Protocol):
    """A function of a term's residuals."""

    @property
    def additive(self) -> bool:
        """Whether the loss is the sum of its values on chunks. If not, it is given all residuals at once."""

    def __call__(self, r: Vector, n: int) -> tuple[float, Vector]:
        """Return the loss and ∂loss/∂r, for the residuals r of a term with n points in all."""


@dataclass(frozen=True)
class MeanSquare:
    """Eq. (18)-(20): weight · mean(r²)."""

    weight: float = 1.0
    additive = True

    def __call__(self, r: Vector, n: int) -> tuple[float, Vector]:
        return self.weight / n * float(r @ r), 2 * self.weight / n * r


@dataclass(frozen=True)
class Misfit:
    """The square of Eq. (17): (Σ|r|ᵖ / (N − 1))^(2/p), which is max r² for p = ∞. One reading divides by 1."""

    p: float = 2.0

    @property
    def additive(self) -> bool:
        return self.p == 2

    def __call__(self, r: Vector, n: int) -> tuple[float, Vector]:
        divisor = max(n - 1, 1)
        if self.p == 2:
            return MeanSquare()(r, divisor)
        worst = np.argmax(np.abs(r))
        peak = abs(float(r[worst]))
        if math.isinf(self.p) or peak == 0:
            return peak * peak, np.where(np.arange(len(r)) == worst, 2 * r, 0.0)
        size = np.abs(r) / peak  # at most 1, so that no power overflows
        total = float(np.sum(size**self.p))
        loss = peak * peak * (total / divisor) ** (2 / self.p)
        return loss, 2 * loss / (peak * total) * np.sign(r) * size ** (self.p - 1)


@dataclass(frozen=True)
class Mean:
    """mean(r): an integral, when r is the integrand times the volume."""

    additive = True

    def __call__(self, r: Vector, n: int) -> tuple[float, Vector]:
        return float(r.sum()) / n, np.full(len(r), 1 / n)


@dataclass(frozen=True)
class SquaredMean:
    """weight · mean(r)²: how far an integral is from its target, when r has the target subtracted."""

    weight: float = 1.0
    additive = False

    def __call__(self, r: Vector, n: int) -> tuple[float, Vector]:
        mean = float(r.mean())
        return self.weight * mean * mean, np.full(n, 2 * self.weight * mean / n)

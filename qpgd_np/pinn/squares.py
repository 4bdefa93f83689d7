"""A term's loss as a sum of squares, which is the form that Gauss-Newton needs."""

from dataclasses import dataclass

import numpy as np

from qpgd_np.law.protocols import Vector
from qpgd_np.pinn.losses import MeanSquare, Misfit, SquaredMean
from qpgd_np.pinn.term import Array, Term

LARGEST_P = 32.0  # stands in for any larger p. Its norm is a little larger, so it errs on the feasible side.


def has_squares(term: Term) -> bool:
    """Whether the term's loss is one that `Squares` can write."""
    return isinstance(term.loss, MeanSquare | SquaredMean | Misfit)


@dataclass(frozen=True)
class Squares:
    """A term on given points, with residuals ρ(r) whose squares add up to its loss.

    An integral is the exception: its loss is (Σρ)². A misfit with p ≠ 2 gets a sum of squares that meets the bound
    exactly where the misfit does.
    """

    term: Term
    points: Array

    @property
    def summed(self) -> bool:
        """Whether the residuals are added up before they are squared."""
        return isinstance(self.term.loss, SquaredMean)

    def __call__(self, r: Array) -> tuple[Vector, Vector]:
        """Return ρ and ∂ρ/∂r, for any chunk of the residuals."""
        loss, n = self.term.loss, len(self.points)
        if isinstance(loss, Misfit):
            if loss.p != 2 and self.term.bound:
                return _powers(r, loss.p, self.term.bound**0.5, max(n - 1, 1) ** (1 / loss.p))
            scale = max(n - 1, 1) ** -0.5
        else:
            assert isinstance(loss, MeanSquare | SquaredMean)
            scale = loss.weight**0.5 / (n if self.summed else n**0.5)
        return scale * r, np.full(len(r), scale)


def _powers(r: Array, p: float, delta: float, reach: float) -> tuple[Vector, Vector]:
    """ρ = δ·x^(p/2) with x = |r|/(δ·reach). Beyond x = 1 one reading alone breaks the bound, and ρ goes on straight."""
    half, x = min(p, LARGEST_P) / 2, np.abs(r) / (delta * reach)
    inner = np.minimum(x, 1.0)
    slope = half * np.maximum(inner, 1e-4 / reach) ** (half - 1)  # for p < 2 it has a pole at 0
    return delta * np.sign(r) * (inner**half + half * (x - inner)), slope / reach

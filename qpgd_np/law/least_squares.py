"""What Gauss-Newton asks of a model: every loss is a sum of squares, |r|², and J is the Jacobian of r."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import lapack

from qpgd_np.law.protocols import State, Terms, Vector

Matrix = NDArray[np.float64]
Solve = Callable[[Vector], Vector]


class Linearisation(NamedTuple):
    """Every term's loss and gradient at one θ, and the curvature. Only the matrices' lower triangles are read."""

    terms: Terms
    objective: Matrix  # Σ weight·JᵀJ over the terms of f
    constraints: dict[str, Matrix]  # JᵀJ of each


class Batch(Protocol):
    """A problem on one choice of its points.

    Attributes
    ----------
    weights
        The weight of each term of f.
    give
        For a constraint that is soft: how far its bound moves out as α grows. It moves by give·α/(1 + α).
    """

    @property
    def weights(self) -> Mapping[str, float]: ...

    @property
    def give(self) -> Mapping[str, float]: ...

    def residuals(self, theta: Vector) -> dict[str, Vector]:
        """Return each term's r."""

    def linearise(self, theta: Vector) -> Linearisation:
        """Return the normal equations. J itself need never be held."""

    def pull_back(self, theta: Vector, vectors: Mapping[str, Vector]) -> Vector:
        """Return Σ Jᵀ·vector over the named terms."""

    def factor(self, matrices: list[tuple[float, Matrix]], mu: float) -> Solve | None:
        """Do what `cholesky` does. A model may have a faster way."""


class LeastSquaresModel(Protocol):
    """A problem as `GaussNewton` sees it."""

    def batches(self, state: State) -> tuple[Batch, Batch | None]:
        """Return the batch for the step that leaves `state`, and another to check it on if the points are random."""


def cholesky(matrices: list[tuple[float, Matrix]], mu: float) -> Solve | None:
    """Return b ↦ M⁻¹b for M = Σ weight·matrix + μI, or None if M is not positive definite after rounding."""
    M = matrices[0][0] * matrices[0][1]
    for weight, matrix in matrices[1:]:
        M += weight * matrix
    M.flat[:: len(M) + 1] += mu
    factor, failed = lapack.dpotrf(M.T, lower=False, overwrite_a=True, clean=False)
    return None if failed else lambda b: lapack.dpotrs(factor, b, lower=False)[0]


def compressed(gram: Matrix, gradient: Vector) -> tuple[Matrix, Vector]:
    """Return R and ρ with no more rows than θ has entries, for which |r + Js|² and |ρ + Rs|² differ by a constant.

    `gram` is JᵀJ and `gradient` is 2Jᵀr.
    """
    factor, pivots, rank, _ = lapack.dpstrf(gram.T, lower=False, tol=1e-14 * max(gram.diagonal().max(), 1e-300))
    R = np.empty((rank, len(gram)))
    R[:, pivots - 1] = np.triu(factor[:rank])
    if not rank:
        return R, np.zeros(0)
    return R, lapack.dtrtrs(factor[:rank, :rank], gradient[pivots[:rank] - 1] / 2, lower=False, trans=1)[0]


@dataclass(frozen=True)
class LeastSquares:
    """A small problem, given by a function θ ↦ (r, J) for each term. One with a bound is the constraint |r|² ≤ bound.

    >>> model = LeastSquares({"line": lambda theta: (theta - [3.0, 4.0], np.eye(2))})
    >>> model.evaluate(np.zeros(2)).losses
    {'line': 25.0}
    """

    terms: Mapping[str, Callable[[Vector], tuple[ArrayLike, ArrayLike]]]
    bounds: Mapping[str, float] = field(default_factory=dict)
    give: Mapping[str, float] = field(default_factory=dict)

    @property
    def weights(self) -> dict[str, float]:
        return {name: 1.0 for name in self.terms if name not in self.bounds}

    def batches(self, state: State) -> tuple[Batch, None]:
        return self, None

    def evaluate(self, theta: Vector) -> Terms:
        """Return the losses and gradients, so that the first-order methods run on this model too."""
        return self.linearise(theta).terms

    def residuals(self, theta: Vector) -> dict[str, Vector]:
        return {name: r for name, (r, _) in self._at(theta).items()}

    def linearise(self, theta: Vector) -> Linearisation:
        at = self._at(theta)
        losses = {name: float(r @ r) for name, (r, _) in at.items()}
        gradients = {name: 2 * r @ J for name, (r, J) in at.items()}
        grams = {name: J.T @ J for name, (_, J) in at.items()}
        objective = sum((grams.pop(name) for name in self.weights), np.zeros((len(theta), len(theta))))
        return Linearisation(Terms(losses, gradients, self.bounds), objective, grams)

    def pull_back(self, theta: Vector, vectors: Mapping[str, Vector]) -> Vector:
        at = self._at(theta)
        return sum((vector @ at[name][1] for name, vector in vectors.items()), np.zeros(len(theta)))

    def factor(self, matrices: list[tuple[float, Matrix]], mu: float) -> Solve | None:
        return cholesky(matrices, mu)

    def _at(self, theta: Vector) -> dict[str, tuple[Vector, Matrix]]:
        found = {}
        for name, term in self.terms.items():
            r, J = (np.asarray(part, dtype=np.float64) for part in term(theta))
            if np.atleast_2d(J).shape != (r.size, len(theta)):
                raise ValueError(
                    f"Term {name!r} has {r.size} residuals, so its Jacobian must have shape {(r.size, len(theta))}, "
                    f"not {J.shape}."
                )
            found[name] = r.ravel(), np.atleast_2d(J)
        return found

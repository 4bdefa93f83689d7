"""The law's QP for any number of inequalities and equalities, in any metric.

The step d stays as close as it can to the objective's own, while every constraint moves toward feasibility.
With the constraints' gradients as the rows of J and the inverse metric P, that step is d = P(∇f + Jᵀλ), where

    λ minimises ½λᵀKλ − λᵀr,    K = J P Jᵀ,    r = c·g − J P ∇f,    λ ≥ 0 for the inequalities.

For one inequality and P = I this is Eq. (8).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.optimize import nnls

from qpgd_np.law.protocols import Terms, Vector

# Both are added to the unit diagonal of K: the first hides rounding, the second settles a conflict.
ROUNDING, RELAXATION = 1e-14, 1e-8
CONFLICT = "The linearised constraints contradicted each other, so the step met them as nearly as it could."


class Multipliers(NamedTuple):
    """λ, and whether the linearised constraints had to be relaxed because no step meets them all."""

    values: Vector
    relaxed: bool = False


def solve_qp(gram: ArrayLike, excess: ArrayLike, equality: ArrayLike = False, eps: float = 1e-12) -> Multipliers:
    """Return the λ that minimises ½λᵀKλ − λᵀr, with the diagonal of K floored at `eps`.

    `gram` is K, `excess` is r, and `equality` marks the entries of λ that may be negative.

    >>> solve_qp([[1.0, 0.0], [0.0, 4.0]], [-1.0, 2.0]).values.round(12)
    array([0. , 0.5])
    """
    K, r = np.asarray(gram, dtype=np.float64), np.asarray(excess, dtype=np.float64)
    free = np.broadcast_to(np.asarray(equality, dtype=bool), r.shape)
    if not (np.isfinite(K).all() and np.isfinite(r).all()):
        return Multipliers(np.full_like(r, np.nan))
    diagonal = np.maximum(K.diagonal(), eps)
    shortfall = np.where(free, r, np.maximum(r, 0.0))
    if r.size <= 1 or not shortfall.any():
        return Multipliers(shortfall / diagonal)

    # Unit rows and a unit right-hand side, so that no constraint's units matter.
    norms = np.sqrt(diagonal)
    size = np.abs(shortfall / norms).max()
    if size == 0:
        return Multipliers(np.zeros_like(r))
    K = K / norms / norms[:, None]
    np.fill_diagonal(K, 1.0)
    with np.errstate(over="ignore"):
        r = np.maximum(r / norms / size, -1e100)
    unit = _least_distance(K, r, free, ROUNDING)
    relaxed = not np.abs(unit).max() < 10 / RELAXATION
    if relaxed:
        unit = _least_distance(K, r, free, RELAXATION)
    return Multipliers(unit * size / norms, relaxed)


def _least_distance(K: Vector, r: Vector, free: NDArray[np.bool_], ridge: float) -> Vector:
    """With K = RᵀR the QP is the dual of min ‖u‖ subject to Rᵀu ≥ r, which is one NNLS (Lawson and Hanson)."""
    eigenvalues, vectors = np.linalg.eigh(K)
    columns = np.vstack([(vectors * np.sqrt(np.maximum(eigenvalues, 0.0) + ridge)).T, r])
    lengths = np.linalg.norm(columns, axis=0)
    columns /= lengths
    columns = np.hstack([columns, -columns[:, free]])  # an equality is two inequalities
    target = np.zeros(len(columns))
    target[-1] = 1.0
    y, distance = nnls(columns, target, maxiter=30 * columns.shape[1])
    y[: r.size][free] -= y[r.size :]
    return y[: r.size] / lengths / max(distance**2, 1e-100)


class Linearised:
    """A problem's constraints at one θ, as arrays: their names, values g and Jacobian J."""

    def __init__(self, terms: Terms) -> None:
        self.names = list(terms.bounds)
        self.g = np.array(list(terms.g.values()), dtype=np.float64)
        self.equality = np.array([name in terms.equalities for name in self.names], dtype=bool)
        size = next(iter(terms.gradients.values())).size
        self.jacobian = np.array([terms.gradients[name] for name in self.names], dtype=np.float64).reshape(-1, size)

    def multipliers(self, nominal: Vector, c: float, eps: float, metric: Vector | None = None) -> Multipliers:
        """Return the least λ for which d = nominal + P·Jᵀλ obeys J·d ≥ c·g. `metric` is the diagonal of P."""
        J = self.jacobian
        gram = J @ J.T if metric is None else (J * metric) @ J.T
        return solve_qp(gram, c * self.g - J @ nominal, self.equality, eps)

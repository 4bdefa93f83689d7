"""A trained PINN, linearised on fresh points: how the readings would answer the unknowns if the physics were exact.

J and r belong to the physics, D and d to the readings, in units of their σ. θ splits into the weights and the
unknowns λ. The physics counts as exact to within a variance w for each row of r, and with A = JᵀJ + ridge over
the weights:

    T = [−A⁻¹JᵀJ_λ; I]       how all of θ follows the unknowns
    s = −A⁻¹Jᵀr              the step that finishes solving the physics
    G = DA⁻¹Dᵀ               how freely the field can move at the readings
    W = (I + wG)^(−1/2)      discounts what a free part of the field can explain, such as an unstated initial state
    S = WDT,  e = W(d + Ds)  an ordinary least-squares problem for λ: minimise |e + SΔ|²
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from qpgd_np.law.least_squares import Matrix, compressed
from qpgd_np.law.protocols import Vector
from qpgd_np.pinn.batch import Batch
from qpgd_np.pinn.fields import Fields
from qpgd_np.pinn.losses import Misfit
from qpgd_np.pinn.model import METHOD, Model
from qpgd_np.pinn.sampling import AUDIT, draw_evenly, physics_weights
from qpgd_np.pinn.squares import Squares
from qpgd_np.pinn.term import Array, Term

Mask = NDArray[np.bool_]

TIMES = 3  # the usual number of points
WEIGHT_STD, UNKNOWN_STD = 10.0, 100.0  # vague priors, which keep every matrix invertible


def plain_squares(term: Term, points: Array) -> Squares:
    """Return readings as least squares takes them, whatever norm their constraint uses."""
    return Squares(replace(term, loss=Misfit()), points)


def data_weight(counts: Mapping[str, int], sigma: Mapping[str, float], strength: float) -> float:
    """Return the w at which w·χ² is `strength` times the readings' mean square difference."""
    return strength / (sum(counts[name] / sigma[name] ** 2 for name in counts) or 1.0)


class Linearised:
    """The normal equations of the physics, and each term of readings squeezed into at most one row per parameter."""

    def __init__(self, model: Model, theta: Vector, key: int, tangent: Fields | None = None) -> None:
        self.theta, self.free = theta, (tangent or model.fields).size - len(model.problem.unknowns)
        weights = physics_weights(model)
        parts = draw_evenly(model, weights, TIMES, model.rng(METHOD, AUDIT, key))
        self.physics = Batch(model.fields, parts, weights, tangent=tangent)
        linear = self.physics.linearise(theta)
        self.A, self.gradient = linear.objective, linear.terms.mix(weights) / 2
        self.f = sum(weight * linear.terms.losses[name] for name, weight in weights.items())

        terms = {name: term for name, term in model.problem.terms.items() if term.kind == "readings"}
        parts = {name: plain_squares(term, model.points[name]) for name, term in terms.items()}
        self.data = Batch(model.fields, parts, {}, dict.fromkeys(parts, 0.0), tangent=tangent)
        self.counts = {name: len(part.points) for name, part in parts.items()}
        self.rows: dict[str, tuple[Matrix, Vector]] = {}
        self.rest: dict[str, float] = {}  # the part of Σ difference² that no step can change
        linear = self.data.linearise(theta)
        for name, count in self.counts.items():
            R, rho = compressed(linear.constraints[name], linear.terms.gradients[name])
            divisor = max(count - 1, 1)
            self.rows[name] = divisor**0.5 * R, divisor**0.5 * rho
            self.rest[name] = divisor * max(linear.terms.losses[name] - float(rho @ rho), 0.0)

    def reduce(self, sigma: Mapping[str, float], strength: float) -> Reduced:
        """Eliminate the weights, and solve what is left for the unknowns."""
        n, A, w = self.free, self.A, data_weight(self.counts, sigma, strength)
        ridge = max(w / WEIGHT_STD**2 if self.counts else 0.0, 1e-15 * np.trace(A), 1e-30)
        while not (solve := self.physics.factor([(1.0, A[:n, :n])], ridge)) and np.isfinite(ridge):
            ridge *= 10
        assert solve is not None
        D = np.vstack([np.zeros((0, len(A))), *(R / sigma[name] for name, (R, _) in self.rows.items())])
        d = np.concatenate([[], *(rho / sigma[name] for name, (_, rho) in self.rows.items())])
        solved = solve(np.column_stack([self.gradient[:n], A[n:, :n].T, D[:, :n].T]))
        k = len(A) - n
        s, T, B = -solved[:, 0], np.vstack([-solved[:, 1 : 1 + k], np.eye(k)]), solved[:, 1 + k :]

        g, U = np.linalg.eigh(D[:, :n] @ B)
        g = np.maximum(g, 0.0)
        keep = 1 / (1 + w * g)
        W = np.sqrt(keep)[:, None] * U.T
        e, S = W @ (d + D[:, :n] @ s), W @ D @ T

        H = T.T @ (np.tril(A) @ T + np.tril(A, -1).T @ T)  # |JT|², which is 0 if the field can follow the unknowns
        information, response = S.T @ S + np.eye(k) / UNKNOWN_STD**2, (g * keep).max(initial=0.0)
        precision, pull, pinned = self._what_physics_fixes(H, T, s, information, response)
        C = np.linalg.inv(information + precision)
        shift = -C @ (S.T @ e + pull)
        after = W.T @ (e + S @ shift)
        step = T @ shift
        step[:n] += s - w * B @ after

        # If the field follows the unknowns imperfectly, the readings may seem to answer them when they do not.
        leak = np.sqrt(np.maximum(np.diag(C @ H @ C), 0.0) / np.diag(C) * response)
        influence = C @ S.T @ W
        # More training would move the predictions by ε. Where the field is free, only the physics' share counts.
        epsilon = min(W @ (W.T @ e - d), e - W @ d, key=lambda change: float(change @ change))
        leftover = W.T @ (W - S @ influence)
        ends = np.cumsum([0, *(len(rho) for _, rho in self.rows.values())])
        blocks = {name: slice(ends[i], ends[i + 1]) for i, name in enumerate(self.rows)}
        return Reduced(
            C,
            shift,
            step,
            pinned,
            doubt=np.where(pinned, 0.0, leak),
            left=float(self.f + self.gradient[:n] @ s),
            unsolved=float(np.linalg.norm(epsilon)),
            bias=float(np.max(np.abs(C @ S.T @ epsilon) / np.sqrt(np.diag(C)), initial=0.0)),
            chi2={name: after[at] @ after[at] + self.rest[name] / sigma[name] ** 2 for name, at in blocks.items()},
            dof={
                name: float(np.sum(leftover[at] ** 2)) + self.counts[name] - (at.stop - at.start)
                for name, at in blocks.items()
            },
            shares={name: influence[:, at] @ influence[:, at].T for name, at in blocks.items()},
        )

    def _what_physics_fixes(
        self, H: Matrix, T: Matrix, s: Vector, information: Matrix, response: float
    ) -> tuple[Matrix, Vector, Mask]:
        """Find the combinations of unknowns that the equations alone determine, such as an eigenvalue.

        Along those the field cannot follow, by far more than its own leftover loss. Returns their precision, their
        pull on λ, and which unknowns they fix entirely.
        """
        n = self.free
        h, V = np.linalg.eigh(H)
        slope = V.T @ (T.T @ self.gradient)
        direct = self.A[n:, n:]
        direct = np.diag(V.T @ (np.tril(direct) + np.tril(direct, -1).T) @ V)
        stiff = h > np.maximum(1e-4 * direct, 1e-8)
        # A network that is merely hard put to follow looks stiff too, but then the readings still have a clear say.
        said = np.diag(V.T @ information @ V)
        stiff &= (said < 100 / UNKNOWN_STD**2) | (h * response > 0.05 * said)
        least = self.f + self.gradient[:n] @ s - np.sum(slope[stiff] ** 2 / h[stiff])
        fixed = stiff & (least < 1e-4 * h)
        variance = max(self.f, 1e-14 * h.max(initial=1.0))
        V, h = V[:, fixed], h[fixed]
        return (V * h) @ V.T / variance, V @ slope[fixed] / variance, np.sum(V**2, axis=1) > 0.999


@dataclass(frozen=True)
class Reduced:
    """The answer of the linearised problem. The dicts are by term of readings."""

    covariance: Matrix
    shift: Vector  # Δ
    step: Vector  # of all of θ
    pinned: Mask  # which unknowns the equations alone determine
    doubt: Vector  # the share of each unknown's sensitivity that may be the network's own error
    left: float  # of f, after the step s
    unsolved: float  # how far more training would still move the readings' predictions, in σ
    bias: float  # what that does to the unknowns, in standard deviations. Δ allows for it, to first order.
    chi2: dict[str, float]
    dof: dict[str, float]
    shares: dict[str, Matrix]  # of the covariance

    @property
    def std(self) -> Vector:
        return np.sqrt(np.diag(self.covariance))

"""The law's step inside a box, at a cost that is linear in the number of variables."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from qpgd_np.law.optimize.program import Point, Program
from qpgd_np.law.protocols import Vector
from qpgd_np.law.qp import solve_qp

NEW_ROWS = 50  # violated rows that join the QP in one round


class Step(NamedTuple):
    """The move s, its multipliers λ, and whether the linearised constraints could not all be met."""

    s: Vector
    multipliers: Vector
    conflict: bool = False


def bounded_step(program: Program, point: Point, g: Vector, gamma: float, guess: Vector) -> Step:
    """Return the s nearest to −γ∇f with g + Js ≤ 0 and x + s in the box: the law with c = 1/γ.

    For given λ the best move is s = clip(−γ(∇f + Jᵀλ)), so the bounds need no multipliers of their own. Newton's
    method finds λ from `guess`: each round is the law's QP in the variables that the clip leaves free.
    """
    J, equality = point.J, program.equality
    low, high = (program.lower - point.x, program.upper - point.x) if program.bounded else (-np.inf, np.inf)

    def clip(move: Vector) -> Vector:
        return np.minimum(np.maximum(move, low), high) if program.bounded else move

    if not g.size:
        return Step(clip(-gamma * point.a), guess)

    # Below, everything is a distance: each row of J has unit length, and μ = γλ‖∇g‖.
    norms = np.sqrt(np.einsum("ij,ij->i", J, J))
    norms[norms == 0] = 1.0
    size = gamma * np.linalg.norm(point.a) + (program.violation(g) / norms).max()
    mu = gamma * guess * norms
    if not np.abs(mu).max() <= 100 * size:
        mu = np.zeros_like(mu)
    wish = -gamma * point.a - (mu / norms) @ J
    error, seen = np.inf, None
    for _ in range(60 + g.size // 10):
        s = clip(wish)
        residual = (g + J @ s) / norms
        rows = equality | (mu > 0)
        previous, error = error, np.where(rows, np.abs(residual), residual).max(initial=0.0)
        if error <= 1e-14 * size or previous / 2 < error <= 1e-9 * size or np.abs(mu).max() > 1e7 * size:
            break
        worst = np.argsort(np.where(rows, np.inf, -residual))[:NEW_ROWS]
        rows[worst] |= residual[worst] > 0
        free = s == wish
        if seen is None or not (np.array_equal(rows, seen[0]) and np.array_equal(free, seen[1])):
            seen, K = (rows, free), _gram(J, rows, free) / norms[rows] / norms[rows, None]
            K += np.diag(2e-9 * K.diagonal() + 1e-13)  # a proximal term, for rows that the clip has made dependent
        change = np.zeros_like(mu)
        change[rows] = solve_qp(K, residual[rows] + K @ mu[rows], equality[rows], eps=1e-13).values - mu[rows]
        push = (change / norms) @ J

        def slope(
            t: float, wish: Vector = wish, push: Vector = push, s: Vector = s, at_0: float = change @ residual
        ) -> float:
            return float(at_0 + push @ (clip(wish - t * push) - s))

        # The dual is concave, so where Newton's step overshoots, its slope has a root.
        t = 1.0
        if program.bounded and (at_0 := change @ residual) > 0 and slope(1.0) < -1e-3 * at_0:
            t = brentq(slope, 0.0, 1.0, xtol=1e-30, rtol=1e-10, disp=False)
        mu, wish = mu + t * change, wish - t * push
    return Step(s, mu / norms / gamma, not error <= 1e-8 * size)


def _gram(J: Vector, rows: np.ndarray, free: np.ndarray) -> Vector:
    part = J if rows.all() else J[rows]
    part = part if free.all() else part.compress(free, axis=1)
    return part @ part.T

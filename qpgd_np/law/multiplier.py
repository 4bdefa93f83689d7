"""The multiplier α: how hard the constraint must push back against the objective."""

import numpy as np
from numpy.typing import ArrayLike


def multiplier(grad_f: ArrayLike, grad_g: ArrayLike, g: float, c: float = 1.0, eps: float = 1e-12) -> float:
    """Return α of Eq. (8), the smallest weight on ∇g for which θ̇ = −(∇f + α∇g) obeys ġ ≤ −c·g.

    Left alone, gradient descent changes g at the rate ġ = −∇f·∇g. Each unit of α lowers that rate by ‖∇g‖².

    >>> multiplier([-3.0, 1.0], [1.0, 0.0], g=0.5)
    3.5
    """
    # float32 dot products lose the small difference that decides α.
    a, b = np.asarray(grad_f, dtype=np.float64), np.asarray(grad_g, dtype=np.float64)
    excess_rate = float(-(a @ b) + c * g)
    return max(excess_rate, 0.0) / max(float(b @ b), eps)

"""A run of the plain law, with everything that it saw."""

from dataclasses import dataclass

import numpy as np

from qpgd_np.law.checks import require_count, require_positive
from qpgd_np.law.descent import Descent
from qpgd_np.law.protocols import Vector
from qpgd_np.law.rules import QPGD
from qpgd_np.theory.problem import Toy


@dataclass(frozen=True)
class Path:
    """Row t of each array belongs to θ after t steps. A run that overflowed ends there, with `diverged` set."""

    gamma: float
    c: float
    eps: float
    diverged: bool
    theta: Vector
    f: Vector
    g: Vector
    alpha: Vector
    grad_f: Vector
    grad_g: Vector


def follow(problem: Toy, gamma: float, c: float = 1.0, steps: int = 1000, eps: float = 1e-12) -> Path:
    """Take `steps` steps of Eq. (7)-(8) from the problem's start."""
    require_positive("gamma", gamma)
    require_count("steps", steps)
    method = Descent(QPGD(c, pretrain=False, eps=eps), gamma)
    state = method.init(problem.start, problem)
    rows: list[tuple[object, ...]] = []
    with np.errstate(all="ignore"):
        for _ in range(steps + 1):
            theta, state = state.theta, method.step(state, problem)
            seen = (state.losses["f"], state.losses["g"], state.weights["g"])
            if rows and not np.isfinite(seen).all():
                break
            rows.append((theta, *seen, state.gradients["f"], state.gradients["g"]))
    return Path(gamma, c, eps, len(rows) <= steps, *map(np.array, zip(*rows, strict=True)))

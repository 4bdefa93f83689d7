"""The problem of Eq. (1), with one constraint, written as plain functions."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from qpgd_np.law.optimize.differences import jacobian
from qpgd_np.law.protocols import Terms, Vector

Function = Callable[[Vector], float]
Gradient = Callable[[Vector], Vector]


class Quadratic:
    """½(θ − centre)ᵀ·matrix·(θ − centre) + offset. With two convex ones the assumptions can be proved."""

    def __init__(self, matrix: ArrayLike, centre: ArrayLike, offset: float = 0.0) -> None:
        A, self.centre = np.asarray(matrix, dtype=np.float64), np.asarray(centre, dtype=np.float64)
        if self.centre.ndim != 1 or A.shape != (self.centre.size,) * 2:
            raise ValueError(
                f"A centre of n numbers needs an n×n matrix, not shapes {self.centre.shape} and {A.shape}."
            )
        self.matrix, self.offset = (A + A.T) / 2, float(offset)

    def __call__(self, theta: Vector) -> float:
        return float((theta - self.centre) @ self.gradient(theta) / 2 + self.offset)

    def gradient(self, theta: Vector) -> Vector:
        return self.matrix @ (theta - self.centre)


class Toy:
    """min f(θ) subject to g(θ) ≤ 0, from `start`. It is a model for any method, with the terms "f" and "g".

    A gradient that is left out comes from central differences. `optimum` and `multiplier` are θ* and λ*, if known.
    """

    def __init__(
        self,
        f: Function,
        g: Function,
        start: ArrayLike,
        grad_f: Callable[[Vector], ArrayLike] | None = None,
        grad_g: Callable[[Vector], ArrayLike] | None = None,
        optimum: ArrayLike | None = None,
        multiplier: float | None = None,
    ) -> None:
        self.f, self.g, self.start = f, g, np.array(start, dtype=np.float64)
        if self.start.ndim != 1 or not self.start.size or not np.isfinite(self.start).all():
            raise ValueError(f"start must be a vector of finite numbers, not {start!r}.")
        self.grad_f, self.grad_g = _gradient("f", f, grad_f, self.start), _gradient("g", g, grad_g, self.start)
        self.exact = all(grad or isinstance(fun, Quadratic) for fun, grad in ((f, grad_f), (g, grad_g)))
        self.optimum = None if optimum is None else np.array(optimum, dtype=np.float64)
        self.multiplier = multiplier

    def evaluate(self, theta: Vector) -> Terms:
        """Return f and g with their gradients."""
        losses = {"f": float(self.f(theta)), "g": float(self.g(theta))}
        return Terms(losses, {"f": self.grad_f(theta), "g": self.grad_g(theta)}, bounds={"g": 0.0})


def _gradient(name: str, fun: Function, given: Callable[[Vector], ArrayLike] | None, start: Vector) -> Gradient:
    if not callable(fun):
        raise TypeError(f"{name} must be a function of θ, not {fun!r}.")
    if np.ndim(fun(start)) != 0 or not np.isfinite(fun(start)):
        raise ValueError(f"{name} must return one finite number, but at the start it returns {fun(start)!r}.")
    if given is not None:
        if np.shape(given(start)) != start.shape:
            raise ValueError(f"grad_{name} must have the start's shape {start.shape}, not {np.shape(given(start))}.")
        return lambda theta: np.asarray(given(theta), dtype=np.float64)
    if isinstance(fun, Quadratic):
        return fun.gradient
    far = np.full(start.size, np.inf)
    return lambda theta: jacobian(lambda x: np.array([fun(x)]), theta, np.array([fun(theta)]), -far, far)[0]

"""Pictures of the law at work. Each function takes and returns Matplotlib axes."""

from collections.abc import Mapping, Sequence

import numpy as np
lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes

from qpgd_np.theory.lyapunov import Certificate
from qpgd_np.theory.path import Path, follow
from qpgd_np.theory.problem import Toy


def paths(problem: Toy, runs: Mapping[str, Path], ax: Axes | None = None) -> Axes:
    """Draw labelled paths over the contours of f, with the feasible set shaded. Each starts at an open circle."""
    if problem.start.size != 2:
        raise ValueError(f"Paths are drawn in two dimensions, and this problem has {problem.start.size}.")
    ax = _axes(ax, "θ₁", "θ₂")
    landmarks = np.array(
        [[-1, -1], [1, 1], problem.start, problem.start if problem.optimum is None else problem.optimum]
    )
    seen = np.vstack([landmarks, *(run.theta for run in runs.values())])
    seen = seen[np.linalg.norm(seen, axis=1) <= 3 * np.linalg.norm(landmarks, axis=1).max()]
    low, high = seen.min(axis=0) - 0.3, seen.max(axis=0) + 0.3
    x, y = np.meshgrid(*np.linspace(low, high, 80).T)
    f, g = (np.apply_along_axis(fun, 2, np.dstack([x, y])) for fun in (problem.f, problem.g))
    ax.contour(x, y, f, levels=14, colors="0.7", linewidths=0.6, linestyles="solid")
    if g.min() < 0:
        ax.contourf(x, y, g, levels=[g.min(), 0], colors="tab:green", alpha=0.15)
    for label, run in runs.items():
        (line,) = ax.plot(*run.theta.clip(-1e6, 1e6).T, label=label, linewidth=1.2, marker="o", markevery=[-1])
        ax.plot(*run.theta[0], "o", color=line.get_color(), markerfacecolor="white")
    if problem.optimum is not None:
        ax.plot(*problem.optimum, "k*", markersize=9, label="θ*")
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    if runs:
        ax.legend(fontsize="small")
    return ax


def lyapunov(runs: Mapping[str, Certificate], ax: Axes | None = None) -> Axes:
    """Draw V_β against the step, down to rounding."""
    ax = _axes(ax, "step", "V_β")
    for label, run in runs.items():
        ax.semilogy(np.where(1e-14 * run.V[0] < run.V, run.V, np.nan), label=label)
    ax.legend(fontsize="small")
    return ax


def alpha(problem: Toy, runs: Mapping[str, Path], ax: Axes | None = None) -> Axes:
    """Draw α against the step, and λ* if it is known."""
    ax = _axes(ax, "step", "α")
    for label, run in runs.items():
        ax.plot(run.alpha, label=label)
    if problem.multiplier is not None:
        ax.axhline(problem.multiplier, color="k", linestyle=":", label="λ*")
    if max(run.alpha.max() for run in runs.values()) > 100:
        ax.set_yscale("symlog")
    ax.legend(fontsize="small")
    return ax


def effect_of_c(
    problem: Toy,
    values: Sequence[float] = (0.3, 1, 10),
    gamma: float = 0.01,
    steps: int = 3000,
    ax: Axes | None = None,
) -> Axes:
    """Draw one path for each c: a small one keeps away from the edge, and a large one runs up to it."""
    return paths(problem, {f"c = {c:g}": follow(problem, gamma, c, steps) for c in values}, ax)


def effect_of_gamma(
    problem: Toy, values: Sequence[float], c: float = 1.0, steps: int = 300, ax: Axes | None = None
) -> Axes:
    """Draw the distance to θ* against the step, for each γ."""
    if problem.optimum is None:
        raise ValueError("The distance to θ* needs θ*. Pass optimum= to Toy.")
    ax = _axes(ax, "step", "‖θ − θ*‖")
    for gamma in values:
        distance = np.linalg.norm(follow(problem, gamma, c, steps).theta - problem.optimum, axis=1)
        ax.semilogy(distance.clip(1e-16, 1e4), label=f"γ = {gamma:.3g}")
    ax.legend(fontsize="small")
    return ax


def _axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    ax = ax or plt.subplots(layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return ax

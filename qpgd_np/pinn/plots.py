"""Pictures of a fit: a quantity as a line or a map, and the losses over training."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np
lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes

from qpgd_np.pinn.problem import Quantity
from qpgd_np.pinn.term import Array

Evaluate = Callable[[Array], Array]

_LINE_POINTS = 1001
_MAP_POINTS = 400
_TIMES = {"t", "time", "tau", "τ"}


def plot_quantity(quantity: Quantity, evaluate: Evaluate, /, ax: Axes | None = None, **fixed: Any) -> Axes:
    """Draw a line over one free coordinate, or a map over two, within the quantity's region.

    Parameters
    ----------
    evaluate
        Gives the quantity, with shape (n,), at points of shape (n, d).
    **fixed
        Coordinates to hold at a value. In a line plot, a list of values gives one curve for each.
    """
    if quantity.box is None:
        raise ValueError(f"{quantity.label} has no region to plot over. Use predict at points of your own.")
    ranges = dict(zip(quantity.coordinates, np.asarray(quantity.box, dtype=float), strict=True))
    held = {name: _held_values(name, value, ranges) for name, value in fixed.items()}
    free = [name for name in ranges if name not in held]
    if not free:
        raise ValueError(f"{quantity.label} has no free coordinate to plot over. Leave one free, or use predict.")
    if len(free) > 2:
        example = ", ".join(f"{name}={ranges[name].mean():g}" for name in free[2:])
        raise ValueError(
            f"{quantity.label} varies with {', '.join(free)}, and a plot shows two at most. "
            f"Fix {len(free) - 2} of them, for example with {example}."
        )
    slices = [dict(zip(held, values, strict=True)) for values in product(*held.values())]
    if len(free) == 2 and len(slices) > 1:
        raise ValueError(f"A map of {quantity.label} shows one slice. Give one value each for {', '.join(held)}.")

    count = _LINE_POINTS if len(free) == 1 else _MAP_POINTS
    grid = {name: np.linspace(ranges[name][0], ranges[name][1], count) for name in free}
    samples = {_caption(at): _sample(quantity, evaluate, grid, at) for at in slices}
    ax = _axes(ax)
    (_draw_lines if len(free) == 1 else _draw_map)(ax, grid, samples, quantity.label)
    if held and len(samples) == 1:
        ax.set_title(_caption(slices[0]))
    return ax


def plot_history(history: Mapping[str, Any], ax: Axes | None = None) -> Axes:
    """Draw each named loss against the step, on a logarithmic scale."""
    curves = {name: np.asarray(losses, dtype=float) for name, losses in history.items()}
    if not any(curve.size for curve in curves.values()):
        raise ValueError("The history is empty. Train for at least one step first.")
    ax = _axes(ax)
    for name, curve in curves.items():
        ax.plot(curve, label=name, linewidth=1, marker="o" if len(curve) == 1 else "")
    losses = np.concatenate([curve[np.isfinite(curve)] for curve in curves.values()])
    if (losses < 0).any():  # an energy can be negative
        ax.set_yscale("symlog", linthresh=np.abs(losses[losses != 0]).min())
    elif losses.any():
        ax.set_yscale("log", nonpositive="mask")
    ax.set(xlabel="step", ylabel="loss")
    ax.locator_params(axis="x", integer=True)
    ax.legend(loc="upper right")
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    return plt.subplots(layout="compressed")[1]


def _held_values(name: str, value: Any, ranges: Mapping[str, Array]) -> Array:
    if name not in ranges:
        raise ValueError(f"{name!r} is not a coordinate to fix. The coordinates are {', '.join(ranges)}.")
    try:
        values = np.asarray(value, dtype=float).ravel()
    except TypeError, ValueError:
        raise TypeError(f"{name} must be fixed at a number or a list of numbers, not {value!r}.") from None
    low, high = ranges[name]
    slack = 1e-9 * (high - low)
    if not values.size or not np.all((low - slack <= values) & (values <= high + slack)):
        raise ValueError(f"{name}={values.tolist()} is outside the region. Fix it between {low:g} and {high:g}.")
    return values


def _caption(at: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:g}" for name, value in at.items())


def _sample(quantity: Quantity, evaluate: Evaluate, grid: Mapping[str, Array], at: Mapping[str, float]) -> Array:
    """Return the quantity on the grid, with NaN outside the region."""
    mesh = dict(zip(grid, np.meshgrid(*grid.values(), indexing="ij"), strict=True)) | dict(at)
    columns = np.broadcast_arrays(*(mesh[name] for name in quantity.coordinates))
    points = np.stack([column.ravel() for column in columns], axis=1)
    inside = np.ones(len(points), bool) if quantity.contains is None else np.asarray(quantity.contains(points), bool)
    if not inside.any():
        where = _caption(at) or "the plot's grid"
        raise ValueError(f"The region of {quantity.label} has no points at {where}. Choose another slice.")
    values = np.full(len(points), np.nan)
    values[inside] = evaluate(points[inside])
    if not np.isfinite(values).any():
        raise ValueError(f"{quantity.label} is nowhere finite, so there is nothing to plot. Check the fit's message.")
    return np.where(np.isfinite(values), values, np.nan).reshape(columns[0].shape)


def _draw_lines(ax: Axes, grid: Mapping[str, Array], samples: Mapping[str, Array], label: str) -> None:
    ((name, positions),) = grid.items()
    for caption, values in samples.items():
        ax.plot(positions, values, label=caption or label)
    ax.set(xlabel=name, ylabel=label)
    if len(samples) > 1:
        ax.legend()


def _draw_map(ax: Axes, grid: Mapping[str, Array], samples: Mapping[str, Array], label: str) -> None:
    (values,) = samples.values()
    (across, xs), (up, ys) = grid.items()
    low, high = np.nanmin(values), np.nanmax(values)
    reach = max(-low, high)
    # A fit's small undershoot of zero does not make a positive field a signed one.
    signed = min(-low, high) > 0.1 * reach
    colours: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if signed else {"cmap": "viridis"}
    mesh = ax.pcolormesh(xs, ys, values.T, shading="nearest", rasterized=True, **colours)
    ax.set(xlabel=across, ylabel=up, xlim=(xs[0], xs[-1]), ylim=(ys[0], ys[-1]))
    if signed:  # zero is white in this map, so the outside must not be
        ax.set_facecolor("0.8")
    if _TIMES.isdisjoint(name.lower() for name in grid) and 0.1 <= np.ptp(xs) / np.ptp(ys) <= 10:
        ax.set_aspect("equal")
    ax.figure.colorbar(mesh, ax=ax, label=label)

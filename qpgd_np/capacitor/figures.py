"""The paper's three figures."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qpgd_np.capacitor import exact, geometry
from qpgd_np.capacitor.probes import Probes
from qpgd_np.capacitor.problem import LAPLACIAN
from qpgd_np.capacitor.scores import channel
from qpgd_np.pinn.fit import Fit
from qpgd_np.pinn.term import Array

LINES = 400  # a long history is drawn as so many block averages


def training(fits: Mapping[str, Fit]) -> Figure:
    """Figure 1: the physics loss f, the data loss and α of each model."""
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    physics, data, alpha = figure.subplots(1, 3, sharex=True)
    for number, (name, fit) in enumerate(fits.items()):
        history, style = fit.history, {"color": f"C{number}", "label": name, "linewidth": 1.2}
        physics.plot(*_averaged(history["laplace"] + history["ground"] + history["plate"]), **style)
        data.plot(*_averaged(history["probes"]), **style)
        alpha.plot(*_averaged(history.weights["probes"]), **style)
    data.axhline(fit.run.bounds["probes"], color="black", linestyle=":", label="bound $z^2δ^2$")
    physics.set(title="Physics, Eq. (21)", ylabel=r"$l_\mathrm{PDE} + l_\mathrm{BC,0} + l_\mathrm{BC,V}$", yscale="log")
    data.set(title="Data, Eq. (17)", ylabel=r"$l_\mathrm{DATA}^2$ (V²)", yscale="log")
    alpha.set(title="Weight of the data, Eq. (8)", ylabel="α")
    alpha.set_yscale("symlog", linthresh=0.01)
    alpha.set_ylim(0, max(2.0, 2 * alpha.dataLim.y1))
    for ax in physics, data, alpha:
        ax.set_xlabel("epoch")
    data.legend()
    return figure


def potential(name: str, fit: Fit, probes: Probes) -> Figure:
    """Figure 2: the potential with the field's direction and the probes, beside its error."""
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    x, y = mesh()
    phi = fit.predict("phi", x=x, y=y)
    draw(left, phi, f"Potential, {name}", "φ (V)")
    draw(right, phi - probes.reference * _exact_on_mesh(), "Error against the exact field", "error (V)", signed=True)

    grid = np.stack(np.meshgrid(np.linspace(-0.93, 0.93, 17), np.linspace(-0.95, 1.15, 19)), axis=-1)
    x, y = grid[geometry.contains(grid, tolerance=-0.03)].T
    ex, ey = (-fit.predict(channel(axis), x=x, y=y) for axis in (1, 2))
    length = np.maximum(np.hypot(ex, ey), 1e-300)
    left.quiver(x, y, ex / length, ey / length, color="white", pivot="middle", scale=28, width=0.004)
    size = 45 if len(probes.points) < 100 else 3
    for ax in left, right:
        ax.scatter(
            *probes.points[:2000].T, s=size, color="orange", edgecolor="black", linewidth=size / 60, label="probes"
        )
    left.plot([], [], "k", marker=r"$\rightarrow$", markersize=11, linestyle="", label="direction of E = −∇φ")
    left.legend(loc="upper right", fontsize="small")
    return figure


def laplacian(name: str, fit: Fit) -> Figure:
    """Figure 3: what is left of ∇²φ."""
    figure = Figure(figsize=(5.4, 4.4), layout="constrained")
    x, y = mesh()
    draw(figure.subplots(), fit.predict(channel(LAPLACIAN), x=x, y=y), f"Laplacian, {name}", "∇²φ (V/m²)", signed=True)
    return figure


def draw(ax: Axes, values: Array, title: str, label: str, *, signed: bool = False) -> Axes:
    """Colour the gap by values on `mesh`. A signed scale ignores the largest 1%, which sit in the corners."""
    style: dict[str, Any] = {"cmap": "viridis"}
    if signed:
        limit = float(np.quantile(np.abs(values), 0.99))
        style = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}
    x, y = mesh()
    image = ax.pcolormesh(x, y, values, shading="gouraud", **style)
    ax.figure.colorbar(image, ax=ax, label=label, extend="both" if signed else "neither")
    ax.plot(np.r_[x[0], x[-1, ::-1], x[0, 0]], np.r_[y[0], y[-1, ::-1], y[0, 0]], color="black", linewidth=1)
    ax.set(title=title, xlabel="x (m)", ylabel="y (m)", aspect="equal", xlim=(-1.05, 1.05), ylim=(-1.05, 1.25))
    return ax


def mesh() -> tuple[Array, Array]:
    """Return a grid that follows the two plates, and just avoids the corners."""
    x, share = np.meshgrid(np.linspace(-0.9999, 0.9999, 161), np.linspace(1e-4, 1 - 1e-4, 101))
    return x, geometry.bottom(x) + share * (geometry.top(x) - geometry.bottom(x))


@cache
def _exact_on_mesh() -> Array:
    x, y = mesh()
    return exact.unit_potential(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)


def _averaged(series: Array) -> tuple[Array, Array]:
    blocks = np.array_split(np.column_stack([1 + np.arange(len(series)), series]), min(len(series), LINES))
    steps, means = np.transpose([block.mean(axis=0) for block in blocks])
    return steps, means

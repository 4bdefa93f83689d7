"""The four problems of the race: where each is judged, against what, and by which measure.

No reference is stored. To compare the Burgers one with a copy of Raissi's file:

    python benchmarks/race/cases.py burgers_shock.mat
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.io import loadmat

from qpgd_np.capacitor import exact, geometry
from qpgd_np.capacitor.geometry import Array

SIGMA = 0.1
V0_GUESS = 0.5
VISCOSITY = 0.01 / np.pi
END_TIME = 0.99
HELMHOLTZ_FACTOR = 1 - 17 * np.pi**2
"""q = HELMHOLTZ_FACTOR · sin πx · sin 4πy."""


@dataclass(frozen=True)
class Case:
    """`reference` is the right answer at `points`, and `V0` the right value of the unknown, if there is one."""

    title: str
    points: Array
    reference: Array
    measure: str
    V0: float | None = None

    def error(self, prediction: Array) -> float:
        """Return the error of a field given at `points`."""
        difference = np.reshape(prediction, self.reference.shape) - self.reference
        if self.measure == "relative L2 error":
            return float(np.linalg.norm(difference) / np.linalg.norm(self.reference))
        return float(np.abs(difference).mean())


def probe_readings() -> Array:
    """Return the noisy readings of `geometry.FIXED_PROBES` with the plate at 1 V."""
    return exact.unit_potential(geometry.FIXED_PROBES) + np.random.default_rng(0).normal(0, SIGMA, 4)


def forward_capacitor() -> Case:
    """∇²φ = 0 in the gap, with the plate at 1 V."""
    points = geometry.interior(10_000, np.random.default_rng(12345))
    return Case("Forward capacitor", points, exact.unit_potential(points), "mean absolute error")


def inverse_capacitor() -> Case:
    """V0 is unknown. The right answer is the best that the readings allow: least squares on the exact field."""
    V0, _ = exact.least_squares(geometry.FIXED_PROBES, probe_readings(), SIGMA)
    unit = forward_capacitor()
    return Case("Inverse capacitor", unit.points, V0 * unit.reference, unit.measure, V0)


def burgers() -> Case:
    """u_t + u·u_x = ν·u_xx, u(x, 0) = -sin πx, u(±1, t) = 0. Points are (x, t)."""
    points = _grid(np.linspace(-1, 1, 256), np.linspace(0, END_TIME, 100))
    return Case("Burgers", points, _cole_hopf(points), "relative L2 error")


def helmholtz() -> Case:
    """∇²u + u = q on [-1, 1]², u = 0 on the boundary."""
    points = _grid(np.linspace(-1, 1, 128), np.linspace(-1, 1, 128))
    x, y = points.T
    return Case("Helmholtz", points, np.sin(np.pi * x) * np.sin(4 * np.pi * y), "relative L2 error")


CASES: dict[str, Callable[[], Case]] = {
    "inverse-capacitor": inverse_capacitor,
    "forward-capacitor": forward_capacitor,
    "burgers": burgers,
    "helmholtz": helmholtz,
}


def _grid(first: Array, second: Array) -> Array:
    return np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1).reshape(-1, 2)


def _cole_hopf(points: Array) -> Array:
    """Return u as a weighted mean of its initial values, by Gauss-Hermite quadrature of the heat kernel."""
    nodes, weights = np.polynomial.hermite.hermgauss(150)
    origins = points[:, :1] - np.sqrt(4 * VISCOSITY * points[:, 1:]) * nodes
    weights = weights * np.exp(-np.cos(np.pi * origins) / (2 * np.pi * VISCOSITY))
    return np.average(-np.sin(np.pi * origins), weights=weights, axis=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Compare the Burgers reference with a published solution.")
    parser.add_argument("file", help="burgers_shock.mat, with `usol` on the 256 × 100 grid")
    published = loadmat(parser.parse_args().file)["usol"]
    print(f"Relative L2 difference: {burgers().error(published):.1e}")

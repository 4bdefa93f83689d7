"""The probes and their readings: simulated, or from a user's file."""

import os
from dataclasses import dataclass

import numpy as np

from qpgd_np.capacitor import exact, geometry
from qpgd_np.law.checks import require_count, require_positive
from qpgd_np.pinn.table import read_table
from qpgd_np.pinn.term import Array

PAPER_SIGMA = 0.1
MOST_PROBES = 1_000_000


@dataclass(frozen=True)
class Probes:
    """Positions, readings and noise. Errors are measured against the exact field for the voltage `reference`."""

    points: Array
    readings: Array
    sigma: float | Array
    reference: float
    dropped: int = 0

    def least_squares(self) -> tuple[float, float]:
        """Return the best unbiased V0 and its standard deviation: the yardstick for every method."""
        return exact.least_squares(self.points, self.readings, self.sigma)


def simulate(count: int | None = None, sigma: float = PAPER_SIGMA, *, rng: int | np.random.Generator = 0) -> Probes:
    """Eq. (16) with V0 = 1, at `count` random positions or else at the four fixed ones."""
    require_positive("sigma", sigma)
    if count is not None:
        require_count("The number of probes", count)
        if count > MOST_PROBES:
            raise ValueError(f"At most {MOST_PROBES:,} probes can be simulated, not {count:,}.")
    generator = np.random.default_rng(rng)
    points = geometry.FIXED_PROBES if count is None else geometry.interior(count, generator)
    return Probes(points, exact.unit_potential(points) + sigma * generator.normal(size=len(points)), sigma, 1.0)


def read(path: str | os.PathLike[str], sigma: float | None = None) -> Probes:
    """Read the columns x, y, value (or phi) and, if it is there, sigma. The true V0 is not known for these."""
    if sigma is not None:
        require_positive("sigma", sigma)
    table = read_table(path, ("x", "y"), ("value", "phi"), allow_nan=False)
    for row in np.flatnonzero(~geometry.contains(table.points))[:1]:
        x, y = table.points[row]
        raise ValueError(f"{table.where(row)}: (x={x:g}, y={y:g}) is outside the gap. Check the columns and units.")
    if table.sigma is not None and sigma is not None:
        raise ValueError(f"{path} has a sigma column, and sigma={sigma:g} was given as well. Keep one of the two.")
    if exact.unit_potential(table.points).max() < 1e-6:
        raise ValueError(f"{path}: every probe is on the grounded boundary, so the readings say nothing about V0.")
    noise = (sigma or PAPER_SIGMA) if table.sigma is None else table.sigma
    voltage, _ = exact.least_squares(table.points, table.values, noise)
    return Probes(table.points, table.values, noise, voltage, table.dropped)

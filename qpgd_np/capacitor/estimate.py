"""V0 and its error bar from the probes, on the hand-written problem."""

from dataclasses import replace

import numpy as np

from qpgd_np.capacitor.geometry import WALL_TOP, Array, ground, plate
from qpgd_np.capacitor.problem import inverse_problem
from qpgd_np.pinn.corners import Joined, Wedge
from qpgd_np.pinn.estimate import Estimate, estimate
from qpgd_np.pinn.problem import Field
from qpgd_np.pinn.start import Seed

POINTS = (1000, 200, 200)

# The voltage jumps at both ends of the plate. On the left the wall and the plate meet at 162°, and a corner that
# opens by ω also has r^(π/ω) in its field.
OPENING = np.pi / 2 + np.arctan(np.pi)
CORNERS = Joined(
    [
        Wedge((-1.0, WALL_TOP), (1.0, 1j), powers=(np.pi / OPENING,)),
        Wedge((1.0, WALL_TOP), (1j, -1.0)),
    ]
)


def estimate_voltage(probes: Array, readings: Array, sigma: float | Array, rng: Seed = None) -> Estimate:
    """Return the estimate of V0 from readings at the rows (x, y) of `probes`."""
    problem = inverse_problem(probes, readings, sigma, points=POINTS)
    terms = {**problem.terms, "laplace": replace(problem.terms["laplace"], rim=_boundary)}
    return estimate(replace(problem, terms=terms, fields={"phi": Field(("x", "y"), 3.0, CORNERS)}), rng=rng)


def _boundary(count: int, rng: np.random.Generator) -> Array:
    return np.vstack([plate(count // 2, rng), ground(count - count // 2, rng)])

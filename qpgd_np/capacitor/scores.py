"""The columns of the paper's Table 1, measured on points that no model was trained on."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from qpgd_np.capacitor import exact, geometry
from qpgd_np.capacitor.probes import Probes
from qpgd_np.capacitor.problem import LAPLACIAN, WITH_LAPLACIAN
from qpgd_np.pinn.fit import Fit
from qpgd_np.pinn.problem import Quantity
from qpgd_np.pinn.term import Array

TEST_POINTS = 20_000


@dataclass(frozen=True)
class Score:
    """V0 and the mean |error| in volts, the mean |∇²φ| in V/m², and V0's standard deviation if there is one."""

    V0: float
    mean_abs_error: float
    mean_abs_laplacian: float
    std: float | None = None


def channel(index: int) -> Quantity:
    """Return one of φ, φ_x, φ_y and ∇²φ, for `Fit.predict`."""
    return Quantity("phi", ("x", "y"), WITH_LAPLACIAN, lambda points, jets, unknowns: jets[0][index])


def score(fit: Fit, reference: float, std: float | None = None) -> Score:
    """Compare a fit with the exact field for the voltage `reference`."""
    (x, y), unit_field = _test_points()
    error = fit.predict("phi", x=x, y=y) - reference * unit_field
    laplacian = fit.predict(channel(LAPLACIAN), x=x, y=y)
    return Score(fit.unknowns.get("V0", 1.0), float(np.abs(error).mean()), float(np.abs(laplacian).mean()), std)


def least_squares_score(probes: Probes) -> Score:
    """Score the exact field at the least-squares voltage. It is a sum of harmonic functions, so ∇²φ is zero."""
    voltage, std = probes.least_squares()
    return Score(voltage, abs(voltage - probes.reference) * float(np.abs(_test_points()[1]).mean()), 0.0, std)


def table(scores: dict[str, Score]) -> str:
    """Lay the scores out in Markdown."""
    lines = [
        "| model         | V0 (V)          | mean abs. error (V) | mean abs. Laplacian (V/m²) |",
        "|---------------|-----------------|---------------------|----------------------------|",
    ]
    for name, row in scores.items():
        voltage = f"{row.V0:.4f}" + ("" if row.std is None else f" ± {row.std:.4f}")
        lines.append(f"| {name:<13} | {voltage:<15} | {row.mean_abs_error:<19.4f} | {row.mean_abs_laplacian:<26.4f} |")
    return "\n".join(lines)


@cache
def _test_points() -> tuple[Array, Array]:
    points = geometry.interior(TEST_POINTS, np.random.default_rng(2**64))  # no run's seed
    return points.T, exact.unit_potential(points)

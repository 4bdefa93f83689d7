"""The capacitor as four terms, written by hand from Eq. (17)-(22).

Each residual function returns r and its partial derivatives with respect to the jet's channels and to V0.
"""

from collections.abc import Mapping, Sequence

from qpgd_np.capacitor import geometry
from qpgd_np.network.channels import laplacian
from qpgd_np.pinn.problem import Field, NumericProblem, Unknown
from qpgd_np.pinn.readings import readings_term
from qpgd_np.pinn.term import Array, Read, Residual, Term

PAPER_POINTS = (20_000, 300, 100)  # inside, on the grounded sides, and on the plate
PHI, LAPLACIAN = 0, 3  # channels of the jet φ, φ_x, φ_y, ∇²φ
VALUE_ONLY, WITH_LAPLACIAN = (Read("phi"),), (Read("phi", laplacian(2)),)


def laplace(points: Array, jets: Sequence[Array], unknowns: Mapping[str, float]) -> Residual:
    """Eq. (18): r = ∇²φ."""
    return Residual(jets[0][LAPLACIAN], [{LAPLACIAN: 1.0}])


def potential(points: Array, jets: Sequence[Array], unknowns: Mapping[str, float]) -> Residual:
    """Eq. (19): r = φ − 0. This is also what a probe would read."""
    return Residual(jets[0][PHI], [{PHI: 1.0}])


def plate(points: Array, jets: Sequence[Array], unknowns: Mapping[str, float]) -> Residual:
    """Eq. (20): r = φ − V0, where V0 is 1 V unless it is an unknown."""
    if "V0" not in unknowns:
        return Residual(jets[0][PHI] - 1.0, [{PHI: 1.0}])
    return Residual(jets[0][PHI] - unknowns["V0"], [{PHI: 1.0}], {"V0": -1.0})


def forward_problem(points: tuple[int, int, int] = PAPER_POINTS) -> NumericProblem:
    """Return the objective of Eq. (21) alone, with the plate at 1 V."""
    terms = {
        "laplace": Term(geometry.interior, WITH_LAPLACIAN, laplace, count=points[0], linear=True),
        "ground": Term(geometry.ground, VALUE_ONLY, potential, kind="boundary", count=points[1], linear=True),
        "plate": Term(geometry.plate, VALUE_ONLY, plate, kind="boundary", count=points[2], linear=True),
    }
    return NumericProblem(terms, {"phi": Field(("x", "y"))})


def inverse_problem(
    probes: Array,
    readings: Array,
    sigma: float | Array = 0.1,
    *,
    z: float = 1.0,
    p: float = 2.0,
    guess: float = 0.5,
    points: tuple[int, int, int] = PAPER_POINTS,
) -> NumericProblem:
    """Return Eq. (21) subject to Eq. (22), with V0 unknown. `sigma` is one number, or one for each probe."""
    outside = ~geometry.contains(probes)
    if outside.any():
        x, y = probes[outside][0]
        raise ValueError(f"The probe at (x={x:g}, y={y:g}) is outside the gap between the plates.")
    physics = forward_problem(points)
    data = readings_term(probes, readings, VALUE_ONLY, potential, sigma, z=z, p=p)
    return NumericProblem({**physics.terms, "probes": data}, physics.fields, {"V0": Unknown(guess)})

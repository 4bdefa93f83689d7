"""What a run uses when the user does not say. It depends on the method."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from qpgd_np.law.gauss_newton import GaussNewton
from qpgd_np.law.projected_adam import ProjectedAdam
from qpgd_np.law.protocols import Method
from qpgd_np.network.options import MLP, PAPER
from qpgd_np.pinn.estimating import Estimating
from qpgd_np.pinn.networks import DEEP, SMALL, WAVES
from qpgd_np.pinn.problem import NumericProblem
from qpgd_np.pinn.squares import has_squares
from qpgd_np.pinn.tryout import wants_waves

MOST_PARAMETERS = 5000  # JᵀJ then takes 200 MB, and a step about two seconds


@dataclass(frozen=True)
class Defaults:
    """The network, the number of points for each kind of term, and the number of steps."""

    network: MLP
    counts: Mapping[str, int]
    steps: int


def default_method(problem: NumericProblem) -> Method:
    """Return the method of a run that names none. An energy is no sum of squares, so it needs a first-order one."""
    return GaussNewton() if all(map(has_squares, problem.terms.values())) else ProjectedAdam()


def defaults_for(method: Method, problem: NumericProblem, network: MLP) -> Defaults:
    """Return what suits a method and a problem, with the choices in `network` kept."""
    if not isinstance(method, GaussNewton):
        return Defaults(network.completed(PAPER), {"interior": 2000, "boundary": 300}, steps=5000)
    for name, term in problem.terms.items():
        if not has_squares(term):
            raise ValueError(
                f"Term {name!r} is no sum of squares, which Gauss-Newton needs. State an energy by its "
                "Euler-Lagrange equation, or train with method=ProjectedAdam()."
            )
    dimensions = max(len(field.coordinates) for field in problem.fields.values())
    estimating, several = isinstance(method, Estimating), len(problem.fields) > 1
    if network == MLP() and wants_waves(problem):
        network = WAVES
    elif dimensions == 1 and several:
        network = network.completed(replace(SMALL, hidden=(12, 12, 12)))
    else:
        network = network.completed(SMALL if dimensions == 1 or several or estimating else DEEP)
    size = _parameters(problem, network)
    if size > MOST_PARAMETERS:
        raise ValueError(
            f"With hidden={network.hidden} this problem has {size:,} parameters, and Gauss-Newton takes at most "
            f"{MOST_PARAMETERS:,}. Use a smaller network, such as MLP(hidden=(16, 16)), or train with "
            "method=ProjectedAdam()."
        )
    each = size / len(problem.fields)
    interior = 400 if dimensions == 1 else max(1000, round(each, -2))
    counts = {"interior": int(interior), "boundary": 200 if dimensions < 3 else 400}
    return Defaults(network, counts, steps=1000 if estimating else 270 if network.hidden == DEEP.hidden else 600)


def _parameters(problem: NumericProblem, network: MLP) -> int:
    """Count the entries of θ without building anything."""
    assert network.hidden is not None
    total = len(problem.unknowns)
    for field in problem.fields.values():
        sizes = [network.hidden[0] if network.fourier else len(field.coordinates), *network.hidden, 1]
        total += sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(sizes)) + len(field.basis or ())
    return total

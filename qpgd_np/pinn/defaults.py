"""What a run uses when the user does not say. It depends on the method."""

from collections.abc import Mapping
from dataclasses import dataclass

from qpgd_np.law.adam import Adam
from qpgd_np.law.protocols import Method
from qpgd_np.network.options import MLP, PAPER
from qpgd_np.pinn.problem import NumericProblem


@dataclass(frozen=True)
class Defaults:
    """The network, the number of points for each kind of term, and the number of steps."""

    network: MLP
    counts: Mapping[str, int]
    steps: int


FIRST_ORDER = Defaults(PAPER, {"interior": 2000, "boundary": 300}, steps=5000)


def default_method(problem: NumericProblem) -> Method:
    """Return the method of a run that names none."""
    return Adam()


def defaults_for(method: Method) -> Defaults:
    """Return what suits a method."""
    return FIRST_ORDER

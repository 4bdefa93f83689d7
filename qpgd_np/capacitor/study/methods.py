"""Who takes part, and whom each is compared with."""

from qpgd_np.capacitor import comparison
from qpgd_np.law.adam import Adam
from qpgd_np.law.balancing import Annealing, GradNorm, ReLoBRaLo
from qpgd_np.law.lagrangian import Lagrangian
from qpgd_np.law.projected_adam import ProjectedAdam
from qpgd_np.law.protocols import Method
from qpgd_np.law.rules import QPGD

NAIVE, QPGD_1 = "naive", "qpgd c=1"
GAUSS_NEWTON, ESTIMATE, LEAST_SQUARES = "gauss-newton", "estimate", "least squares"

# The paper's method with one ingredient changed, so these are compared with it.
VARIANTS: dict[str, Method] = {"no pretraining": Adam(QPGD(pretrain=False)), "tanh": Adam(), "sigmoid": Adam()}

# Each of these has a learning rate to tune. All other options keep their defaults.
ADAM_BASED: dict[str, Method] = {
    **comparison.METHODS,
    **VARIANTS,
    "annealing": Adam(Annealing()),
    "gradnorm": Adam(GradNorm()),
    "relobralo": Adam(ReLoBRaLo()),
    "lagrangian": Adam(Lagrangian()),
    "projected adam": ProjectedAdam(),
}
NAMES = (*ADAM_BASED, GAUSS_NEWTON, ESTIMATE, LEAST_SQUARES)


def baseline(name: str) -> str | None:
    """Return the method that this one is compared with."""
    return None if name == NAIVE else QPGD_1 if name in VARIANTS else NAIVE

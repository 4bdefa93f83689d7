"""The convergence theorem as code: small problems, their assumptions and constants, and the proof step by step."""

from qpgd_np.theory import plots, toys
from qpgd_np.theory.assumptions import check_assumptions
from qpgd_np.theory.lyapunov import certify
from qpgd_np.theory.path import follow
from qpgd_np.theory.problem import Quadratic, Toy

__all__ = ["Quadratic", "Toy", "certify", "check_assumptions", "follow", "plots", "toys"]

"""The paper's comparison, repeated over many draws of the noise."""

from qpgd_np.capacitor.study.plan import PAPER, REDUCED, Plan
from qpgd_np.capacitor.study.results import Results
from qpgd_np.capacitor.study.runner import run_study

__all__ = ["PAPER", "REDUCED", "Plan", "Results", "run_study"]

"""Physics-informed neural networks, trained as constrained problems with QP-based gradient descent.

Names load on first use, so the update law alone starts neither Numba nor SymPy.
"""

lazy from qpgd_np.law.adam import Adam
lazy from qpgd_np.law.balancing import Annealing, GradNorm, ReLoBRaLo
lazy from qpgd_np.law.descent import Descent
lazy from qpgd_np.law.gauss_newton import GaussNewton
lazy from qpgd_np.law.lagrangian import Lagrangian
lazy from qpgd_np.law.least_squares import LeastSquares
lazy from qpgd_np.law.multiplier import multiplier
lazy from qpgd_np.law.optimize.minimize import minimize
lazy from qpgd_np.law.projected_adam import ProjectedAdam
lazy from qpgd_np.law.protocols import State, Terms
lazy from qpgd_np.law.rules import QPGD, Naive
lazy from qpgd_np.law.schedule import Halving
lazy from qpgd_np.network.options import MLP
lazy from qpgd_np.pinn.estimate import Estimate, estimate
lazy from qpgd_np.pinn.fit import Fit
lazy from qpgd_np.pinn.loop import steps, train
lazy from qpgd_np.symbolic.forms import normal_derivative
lazy from qpgd_np.symbolic.known import known
lazy from qpgd_np.symbolic.loading import load
lazy from qpgd_np.symbolic.problem import Problem
lazy from qpgd_np.symbolic.regions import Ball, Polygon, Region
lazy from qpgd_np.symbolic.statements import Equation, Integral, Measurements, Periodic

__all__ = [
    "Adam", "Annealing", "Ball", "Descent", "Equation", "Estimate", "Fit", "GaussNewton", "GradNorm", "Halving",
    "Integral", "Lagrangian", "LeastSquares", "MLP", "Measurements", "Naive", "Periodic", "Polygon", "Problem",
    "ProjectedAdam", "QPGD", "ReLoBRaLo", "Region", "State", "Terms", "estimate", "known", "load", "minimize",
    "multiplier", "normal_derivative", "steps", "train",
]  # fmt: skip

"""Physics-informed neural networks, trained as constrained problems with QP-based gradient descent.

Names load on first use, so the update law alone starts neither Numba nor SymPy.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "multiplier": "law.multiplier",
    "Terms": "law.protocols",
    "State": "law.protocols",
    "Descent": "law.descent",
    "Adam": "law.adam",
    "Halving": "law.schedule",
    "QPGD": "law.rules",
    "Naive": "law.rules",
    "minimize": "law.optimize.minimize",
    "ProjectedAdam": "law.projected_adam",
    "GaussNewton": "law.gauss_newton",
    "LeastSquares": "law.least_squares",
    "Annealing": "law.balancing",
    "GradNorm": "law.balancing",
    "ReLoBRaLo": "law.balancing",
    "Lagrangian": "law.lagrangian",
    "MLP": "network.options",
    "Region": "symbolic.regions",
    "Ball": "symbolic.regions",
    "Polygon": "symbolic.regions",
    "steps": "pinn.loop",
    "train": "pinn.loop",
    "Fit": "pinn.fit",
    "estimate": "pinn.estimate",
    "Estimate": "pinn.estimate",
    "Equation": "symbolic.statements",
    "Integral": "symbolic.statements",
    "Periodic": "symbolic.statements",
    "Measurements": "symbolic.statements",
    "known": "symbolic.known",
    "normal_derivative": "symbolic.forms",
    "Problem": "symbolic.problem",
    "load": "symbolic.loading",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

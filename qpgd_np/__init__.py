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
    "ProjectedAdam": "law.projected_adam",
    "Annealing": "law.balancing",
    "GradNorm": "law.balancing",
    "ReLoBRaLo": "law.balancing",
    "Lagrangian": "law.lagrangian",
    "MLP": "network.options",
    "steps": "pinn.loop",
    "train": "pinn.loop",
    "Fit": "pinn.fit",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

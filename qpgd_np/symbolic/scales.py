"""What a problem's scaling consists of. Networks see inputs in [−1, 1] and give outputs of order one."""

from collections.abc import Mapping
from dataclasses import dataclass

from qpgd_np.pinn.problem import Unknown
from qpgd_np.pinn.term import Array


@dataclass(frozen=True)
class FieldScale:
    """The field is offset + size·N(ξ), where N is its network and ξ = (x − centre)/half.

    One that keeps its sign is offset·exp(size·N) instead. If it is `exponential` too, its equation is divided by it.
    """

    centre: Array
    half: Array
    offset: float = 0.0
    size: float = 1.0
    keeps_sign: bool = False
    exponential: bool = False

    def inputs(self, points: Array) -> Array:
        """Return ξ for points in the user's units."""
        return (points - self.centre) / self.half


@dataclass(frozen=True)
class Scales:
    """The scale of each field and each unknown, and for each term the size of a residual of 1."""

    fields: Mapping[str, FieldScale]
    unknowns: Mapping[str, Unknown]
    units: Mapping[str, float]

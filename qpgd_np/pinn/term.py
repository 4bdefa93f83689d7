"""A numeric term: its points, the derivatives it reads, and its residual as a NumPy function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qpgd_np.network.channels import VALUE, Channels
from qpgd_np.pinn.losses import Loss, Mean, MeanSquare

Array = NDArray[Any]
Sampler = Callable[[int, np.random.Generator], Array]


@dataclass(frozen=True)
class Read:
    """One look at one field: which of its derivatives, and where.

    `at` turns a term's points into the field's inputs. Without it the inputs are the points' first columns.
    """

    field: str
    channels: Channels = VALUE
    at: Callable[[Array], Array] | None = None


class Residual(NamedTuple):
    """The residual r at each point, and those of its partial derivatives that are not zero.

    `by_jets[k][c]` is ∂r/∂(channel c of read k), and `by_unknowns[name]` is ∂r/∂(that unknown). Each is one
    number, or one for each point.
    """

    value: Array
    by_jets: Sequence[Mapping[int, Array | float]]
    by_unknowns: Mapping[str, Array | float] = {}


ResidualFunction = Callable[[Array, Sequence[Array], Mapping[str, float]], Residual]


@dataclass(frozen=True)
class Term:
    """One loss of a problem.

    Attributes
    ----------
    points
        An array with one row for each point, or a function (count, rng) that draws one. Columns after the
        coordinates carry whatever else the residual needs, such as a normal or a reading.
    reads
        The fields that the residual looks at.
    residual
        (points, jets, unknowns) → `Residual`, where `jets[k]` is read k with shape (channels, points). It is called
        on chunks of the points, from several threads.
    loss
        How the residuals add up to one number.
    bound
        With a bound, the term is the constraint loss ≤ bound. Without, it is part of the objective.
    kind
        Where the points lie. A method chooses its point counts by this.
    count
        How many points to draw, if not the method's choice.
    unit
        The size of a residual of 1 in the user's units, for reports.
    sigma
        For readings only: their standard deviation in the residual's units, as one number or one for each row.
        None if it is not known.
    rim
        Draws points at the edge of the term's region, where residuals are largest. Gauss-Newton mixes them in.
    linear
        Whether the residual is linear in the jets, plus a part that does not depend on them. That allows a faster step.
    """

    points: Array | Sampler
    reads: tuple[Read, ...]
    residual: ResidualFunction
    loss: Loss = field(default_factory=MeanSquare)
    bound: float | None = None
    kind: Literal["interior", "boundary", "readings"] = "interior"
    count: int | None = None
    unit: float = 1.0
    sigma: float | Array | None = None
    rim: Sampler | None = None
    linear: bool = False

    @property
    def is_direct(self) -> bool:
        """Whether a kernel can go from a jet straight to its seed, with no call of `residual` between the sweeps."""
        return self.linear and len(self.reads) == 1 and isinstance(self.loss, MeanSquare)

    def size(self, loss: float) -> float:
        """Return a loss as reports show it: a root mean square, or an energy, in the user's units."""
        return self.unit * (loss if isinstance(self.loss, Mean) else (loss / getattr(self.loss, "weight", 1)) ** 0.5)

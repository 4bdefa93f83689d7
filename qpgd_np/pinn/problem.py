"""A numeric problem: named terms, the fields they read, and the unknown numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from qpgd_np.network.channels import Channels
from qpgd_np.pinn.term import Array, Read, Term


class Basis(Protocol):
    """Given functions that join a field's network, each with a trainable coefficient that starts at zero."""

    def __len__(self) -> int: ...

    def jets(self, inputs: Array, channels: Channels) -> Array:
        """Return the functions' jets at the inputs, with shape (functions, channels, points)."""


@dataclass(frozen=True)
class Field:
    """An unknown function of the named coordinates. Each field has a network of its own.

    `gain` multiplies the first layer's initial weights: a larger one starts with finer detail.
    """

    coordinates: tuple[str, ...]
    gain: float = 1.0
    basis: Basis | None = None


@dataclass(frozen=True)
class Unknown:
    """An unknown number. Its entry λ of θ stands for scale·λ, or for scale·exp(λ) if it is positive."""

    guess: float
    scale: float = 1.0
    positive: bool = False

    @property
    def start(self) -> float:
        """The λ that stands for the guess."""
        return float(np.log(self.guess / self.scale)) if self.positive else self.guess / self.scale

    def value(self, entry: float) -> float:
        """Return the number that λ stands for."""
        return self.scale * float(np.exp(entry) if self.positive else entry)

    def slope(self, entry: float) -> float:
        """Return d(value)/dλ."""
        return self.value(entry) if self.positive else self.scale


@dataclass(frozen=True)
class Quantity:
    """Something to predict or plot: `function`(points, jets, unknowns) gives one value for each point.

    The points have one column for each of `coordinates`. `box` has a (low, high) row for each, and `contains`
    tells which points are in the region; plots need the first and use the second.
    """

    label: str
    coordinates: tuple[str, ...]
    reads: tuple[Read, ...]
    function: Callable[[Array, Sequence[Array], Mapping[str, float]], Array]
    box: Array | None = None
    contains: Callable[[Array], Any] | None = None


@dataclass
class NumericProblem:
    """What `train` works on. Write one by hand, or let `qpgd_np.Problem` write it from SymPy."""

    terms: Mapping[str, Term]
    fields: Mapping[str, Field]
    unknowns: Mapping[str, Unknown] = field(default_factory=dict)

    def quantity(self, what: Any) -> Quantity:
        """Return what `Fit.predict` and `Fit.plot` evaluate for a field's name, or for a `Quantity` itself."""
        if isinstance(what, Quantity):
            return what
        if what not in self.fields:
            raise ValueError(f"{what!r} is not a field of this problem. Its fields are {', '.join(self.fields)}.")
        return Quantity(what, self.fields[what].coordinates, (Read(what),), lambda points, jets, unknowns: jets[0][0])

    def describe(self) -> dict[str, Any] | None:
        """Return the plain data from which `load` rebuilds the problem. One written by hand has none."""
        return None

"""The choices that a user makes about the network."""

import math
import operator
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np

lazy from qpgd_np.network.own_activation import as_expression

ACTIVATIONS = ("gelu", "tanh", "sigmoid", "sine")


@dataclass(frozen=True)
class MLP:
    """A multilayer perceptron for each field of a problem. What is left out is the method's choice.

    Parameters
    ----------
    hidden
        The width of each hidden layer.
    activation
        "gelu", "tanh", "sigmoid", "sine", or your own in SymPy's functions, such as `lambda z: z * sp.tanh(z)`.
    dtype
        "float32" or "float64": the precision inside the network. θ and the losses are always float64.
    fourier
        With a number k, the inputs first become sines and cosines of fixed frequencies, as many as the first hidden
        layer is wide. The frequencies are spread normally, with a standard deviation of k periods on [−1, 1].
    """

    hidden: tuple[int, ...] | None = None
    activation: Any = None
    dtype: str | None = None
    fourier: float | None = None

    def __post_init__(self) -> None:
        if self.hidden is not None:
            object.__setattr__(self, "hidden", _widths(self.hidden))
        if isinstance(self.activation, str):
            if self.activation not in ACTIVATIONS:
                raise ValueError(f"activation={self.activation!r} is not one of {', '.join(ACTIVATIONS)}.")
        elif self.activation is not None:
            object.__setattr__(self, "activation", as_expression(self.activation))
        if self.dtype is not None:
            name = self.dtype if isinstance(self.dtype, str) else np.dtype(self.dtype).name
            if name not in ("float32", "float64"):
                raise ValueError(f"dtype must be 'float32' or 'float64', not {name!r}.")
            object.__setattr__(self, "dtype", name)
        if self.fourier is not None:
            if isinstance(self.fourier, bool) or not isinstance(self.fourier, Real) or not 0 < self.fourier < math.inf:
                raise ValueError(f"fourier must be a typical number of periods, above zero, not {self.fourier!r}.")
            object.__setattr__(self, "fourier", float(self.fourier))

    def completed(self, defaults: MLP) -> MLP:
        """Return these choices, with those of `defaults` where one was left out."""
        chosen = {option.name: getattr(self, option.name) for option in fields(self)}
        return replace(defaults, **{name: value for name, value in chosen.items() if value is not None})


def _widths(hidden: Any) -> tuple[int, ...]:
    try:
        widths = tuple(operator.index(width) for width in hidden)
    except TypeError:
        raise TypeError(f"hidden must list whole numbers, such as (64, 64), not {hidden!r}.") from None
    if not widths or min(widths) < 1:
        raise ValueError(f"hidden needs at least one layer, and at least one unit in each, not {hidden!r}.")
    return widths


PAPER = MLP(hidden=(64, 64, 64, 64), activation="gelu", dtype="float32")

"""What passes between a model, a rule and a method. Bring your own of any of the three."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class Terms:
    """Every term of a problem at one θ, by name.

    A term with a bound is the constraint g = loss − bound ≤ 0, or g = 0 if it is among the equalities.
    The other terms add up to the objective f.
    """

    losses: dict[str, float]
    gradients: dict[str, Vector]
    bounds: Mapping[str, float] = field(default_factory=dict)
    equalities: frozenset[str] = frozenset()

    @property
    def objective(self) -> list[str]:
        """The names of the terms of f."""
        return [name for name in self.losses if name not in self.bounds]

    @property
    def g(self) -> dict[str, float]:
        """The value of each constraint."""
        return {name: self.losses[name] - bound for name, bound in self.bounds.items()}

    @property
    def grad_f(self) -> Vector:
        """The gradient of the objective."""
        return self.mix(dict.fromkeys(self.objective, 1.0))

    def mix(self, weights: Mapping[str, float]) -> Vector:
        """Return Σ weight·gradient: the mixed gradient ∇f + α∇g of Eq. (7)."""
        if not isinstance(weights, Mapping):
            raise TypeError(f"A rule must return a dict of weights by term name, not {weights!r}.")
        total = np.zeros(np.shape(next(iter(self.gradients.values()))))
        for name, weight in weights.items():
            if name not in self.gradients:
                raise ValueError(f"There is a weight for {name!r}, but the terms are {list(self.gradients)}.")
            total += self.gradients[name] if weight == 1 else weight * self.gradients[name]
        return total


@dataclass
class State:
    """All that a method knows after a step. A run continues from this record alone.

    Attributes
    ----------
    theta
        The parameters after the step.
    step, budget
        The steps taken, and the steps planned if the loop has a plan.
    losses, gradients, weights
        By term name, what the step saw where it started and how it mixed them. A constraint's weight is α.
    memory
        What the method and its rule carry to the next step: numbers and arrays, replaced and never edited.
    notes
        What the user should be told about the run.
    converged
        Set by a method that has a stopping rule, to end the run.
    """

    theta: Vector
    step: int = 0
    budget: int | None = None
    losses: dict[str, float] = field(default_factory=dict)
    gradients: dict[str, Vector] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    memory: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    converged: bool = False

    def successor(self, terms: Terms) -> State:
        """Return the next step's record, for the method to fill in. This one stays as it is."""
        return State(
            self.theta, self.step + 1, self.budget, terms.losses, terms.gradients, {}, dict(self.memory), self.notes
        )

    def note(self, message: str) -> None:
        """Tell the user something about the run, once."""
        if message not in self.notes:
            self.notes += (message,)


class Model(Protocol):
    """A problem as a method sees it. A toy problem and a PINN are both models."""

    def evaluate(self, theta: Vector) -> Terms:
        """Return each term's loss, gradient and bound at θ."""


class Rule(Protocol):
    """A way to weigh the terms against each other."""

    def __call__(self, terms: Terms, state: State) -> dict[str, float]:
        """Return each term's weight. What must last until the next step goes into `state.memory`."""


class Method(Protocol):
    """A way to move θ."""

    def init(self, theta: Vector, model: Any) -> State:
        """Return the state before the first step."""

    def step(self, state: State, model: Any) -> State:
        """Return the state one step later."""

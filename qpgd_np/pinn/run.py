"""A run: all that training has done so far, and all that it needs to go on."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from qpgd_np.law.protocols import State
from qpgd_np.pinn.history import History
from qpgd_np.pinn.model import Model

INTERRUPTED = "Training was interrupted."


class Diverged(FloatingPointError):
    """A loss or a parameter is no longer a finite number."""


@dataclass
class Run:
    """The model, the state after the last whole step, and the way there.

    Attributes
    ----------
    method
        The method and its options, in words. Only the same method may continue a run.
    first_losses
        The losses on the training points at the seed's own starting weights. They are the yardstick of progress, and
        with `bounds` they tell whether a checkpoint belongs to this problem.
    stopped
        Why the run ended before its time, if it did.
    """

    model: Model
    state: State
    method: str
    first_losses: dict[str, float]
    bounds: dict[str, float]
    history: History = field(default_factory=History)
    stopped: str = ""

    @property
    def finished(self) -> bool:
        """Whether the method has converged or used all its steps."""
        return self.state.converged or self.state.step >= (self.state.budget or 0)

    def accept(self, state: State) -> None:
        """Make this the latest state."""
        unknowns = self.model.fields.unknowns_at(state.theta)
        self.history.record(state.step, losses=state.losses, weights=state.weights, unknowns=unknowns)
        self.state = state

    @contextmanager
    def keeping_the_work(self) -> Iterator[None]:
        """Turn Ctrl-C or divergence into the reason for stopping, and keep the last whole step."""
        try:
            yield
        except (KeyboardInterrupt, Diverged) as error:
            self.stopped = str(error) if isinstance(error, Diverged) else INTERRUPTED
            self.history.cut(self.state.step)


def in_words(option: Any) -> str:
    """Like `repr`, but the same in every process: a function or a plain object is known by its name alone."""
    if dataclasses.is_dataclass(option) and not isinstance(option, type):
        inner = (f"{item.name}={in_words(getattr(option, item.name))}" for item in dataclasses.fields(option))
        return f"{type(option).__name__}({', '.join(inner)})"
    if isinstance(option, int | float) and not isinstance(option, bool):
        return f"{option:.15g}"
    if " at 0x" in repr(option):
        return str(getattr(option, "__name__", type(option).__name__))
    return repr(option)

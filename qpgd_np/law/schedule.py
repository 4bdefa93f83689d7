"""Learning rates: one number, or a function of the step."""

from collections.abc import Callable
from dataclasses import dataclass

from qpgd_np.law.checks import require_count, require_positive
from qpgd_np.law.protocols import State

STAGES = 6  # the paper halves its rate every 6,667 of 40,000 epochs


@dataclass(frozen=True)
class Halving:
    """The paper's schedule: begin at `start` and halve `every` so many steps, by default each sixth of the run."""

    start: float = 4e-3
    every: int | None = None

    def __post_init__(self) -> None:
        require_positive("start", self.start)
        if self.every is not None:
            require_count("every", self.every)

    def __call__(self, step: int, budget: int | None = None) -> float:
        """Return the rate after `step` steps of a run of `budget`, which is the paper's 40,000 if not given.

        >>> Halving()(6_666), Halving()(6_667)
        (0.004, 0.002)
        """
        every = self.every or -(-(budget or 40_000) // STAGES)
        return self.start * 0.5 ** (step // every)


LearningRate = float | Callable[[int], float]


def check_rate(lr: LearningRate) -> None:
    """Raise unless `lr` is a schedule or a positive number."""
    if isinstance(lr, type):
        raise TypeError(f"lr is the class {lr.__name__}. Pass an instance of it: {lr.__name__}().")
    if not callable(lr):
        require_positive("lr", lr)


def rate(lr: LearningRate, state: State) -> float:
    """Return γ for the step that leaves `state`."""
    if isinstance(lr, Halving):
        return lr(state.step, state.budget)
    return lr(state.step) if callable(lr) else lr

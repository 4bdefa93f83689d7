"""The training loop."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qpgd_np.law.protocols import Method, State
from qpgd_np.network.options import MLP
from qpgd_np.network.threads import serial_blas
from qpgd_np.pinn.fit import Fit
from qpgd_np.pinn.problem import NumericProblem
from qpgd_np.pinn.run import Diverged, Run
from qpgd_np.pinn.saving import Path
from qpgd_np.pinn.start import Seed, checked_method, start_run
from qpgd_np.pinn.watchers import Watchers

Callback = Callable[[State], Any]


def advance(run: Run, method: Method, watchers: Watchers) -> Iterator[State]:
    """Step until the run is finished, and yield each state."""
    with watchers:  # however the loop ends, this writes the last checkpoint
        while not run.finished and not run.stopped:
            with serial_blas(), np.errstate(all="ignore"):
                state = method.step(run.state, run.model)
            if not (math.isfinite(sum(state.losses.values())) and np.isfinite(state.theta).all()):
                raise Diverged(f"Training diverged at step {state.step}. Try a smaller learning rate, or clip α.")
            run.accept(state)
            watchers.notify()
            yield state


def steps(
    problem: NumericProblem,
    method: Method | None = None,
    network: MLP | None = None,
    *,
    steps: int | None = None,
    rng: Seed = None,
    start: Fit | ArrayLike | None = None,
    checkpoint: Path | None = None,
    callback: Callback | None = None,
    progress: bool | str | None = None,
) -> Iterator[State]:
    """Train like `train`, but yield the `State` after each step. Raises `Diverged` if the numbers stop being finite."""
    method = checked_method(problem, method)
    run = start_run(problem, method, network, steps, rng, start, checkpoint)
    return advance(run, method, Watchers(run, checkpoint, callback, progress))


def train(
    problem: NumericProblem,
    method: Method | None = None,
    network: MLP | None = None,
    *,
    steps: int | None = None,
    rng: Seed = None,
    start: Fit | ArrayLike | None = None,
    checkpoint: Path | None = None,
    callback: Callback | None = None,
    progress: bool | str | None = None,
) -> Fit:
    """Minimise the problem's objective within its constraints. Check `.success` and `.message` of the result.

    Parameters
    ----------
    method
        How θ moves: `GaussNewton()` by default, and `Adam(QPGD())` in the paper.
    network, steps
        What is left out is the method's choice.
    rng
        A seed or a generator. It fixes the starting weights and every point.
    start
        A `Fit` or a θ to start from. An unfinished `Fit` of the same run goes on exactly where it stopped.
    checkpoint
        A file that keeps the run. If it exists, the run continues from it.
    callback
        Called with the `State` after each step. It ends the run by returning True.
    progress
        Whether to show a progress bar, or its label. By default it shows on a terminal or in a notebook.
    """
    method = checked_method(problem, method)
    run = start_run(problem, method, network, steps, rng, start, checkpoint)
    with run.keeping_the_work():  # on Ctrl-C or divergence
        for _ in advance(run, method, Watchers(run, checkpoint, callback, progress)):
            pass
    return Fit(run)

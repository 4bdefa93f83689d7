"""One method on one draw: the piece of work that goes to a worker."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numba
import numpy as np

from qpgd_np.capacitor import scores
from qpgd_np.capacitor.comparison import Size
from qpgd_np.capacitor.estimate import estimate_voltage
from qpgd_np.capacitor.probes import Probes
from qpgd_np.capacitor.problem import inverse_problem
from qpgd_np.capacitor.study.methods import ADAM_BASED, ESTIMATE, GAUSS_NEWTON, LEAST_SQUARES
from qpgd_np.law.gauss_newton import GaussNewton
from qpgd_np.law.schedule import Halving
from qpgd_np.network.options import ACTIVATIONS
from qpgd_np.network.threads import serial_blas
from qpgd_np.pinn.fit import Fit
from qpgd_np.pinn.loop import train

STATUSES = OK, FLAGGED, DIVERGED, FAILED = "ok", "flagged", "diverged", "failed"
PHYSICS = ("laplace", "ground", "plate")


@dataclass(frozen=True)
class Trial:
    """A method with its size and starting rate, if it has any. `probes` and `seed` fix `data`."""

    method: str
    probes: int
    seed: int
    size: Size | None
    rate: float | None
    data: Probes = field(repr=False, compare=False)


@dataclass(frozen=True)
class Outcome:
    """How a trial ended.

    `physics_loss` is f of Eq. (21) on fresh points. A "flagged" run's `Fit.success` is False, and a "diverged" one
    ended with f a hundred times the untrained network's. Both have scores, which count. A "failed" run broke down,
    as by an overflow, and has none.
    """

    status: str
    V0: float = math.nan
    V0_error: float = math.nan
    mean_abs_error: float = math.nan
    mean_abs_laplacian: float = math.nan
    physics_loss: float = math.nan
    message: str = ""


def perform(trial: Trial) -> Outcome:
    """Train and score on one thread. A numerical breakdown is an outcome; any other error is raised."""
    with _one_thread(), np.errstate(all="ignore"):
        if trial.method == LEAST_SQUARES:
            return _scored(trial, OK, scores.least_squares_score(trial.data), 0.0, "")
        try:
            return _judged(trial, _fit(trial))
        except (ArithmeticError, np.linalg.LinAlgError) as error:
            return Outcome(FAILED, message=f"{type(error).__name__}: {error}")


def _fit(trial: Trial) -> Fit:
    data, size = trial.data, trial.size
    if trial.method == ESTIMATE:
        return estimate_voltage(data.points, data.readings, data.sigma, rng=trial.seed)
    assert size is not None
    method: Any = GaussNewton() if trial.method == GAUSS_NEWTON else ADAM_BASED[trial.method]
    if trial.rate is not None:
        method = replace(method, lr=Halving(trial.rate))
    network = replace(size.network, activation=trial.method) if trial.method in ACTIVATIONS else size.network
    problem = inverse_problem(data.points, data.readings, data.sigma, points=size.points)
    return train(problem, method, network, steps=size.steps, rng=trial.seed, progress=False)


def _judged(trial: Trial, fit: Fit) -> Outcome:
    if fit.interrupted:
        raise KeyboardInterrupt
    if fit.run.stopped:
        return Outcome(FAILED, message=fit.message)
    f, untrained = (sum(losses[name] for name in PHYSICS) for losses in (fit.losses, fit.run.first_losses))
    status = DIVERGED if f > 100 * untrained else OK if fit.success else FLAGGED
    return _scored(trial, status, scores.score(fit, trial.data.reference), f, fit.message)


def _scored(trial: Trial, status: str, score: scores.Score, f: float, message: str) -> Outcome:
    numbers = score.V0, abs(score.V0 - trial.data.reference), score.mean_abs_error, score.mean_abs_laplacian, float(f)
    if not np.isfinite(numbers).all():
        return Outcome(FAILED, message=f"The scores are not finite. {message}")
    return Outcome(status, *numbers, message)


@contextmanager
def _one_thread() -> Iterator[None]:
    before = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        with serial_blas():
            yield
    finally:
        numba.set_num_threads(before)

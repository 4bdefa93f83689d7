"""Setting a run up. Every check on the user's arguments happens here, before the first step."""

import math
import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qpgd_np.law.checks import require_count
from qpgd_np.law.protocols import Method, Vector
from qpgd_np.network.options import MLP
from qpgd_np.network.threads import serial_blas
from qpgd_np.pinn.archive import require_writable
from qpgd_np.pinn.defaults import Defaults, default_method, defaults_for
from qpgd_np.pinn.fit import Fit
from qpgd_np.pinn.history import History
from qpgd_np.pinn.memory import require_memory
from qpgd_np.pinn.model import WEIGHTS, Model
from qpgd_np.pinn.problem import NumericProblem
from qpgd_np.pinn.run import Run, in_words
from qpgd_np.pinn.saving import Path, load_run

Seed = int | np.random.Generator | None


def require_problem(problem: NumericProblem) -> None:
    """Raise unless this is a problem."""
    if not isinstance(problem, NumericProblem):
        raise TypeError(f"The first argument must be a Problem, not {type(problem).__name__}.")


def checked_method(problem: NumericProblem, method: Method | None) -> Method:
    """Return the method to train this problem with."""
    require_problem(problem)
    for name, term in problem.terms.items():
        if term.kind == "readings" and term.sigma is None:
            raise ValueError(
                f"Term {name!r} has no sigma, so there is no noise level to stay within. Give it sigma=..., or use "
                "`estimate`, which takes sigma from the residuals."
            )
    if method is None:
        return default_method(problem)
    if isinstance(method, type) or not (hasattr(method, "init") and hasattr(method, "step")):
        raise TypeError(f"method must be an object with `init` and `step`, such as Adam(QPGD()), not {method!r}.")
    return method


def start_run(
    problem: NumericProblem,
    method: Method,
    network: MLP | None,
    steps: int | None,
    rng: Seed,
    start: Fit | ArrayLike | None,
    checkpoint: Path | None,
) -> Run:
    """Return a new run, or the one that the checkpoint or an unfinished `start` holds."""
    if network is not None and not isinstance(network, MLP):
        raise TypeError(f"network must be an MLP, such as MLP(hidden=(32, 32)), not {network!r}.")
    if steps is not None:
        require_count("steps", steps, least=0)
    saved = None
    if checkpoint is not None:
        require_writable(checkpoint)
        saved = load_run(checkpoint, lambda description: problem) if os.path.exists(checkpoint) else None
    earlier = saved or (start.run if isinstance(start, Fit) else None)

    chosen = (network or MLP()).completed(earlier.model.fields.options if earlier else MLP())
    defaults = defaults_for(method, problem, chosen)
    seed = earlier.model.seed if earlier and rng is None else _seed(rng)
    with serial_blas():
        run = _new_run(problem, method, defaults, seed, None if saved else start)

    if earlier and (saved or not earlier.finished):
        difference = _difference(earlier, run)
        if not difference:
            run.state, run.history = earlier.state, History(earlier.history.columns())
        elif saved:
            raise ValueError(f"{checkpoint} holds another run: {difference}. Delete it, or name another checkpoint.")
    run.state = replace(run.state, budget=(run.state.budget or defaults.steps) if steps is None else steps)
    return run


def _seed(rng: Seed) -> int:
    if isinstance(rng, int | np.integer):
        require_count("rng", rng, least=0)
        return int(rng)
    return int(np.random.default_rng(rng).integers(2**63))


def _new_run(problem: NumericProblem, method: Method, defaults: Defaults, seed: int, start: Any) -> Run:
    require_memory(problem, defaults.network, defaults.counts)
    model = Model(problem, defaults.network, defaults.counts, seed)
    theta = model.fields.initial(model.rng(WEIGHTS))
    state = method.init(theta if start is None else _given_theta(start, model), model)
    first = model.losses(state.theta, model.points)
    for name, loss in first.items():
        if not math.isfinite(loss):
            raise ValueError(
                f"Term {name!r} is {loss} before the first step. Look for a root, logarithm or quotient of something "
                "that can be negative or zero, and declare that positive or give it a guess."
            )
    return Run(
        model, state, in_words(method), first if start is None else model.losses(theta, model.points), model.bounds
    )


def _given_theta(start: Any, model: Model) -> Vector:
    theta = np.array(start.theta if isinstance(start, Fit) else start, dtype=np.float64)
    if theta.shape != (model.fields.size,) or not np.isfinite(theta).all():
        raise ValueError(
            f"start must be a Fit with the same fields, unknowns and network, or {model.fields.size} finite numbers, "
            f"but it has shape {theta.shape}."
        )
    if isinstance(start, Fit):  # another problem may scale an unknown differently
        for name, unknown in model.problem.unknowns.items():
            value = start.unknowns.get(name, unknown.guess)
            if start.problem.unknowns.get(name) != unknown and (value > 0 or not unknown.positive):
                theta[model.fields.unknown_indices[name]] = replace(unknown, guess=value).start
    return theta


def _difference(earlier: Run, run: Run) -> str:
    """Say why `run` cannot continue `earlier`, or return nothing."""
    for what, was, now in (
        ("method", earlier.method, run.method),
        ("network", earlier.model.fields.options, run.model.fields.options),
        ("rng", earlier.model.seed, run.model.seed),
        ("terms", list(earlier.first_losses), list(run.first_losses)),
    ):
        if was != now:
            return f"it had the {what} {was}, not {now}"
    for name, loss in run.first_losses.items():
        same_bound = earlier.bounds.get(name) == run.bounds.get(name)
        if not (same_bound and math.isclose(loss, earlier.first_losses[name], rel_tol=1e-5)):
            return f"its term {name!r} had other points, readings or equations"
    return ""

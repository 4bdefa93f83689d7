"""A run as plain data in an archive. A checkpoint and a saved fit are the same kind of file."""

import os
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from qpgd_np.law.protocols import State
from qpgd_np.network.options import MLP
from qpgd_np.pinn.archive import read_archive, write_archive
from qpgd_np.pinn.history import History
from qpgd_np.pinn.memory import require_memory
from qpgd_np.pinn.model import Model
from qpgd_np.pinn.problem import NumericProblem
from qpgd_np.pinn.run import Run
lazy from qpgd_np.symbolic.tree import from_tree, to_tree

Path = str | os.PathLike[str]
Rebuild = Callable[[Any], NumericProblem]


def save_run(path: Path, run: Run) -> None:
    """Write the run, atomically."""
    model = run.model
    run.history.cut(run.state.step)  # Ctrl-C may have come between recording a step and accepting it
    content = {
        "problem": model.problem.describe(),
        "network": _describe(model.fields.options),
        "counts": dict(model.counts),
        "seed": model.seed,
        "state": vars(run.state),
        "method": run.method,
        "first_losses": run.first_losses,
        "bounds": run.bounds,
        "history": run.history.columns(),
        "stopped": run.stopped,
    }
    write_archive(path, content)


def load_run(path: Path, rebuild: Rebuild) -> Run:
    """Read a run. `rebuild` makes the problem from its saved description, which is None for a hand-written one."""
    content = read_archive(path)
    try:
        problem, network = rebuild(content["problem"]), _rebuild(content["network"])
        require_memory(problem, network, content["counts"])
        model = Model(problem, network, content["counts"], content["seed"])
        state = State(**content["state"] | {"notes": tuple(content["state"]["notes"])})
        if state.theta.shape != (model.fields.size,) or list(content["first_losses"]) != list(problem.terms):
            raise ValueError(f"{path} holds a run of another problem. Delete it, or name another file.")
        history = History(content["history"])
        return Run(
            model, state, content["method"], content["first_losses"], content["bounds"], history, content["stopped"]
        )
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a saved fit: its content is incomplete or malformed ({error!r}).") from error


def _describe(network: MLP) -> dict[str, Any]:
    if isinstance(network.activation, str):
        return asdict(network)
    return asdict(replace(network, activation=None)) | {"activation": to_tree(network.activation)}


def _rebuild(options: dict[str, Any]) -> MLP:
    if isinstance(options["activation"], str):
        return MLP(**options)
    return MLP(**options | {"activation": from_tree(options["activation"])})

"""Did a run succeed? It is judged on points that training never saw."""

import math
from collections.abc import Mapping

from qpgd_np.pinn.audit import Audit
from qpgd_np.pinn.losses import Mean
from qpgd_np.pinn.run import Run

SLACK = 1.05  # on a constraint's root mean square: the law approaches g = 0 from either side
PROGRESS = 0.1  # the objective must fall to this share of an untrained network's


def faults(run: Run, fresh: Mapping[str, float]) -> list[str]:
    """Return a sentence for each reason why the run is no success, given its losses on fresh points."""
    if run.stopped:
        return [run.stopped]
    if not run.finished:
        return [f"Training is unfinished, at step {run.state.step} of {run.state.budget}."]
    return _unmet(run, fresh, "readings") + physics_faults(run, fresh)


def physics_faults(run: Run, fresh: Mapping[str, float]) -> list[str]:
    """Return the reasons that have nothing to do with the readings."""
    terms, found = run.model.problem.terms, _unmet(run, fresh, "interior", "boundary")
    squares = [
        name
        for name, term in terms.items()
        if term.bound is None and term.kind != "readings" and not isinstance(term.loss, Mean)
    ]
    f, untrained = (sum(losses[name] for name in squares) for losses in (fresh, run.first_losses))
    if f > PROGRESS * untrained:
        worst = max(squares, key=fresh.__getitem__)
        trained = run.state.losses.get(worst, math.inf)
        if trained > 100 * untrained and run.state.step:
            remedy = "Training diverged: try a smaller learning rate"
        elif fresh[worst] > 10 * trained:
            remedy = "It is far smaller on the training points: use more points"
        else:
            remedy = "Try more steps or a larger network"
        found.append(f"The physics is unresolved: term {worst!r} has a loss of {fresh[worst]:.3g}. {remedy}.")
    return found


def rejection(audit: Audit) -> str:
    """Say that no solution of the equations fits the readings."""
    return (
        f"The data reject the model: the best solution found misses the readings by {audit.excess**0.5:.3g} times "
        f"their sigma (p = {audit.p_value:.1g}). Check the equations, the readings and sigma, or try another guess."
    )


def _unmet(run: Run, fresh: Mapping[str, float], *kinds: str) -> list[str]:
    found = []
    for name, term in run.model.problem.terms.items():
        if term.kind not in kinds:
            continue
        if not math.isfinite(loss := fresh[name]):
            found.append(f"Term {name!r} is {loss} on fresh points.")
        elif term.bound is not None and loss > SLACK**2 * term.bound:
            found.append(
                f"Constraint {name!r} is not met: {term.unit * math.sqrt(loss):.3g} against a tolerance of "
                f"{term.unit * math.sqrt(term.bound):.3g}. Train for longer, or check that the tolerance can be met."
            )
    return found

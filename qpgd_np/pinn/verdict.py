"""Did a run succeed? It is judged on points that training never saw."""

import math
from collections.abc import Mapping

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
    terms = run.model.problem.terms
    found = []
    for name, loss in fresh.items():
        bound, unit = terms[name].bound, terms[name].unit
        if not math.isfinite(loss):
            found.append(f"Term {name!r} is {loss} on fresh points.")
        elif bound is not None and loss > SLACK**2 * bound:
            found.append(
                f"Constraint {name!r} is not met: {unit * math.sqrt(loss):.3g} against a tolerance of "
                f"{unit * math.sqrt(bound):.3g}. Train for longer, or check that the tolerance can be met."
            )
    squares = [name for name, term in terms.items() if term.bound is None and not isinstance(term.loss, Mean)]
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

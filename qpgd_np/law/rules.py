"""The paper's two ways to weigh the terms: all alike, or by the multiplier."""

import math
from dataclasses import dataclass

from qpgd_np.law.checks import require_flag, require_positive
from qpgd_np.law.multiplier import multiplier
from qpgd_np.law.protocols import State, Terms
from qpgd_np.law.qp import CONFLICT, Linearised

PRETRAINING_SHARE = 0.25


@dataclass(frozen=True)
class Naive:
    """The ordinary PINN: add up all the losses, and ignore their bounds."""

    def __call__(self, terms: Terms, state: State) -> dict[str, float]:
        return dict.fromkeys(terms.losses, 1.0)


@dataclass(frozen=True)
class QPGD:
    """The paper's rule: weight 1 on the objective's terms, and α of Eq. (8) on the constraint.

    Several constraints, or equalities, get their multipliers together from the QP in `qp.py`.

    Parameters
    ----------
    c
        The rate at which g may approach zero: ġ ≤ −c·g.
    pretrain
        Use the naive weights until g ≤ 0 for the first time, but for no more than a quarter of the run.
    alpha_max
        The clip on α. The law converges only if this is above the optimum's multiplier.
    eps
        ε_α, the floor under ‖∇g‖².
    """

    c: float = 1.0
    pretrain: bool = True
    alpha_max: float = math.inf
    eps: float = 1e-12

    def __post_init__(self) -> None:
        require_positive("c", self.c)
        require_flag("pretrain", self.pretrain)
        require_positive("alpha_max", self.alpha_max, infinite=True)
        require_positive("eps", self.eps)

    def __call__(self, terms: Terms, state: State) -> dict[str, float]:
        weights = dict.fromkeys(terms.losses, 1.0)
        if self.pretrain and still_pretraining(terms, state):
            return weights
        if len(terms.bounds) == 1 and not terms.equalities:  # the paper's case
            ((name, g),) = terms.g.items()
            alpha = multiplier(terms.grad_f, terms.gradients[name], g, self.c, self.eps)
            return weights | {name: min(alpha, self.alpha_max)}
        constraints = Linearised(terms)
        found, relaxed = constraints.multipliers(terms.grad_f, self.c, self.eps)
        if relaxed:
            state.note(CONFLICT)
        return weights | dict(zip(constraints.names, found.clip(-self.alpha_max, self.alpha_max).tolist(), strict=True))


def still_pretraining(terms: Terms, state: State) -> bool:
    """Say whether this step is to use the naive weights, and record in `state.memory` when that ends."""
    if "pretraining_steps" in state.memory:
        return False
    if any(g > 0 for name, g in terms.g.items() if name not in terms.equalities):
        if state.budget is None or state.step <= PRETRAINING_SHARE * state.budget:
            return True
        state.note(f"Pretraining ended after {state.step - 1} steps, a quarter of the run, without reaching g ≤ 0.")
    state.memory["pretraining_steps"] = state.step - 1
    return False

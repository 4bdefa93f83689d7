"""Adam with the law's QP solved in Adam's own metric."""

from dataclasses import dataclass

import numpy as np

from qpgd_np.law.adam import update_moments
from qpgd_np.law.checks import require_flag, require_moments, require_positive
from qpgd_np.law.protocols import Model, State, Vector
from qpgd_np.law.qp import CONFLICT, Linearised
from qpgd_np.law.rules import Naive, still_pretraining
from qpgd_np.law.schedule import Halving, LearningRate, check_rate, rate


@dataclass(frozen=True)
class ProjectedAdam:
    """Adam whose actual step s obeys ∇g·s ≤ −κ·g, however the problem is scaled.

    The paper's recipe finds α for a Euclidean step, which Adam then rescales by P = 1/(√v̂ + ε). Here, with
    a = ∇f and b = ∇g (several constraints go through the same QP):

        α = max(κg/γ − bᵀPa, 0) / bᵀPb        with the previous step's P
        s = −γ·P·m̂                            Adam's step for a + αb
        s ← s − max(b·s + κg, 0) / bᵀPb · Pb   because momentum lags behind α

    Parameters
    ----------
    kappa
        The share of a violation to remove, or of the slack to use up, in one step.
    lr, beta1, beta2, eps
        As in `Adam`.
    pretrain
        As in `QPGD`.
    eps_alpha
        The floor under bᵀPb.
    """

    kappa: float = 0.1
    lr: LearningRate = Halving()
    beta1: float = 0.9
    beta2: float = 0.999
    eps: float = 1e-8
    pretrain: bool = False
    eps_alpha: float = 1e-12

    def __post_init__(self) -> None:
        require_positive("kappa", self.kappa)
        if self.kappa > 1:
            raise ValueError(f"kappa is a share of the violation, so it must be at most 1, not {self.kappa}.")
        check_rate(self.lr)
        require_moments(self.beta1, self.beta2, self.eps)
        require_flag("pretrain", self.pretrain)
        require_positive("eps_alpha", self.eps_alpha)

    def init(self, theta: Vector, model: Model) -> State:
        return State(np.array(theta, dtype=np.float64))

    def step(self, state: State, model: Model) -> State:
        terms = model.evaluate(state.theta)
        new = state.successor(terms)
        gamma = rate(self.lr, state)
        new.weights = Naive()(terms, new)
        constrained = gamma > 0 and not (self.pretrain and still_pretraining(terms, new))
        constraints = Linearised(terms)

        if constrained:
            P = new.memory["P"] if "P" in new.memory else 1 / (np.abs(terms.mix(new.weights)) + self.eps)
            alpha = constraints.multipliers(P * terms.grad_f, self.kappa / gamma, self.eps_alpha, P).values
            new.weights |= dict(zip(constraints.names, alpha.tolist(), strict=True))

        m_hat, v_hat = update_moments(new, terms.mix(new.weights), self.beta1, self.beta2)
        P = new.memory["P"] = 1 / (np.sqrt(v_hat) + self.eps)
        descent = gamma * P * m_hat

        if constrained:
            correction, relaxed = constraints.multipliers(descent, self.kappa, self.eps_alpha, P)
            descent += P * (correction @ constraints.jacobian)
            if relaxed:
                new.note(CONFLICT)
        new.theta = state.theta - descent
        return new

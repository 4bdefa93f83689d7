"""Adam, fed the mixed gradient: the paper's recipe."""

from dataclasses import dataclass

import numpy as np

from qpgd_np.law.protocols import Model, Rule, State, Vector
from qpgd_np.law.rules import QPGD
from qpgd_np.law.schedule import Halving, LearningRate, check_rate, rate


@dataclass(frozen=True)
class Adam:
    """Adam (Kingma and Ba) on the mixed gradient d = ∇f + α∇g, with the weights from `rule`.

        m ← β₁m + (1 − β₁)d        m̂ = m / (1 − β₁ᵗ)
        v ← β₂v + (1 − β₂)d²       v̂ = v / (1 − β₂ᵗ)
        θ ← θ − γ·m̂ / (√v̂ + ε)

    `lr` is γ: a number, or a function of the steps taken.
    """

    rule: Rule = QPGD()
    lr: LearningRate = Halving()
    beta1: float = 0.9
    beta2: float = 0.999
    eps: float = 1e-8

    def __post_init__(self) -> None:
        check_rate(self.lr)

    def init(self, theta: Vector, model: Model) -> State:
        theta = np.array(theta, dtype=np.float64)
        return State(theta, memory={"m": np.zeros_like(theta), "v": np.zeros_like(theta)})

    def step(self, state: State, model: Model) -> State:
        terms = model.evaluate(state.theta)
        new = state.successor(terms)
        new.weights = self.rule(terms, new)
        d = terms.mix(new.weights)
        m = new.memory["m"] = self.beta1 * state.memory["m"] + (1 - self.beta1) * d
        v = new.memory["v"] = self.beta2 * state.memory["v"] + (1 - self.beta2) * d * d
        m_hat, v_hat = m / (1 - self.beta1**new.step), v / (1 - self.beta2**new.step)
        new.theta = state.theta - rate(self.lr, state) * m_hat / (np.sqrt(v_hat) + self.eps)
        return new

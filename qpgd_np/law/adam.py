"""Adam, fed the mixed gradient: the paper's recipe."""

from dataclasses import dataclass

import numpy as np

from qpgd_np.law.checks import require_moments, require_rule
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
        require_rule(self.rule)
        check_rate(self.lr)
        require_moments(self.beta1, self.beta2, self.eps)

    def init(self, theta: Vector, model: Model) -> State:
        return State(np.array(theta, dtype=np.float64))

    def step(self, state: State, model: Model) -> State:
        terms = model.evaluate(state.theta)
        new = state.successor(terms)
        new.weights = self.rule(terms, new)
        m_hat, v_hat = update_moments(new, terms.mix(new.weights), self.beta1, self.beta2)
        new.theta = state.theta - rate(self.lr, state) * m_hat / (np.sqrt(v_hat) + self.eps)
        return new


def update_moments(state: State, d: Vector, beta1: float, beta2: float, key: str = "adam_") -> tuple[Vector, Vector]:
    """Fold d into the averages m and v, which start at zero and live in `state.memory`. Return m̂ and v̂."""
    memory = state.memory
    m = memory[key + "m"] = beta1 * memory.get(key + "m", 0.0) + (1 - beta1) * d
    v = memory[key + "v"] = beta2 * memory.get(key + "v", 0.0) + (1 - beta2) * d * d
    return m / (1 - beta1**state.step), v / (1 - beta2**state.step)

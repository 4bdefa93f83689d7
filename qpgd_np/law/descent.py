"""Plain descent along the mixed gradient: the law that the theorem is about."""

from dataclasses import dataclass

import numpy as np

from qpgd_np.law.checks import require_rule
from qpgd_np.law.protocols import Model, Rule, State, Vector
from qpgd_np.law.rules import QPGD
from qpgd_np.law.schedule import LearningRate, check_rate, rate


@dataclass(frozen=True)
class Descent:
    """Eq. (7): θ ← θ − γ(∇f + α∇g), with the weights from `rule` and γ from `lr`."""

    rule: Rule = QPGD()
    lr: LearningRate = 1e-3

    def __post_init__(self) -> None:
        require_rule(self.rule)
        check_rate(self.lr)

    def init(self, theta: Vector, model: Model) -> State:
        return State(np.array(theta, dtype=np.float64))

    def step(self, state: State, model: Model) -> State:
        terms = model.evaluate(state.theta)
        new = state.successor(terms)
        new.weights = self.rule(terms, new)
        new.theta = state.theta - rate(self.lr, state) * terms.mix(new.weights)
        return new

"""Do the terms fix the fields? With a condition forgotten, training finds one of many solutions, and its loss is small.

So look for the change of the fields that the linearised terms feel least: the lowest eigenvector of JᵀJ + μI against
VᵀV, where V is the Jacobian of the fields' values.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from qpgd_np.law.protocols import Vector
from qpgd_np.pinn.batch import Batch
from qpgd_np.pinn.correction import stand_in, value_terms
from qpgd_np.pinn.model import METHOD, Model
from qpgd_np.pinn.sampling import CORRECTION, draw_evenly

ITERATIONS = 6
LOOSE_ODE, LOOSE_PDE = 1e-3, 1e-2  # the residual from a change of size 1. Most sound problems have about 1.
DAMPED = 0.8  # if μ holds the change back about as much as the terms do, they might not feel a finer one at all


def free_field(model: Model, theta: Vector, weights: Mapping[str, float]) -> str | None:
    """Return a field that can change unfelt. Adding a constant does not count: a pressure may lack its level."""
    rng, tangent = model.rng(METHOD, CORRECTION, 1), stand_in(model, theta)
    frozen = list(tangent.unknown_indices.values())
    batch, check = (
        Batch(model.fields, draw_evenly(model, weights, 2, rng), weights, frozen=frozen, tangent=tangent)
        for _ in range(2)
    )
    values, gram = replace(batch, parts=value_terms(batch.parts)), batch.linearise(theta).objective
    mu = 1e-15 * np.trace(gram)
    if (solve := batch.factor([(1.0, gram)], mu)) is None:
        return None

    def variations(s: Vector) -> dict[str, Vector]:
        changes = {field: values.push_forward(theta, field, s[:, None])[:, 0] for field in values.parts}
        return {field: change - change.mean() for field, change in changes.items()}

    s = rng.normal(size=tangent.size)
    for _ in range(ITERATIONS):  # inverse iteration
        s = solve(values.pull_back(theta, variations(s / np.linalg.norm(s))))
    size, field = max((float(change @ change), field) for field, change in variations(s).items())
    felt = 0.0
    for name, part in check.parts.items():
        rho = check.push_forward(theta, name, s[:, None])
        felt += weights[name] * (rho.sum() ** 2 if part.summed else np.sum(rho**2))
    loose = LOOSE_ODE if len(model.problem.fields[field].coordinates) == 1 else LOOSE_PDE
    return field if felt < loose**2 * size and mu * (s @ s) > DAMPED * felt else None

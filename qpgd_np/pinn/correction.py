"""How wrong is a trained field? Solve the linearised physics for a correction, and see how large that is.

A small residual proves little: over ten periods of an oscillator, a field that has simply died away has one too.
The correction comes from the tangent space of a small network, so this serves any method and any size of network.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from qpgd_np.law.least_squares import Linearisation
from qpgd_np.law.protocols import Vector
from qpgd_np.network.channels import VALUE
from qpgd_np.pinn.batch import Batch, raw_residuals
from qpgd_np.pinn.fields import Fields
from qpgd_np.pinn.model import METHOD, Model
from qpgd_np.pinn.networks import SMALL, WAVES
from qpgd_np.pinn.sampling import CORRECTION, draw_evenly
from qpgd_np.pinn.squares import Squares
from qpgd_np.pinn.term import Residual, Term

MOST_OWN = 2000  # parameters, up to which the trained network's own tangent space is used
LEAST_SIZE = 0.05  # a field that varies less counts as varying this much


def stand_in(model: Model, theta: Vector, waves: bool = False) -> Fields:
    """Return small untrained networks for the same fields, with the unknowns of θ."""
    problem = model.problem
    fields = Fields(problem, WAVES if waves else SMALL)
    gain = 1.0 if waves else 5 / max(field.gain for field in problem.fields.values())
    start, count = fields.initial(model.rng(METHOD, CORRECTION), gain), len(problem.unknowns)
    fields.load(np.concatenate([start[: fields.size - count], theta[len(theta) - count :]]))
    return fields


def field_errors(model: Model, theta: Vector, weights: Mapping[str, float]) -> dict[str, float]:
    """Return each field's likely distance from the least Σ weight·loss, as a share of its own variation."""
    rng = model.rng(METHOD, CORRECTION, 0)
    halves = [draw_evenly(model, weights, 2, rng) for _ in range(2)]
    errors = dict.fromkeys(model.problem.fields, 0.0)
    values = value_terms(halves[0])
    model.fields.load(theta)
    levelless = [field for field in values if not any(_feels_level(model, field, p) for p in halves[0].values())]
    own = [model.fields] if model.fields.size <= MOST_OWN else []
    for tangent in [stand_in(model, theta), stand_in(model, theta, waves=True), *own]:
        frozen = list(tangent.unknown_indices.values())
        batch, check = (Batch(model.fields, parts, weights, frozen=frozen, tangent=tangent) for parts in halves)
        step = _correction(batch, batch.linearise(theta), check.linearise(theta))
        for field, part in values.items():
            change = replace(batch, parts=values).push_forward(theta, field, step[:, None])
            change -= change.mean() if field in levelless else 0.0
            size = max(float(np.std(raw_residuals(model.fields, part))), LEAST_SIZE)
            errors[field] = max(errors[field], float(np.linalg.norm(change)) / size)
    return errors


def _feels_level(model: Model, field: str, part: Squares) -> bool:
    """Whether adding a constant to the field would change this term. If it changes none, it is no error."""
    term, points = part.term, part.points[:256]
    jets = model.fields.forward(term.reads, points).jets
    before = term.residual(points, jets, model.fields.unknowns).value.copy()
    for read, jet in zip(term.reads, jets, strict=True):
        jet[0] += read.field == field
    return not np.allclose(term.residual(points, jets, model.fields.unknowns).value, before, rtol=0, atol=1e-12)


def _correction(batch: Batch, linear: Linearisation, check: Linearisation) -> Vector:
    """Return the most damped step that gains nearly all that any can, on points that it was not fitted to."""
    gradient, other = linear.terms.mix(batch.weights), check.terms.mix(batch.weights)
    steps, gains = [np.zeros(len(gradient))], [0.0]
    lower = np.tril(check.objective)
    for mu in np.trace(linear.objective) * 0.1 ** np.arange(2, 14):
        if solve := batch.factor([(1.0, linear.objective)], mu):
            s = -solve(gradient / 2)
            steps.append(s)
            gains.append(-float(other @ s + 2 * s @ lower @ s - s @ (lower.diagonal() * s)))
    f = sum(weight * check.terms.losses[name] for name, weight in batch.weights.items())
    enough = max(gains) - max(0.1 * (f - max(gains)), 0.005 * f)
    return next((s for s, gain in zip(steps, gains, strict=True) if gain >= enough), steps[0])


def value_terms(parts: Mapping[str, Squares]) -> dict[str, Squares]:
    """Return for each field a term whose residual is its value, on the points of a term that fills its region."""
    found = {}
    for part in sorted(parts.values(), key=lambda part: part.term.kind == "interior"):
        for read in part.term.reads:
            reads = (replace(read, channels=VALUE),)
            term = Term(part.points, reads, lambda points, jets, unknowns: Residual(jets[0][0], [{0: 1.0}]))
            found[read.field] = Squares(term, part.points)
    return found

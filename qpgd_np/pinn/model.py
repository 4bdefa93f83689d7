"""A PINN as a model for the update law: θ in, and each term's loss and gradient out."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from qpgd_np.law.least_squares import Batch
from qpgd_np.law.protocols import State, Terms, Vector
from qpgd_np.network.options import MLP
from qpgd_np.pinn import chunks
from qpgd_np.pinn.fields import Fields
from qpgd_np.pinn.problem import NumericProblem
from qpgd_np.pinn.term import Array
lazy from qpgd_np.pinn.sampling import batches

Points = Mapping[str, Array]

# Independent random streams of one seed. A draw depends on its key alone, so a run resumes with no generator to save.
WEIGHTS, TRAINING_POINTS, FRESH_POINTS, METHOD = range(4)


class Model:
    """A problem together with its networks and its training points.

    `counts` gives the number of points for each kind of term that does not state its own.
    """

    def __init__(self, problem: NumericProblem, network: MLP, counts: Mapping[str, int], seed: int) -> None:
        self.problem, self.counts, self.seed = problem, counts, seed
        self.fields = Fields(problem, network)
        self.bounds = {name: term.bound for name, term in problem.terms.items() if term.bound is not None}
        self.points = self.draw(self.rng(TRAINING_POINTS))
        self.kept: dict[str, Array] = {}  # Gauss-Newton's points, for the terms that it does not redraw
        self.last_audit: Any = None
        self._shares = [
            (name, share)
            for name, term in problem.terms.items()
            for share in chunks.cut(self.fields, term.reads, len(self.points[name]), term.is_direct)
        ]
        self._shares.sort(key=lambda job: len(self.points[job[0]]))  # small jobs first, while other threads wake up
        self._work = sum(chunks.work(self.fields, t.reads, len(self.points[name])) for name, t in problem.terms.items())

    def rng(self, *key: int) -> np.random.Generator:
        """Return the random stream with this key."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def draw(self, rng: np.random.Generator, times: float = 1) -> dict[str, Array]:
        """Draw `times` the usual number of points for each term. Given points, such as readings, stay as they are."""
        return {
            name: term.points(max(round(times * (term.count or self.counts[term.kind])), 1), rng)
            if callable(term.points)
            else term.points
            for name, term in self.problem.terms.items()
        }

    def evaluate(self, theta: Vector) -> Terms:
        """Return each term's loss and gradient on the training points."""
        self.fields.load(theta)
        whole = {
            name: term.loss(self._residuals(name, self.points[name]), len(self.points[name]))
            for name, term in self.problem.terms.items()
            if not term.loss.additive
        }
        results = chunks.run([partial(self._share, name, share, whole) for name, share in self._shares], self._work)
        losses = {name: whole[name][0] if name in whole else 0.0 for name in self.problem.terms}
        gradients: dict[str, Vector] = {}
        for (name, _), (loss, gradient) in zip(self._shares, results, strict=True):
            losses[name] += loss
            gradients[name] = np.add(gradients[name], gradient, out=gradient) if name in gradients else gradient
        return Terms(losses, {name: gradients[name] for name in losses}, self.bounds)

    def batches(self, state: State) -> tuple[Batch, Batch | None]:
        """Return the problem on fresh points, as `GaussNewton` needs it."""
        return batches(self, state)

    def residuals(self, theta: Vector, points: Points) -> dict[str, Vector]:
        """Return the residuals of the terms that `points` names."""
        self.fields.load(theta)
        return {name: self._residuals(name, rows) for name, rows in points.items()}

    def losses(self, theta: Vector, points: Points) -> dict[str, float]:
        """Return the losses of the terms that `points` names."""
        with np.errstate(all="ignore"):
            return {
                name: self.problem.terms[name].loss(r, len(r))[0] for name, r in self.residuals(theta, points).items()
            }

    def _share(self, name: str, share: list[slice], whole: Mapping[str, tuple[float, Vector]]) -> tuple[float, Vector]:
        """One thread's job: forward, residual, loss and backward, chunk by chunk."""
        term, points, fields = self.problem.terms[name], self.points[name], self.fields
        total, gradient = 0.0, np.zeros(fields.size)
        with np.errstate(all="ignore"):  # the loop reports a loss that is not finite
            for chunk in share:
                if term.is_direct:
                    gain = float(term.loss(np.ones(1), len(points))[1][0])  # ∂loss/∂r is this times r
                    total += term.loss(fields.round_trip(term, points[chunk], gain, gradient), len(points))[0]
                    continue
                sweep = fields.forward(term.reads, points[chunk])
                residual = term.residual(points[chunk], sweep.jets, fields.unknowns)
                loss, by_r = (0.0, whole[name][1][chunk]) if name in whole else term.loss(residual.value, len(points))
                fields.backward(sweep, residual, by_r, gradient)
                total += loss
        return total, gradient

    def _residuals(self, name: str, points: Array) -> Vector:
        term, fields = self.problem.terms[name], self.fields
        return chunks.pointwise(
            fields, term.reads, points, lambda x, jets: term.residual(x, jets, fields.unknowns).value
        )

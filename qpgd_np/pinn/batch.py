"""A PINN on one choice of points, as Gauss-Newton sees it. J is made a block of rows at a time, and never kept."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from qpgd_np.law.least_squares import Linearisation, Matrix, Solve
from qpgd_np.law.protocols import Terms, Vector
from qpgd_np.network.threads import in_parallel
from qpgd_np.pinn import chunks, gram
from qpgd_np.pinn.cholesky import tiled_cholesky
from qpgd_np.pinn.fields import Fields, Sweep
from qpgd_np.pinn.squares import Squares
from qpgd_np.pinn.term import Array, Residual

BLOCK = 1024  # rows of J in memory
CHUNK = 256  # rows of J in one thread's job

_scratch = threading.local()


@dataclass
class Batch:
    """Terms on given points. Those with a weight make up f, and those with a bound are constraints.

    The entries of θ that are `frozen` get columns of zeros in J, so that no step moves them. With a `tangent`,
    J is by the parameters of those other networks, as if their change were added to the fields.
    """

    fields: Fields
    parts: Mapping[str, Squares]
    weights: Mapping[str, float]
    bounds: Mapping[str, float] = field(default_factory=dict)
    give: Mapping[str, float] = field(default_factory=dict)
    frozen: list[int] = field(default_factory=list)
    tangent: Fields | None = None

    @property
    def size(self) -> int:
        """The number of columns of J."""
        return (self.tangent or self.fields).size

    def residuals(self, theta: Vector) -> dict[str, Vector]:
        """Return each term's ρ."""
        self.fields.load(theta)
        found = {}
        for name, part in self.parts.items():
            rho = part(raw_residuals(self.fields, part))[0]
            found[name] = rho.sum(keepdims=True) if part.summed else rho
        return found

    def linearise(self, theta: Vector) -> Linearisation:
        """Return the normal equations."""
        self.fields.load(theta)
        size, losses, gradients = self.size, {}, {}
        objective, constraints = gram.new_gram(size), {name: gram.new_gram(size) for name in self.bounds}
        for name, part in self.parts.items():
            target, weight = constraints.get(name, objective), self.weights.get(name, 1.0)
            add = self._add_integral if part.summed else self._add_squares
            losses[name], gradients[name] = add(part, weight, target)
        grams = {name: matrix[:size, :size] for name, matrix in constraints.items()}
        return Linearisation(Terms(losses, gradients, self.bounds), objective[:size, :size], grams)

    def pull_back(self, theta: Vector, vectors: Mapping[str, Vector]) -> Vector:
        """Return Σ Jᵀ·vector, by one backward sweep."""
        self.fields.load(theta)
        parts = [(self.parts[name], vector) for name, vector in vectors.items()]
        return self._pull_back(parts)

    def factor(self, matrices: list[tuple[float, Matrix]], mu: float) -> Solve | None:
        """Return b ↦ (Σ weight·matrix + μI)⁻¹b, or None if that is not positive definite."""
        return tiled_cholesky(matrices, mu)

    def push_forward(self, theta: Vector, name: str, directions: Matrix) -> Matrix:
        """Return J·directions for one term. For an integral, these rows are still to be added up."""
        self.fields.load(theta)
        part = self.parts[name]

        def product(start: int) -> Matrix:
            return self._rows(part, slice(start, start + CHUNK), 1.0)[1][:, : len(directions)] @ directions

        return np.vstack(in_parallel([partial(product, start) for start in range(0, len(part.points), CHUNK)]))

    def _forward(self, part: Squares, points: Array) -> tuple[Sweep, Residual]:
        sweep = self.fields.forward(part.term.reads, points)
        residual = part.term.residual(points, sweep.jets, self.fields.unknowns)
        if self.tangent and self.tangent is not self.fields:
            sweep = self.tangent.forward(part.term.reads, points)
        return sweep, residual

    def _rows(self, part: Squares, chunk: slice, scale: float) -> tuple[Vector, Matrix]:
        """Return ρ and scale·J on a chunk. J is padded to whole tiles, and is good until this thread's next call."""
        points, width = part.points[chunk], gram.TILE * gram.tiles(self.size)
        if getattr(_scratch, "rows", np.empty((0, 0))).shape[1] != width:
            _scratch.rows = np.empty((CHUNK, width))
        J = _scratch.rows[: len(points)]
        J.fill(0.0)
        with np.errstate(all="ignore"):
            sweep, residual = self._forward(part, points)
            rho, slope = part(residual.value)
            (self.tangent or self.fields).jacobian(sweep, residual, scale * slope, J)
        J[:, self.frozen] = 0.0
        return rho, J

    def _add_squares(self, part: Squares, weight: float, target: Matrix) -> tuple[float, Vector]:
        """Add weight·JᵀJ to the target, and return the loss and its gradient."""
        size, scale = self.size, weight**0.5
        if len(getattr(_scratch, "panels", ())) != gram.tiles(size):
            _scratch.panels = gram.new_panels(BLOCK, size)
        panels, loss, gradient = _scratch.panels, 0.0, np.zeros(size)

        def fill(first: int, start: int, end: int) -> tuple[float, Vector]:
            rho, J = self._rows(part, slice(first + start, first + end), scale)
            panels[:, start:end] = J.reshape(len(J), -1, gram.TILE).swapaxes(0, 1)
            with np.errstate(all="ignore"):
                return float(rho @ rho), 2 / scale * (rho @ J)[:size]

        for first in range(0, len(part.points), BLOCK):
            rows = min(BLOCK, len(part.points) - first)
            count = 1 if rows <= CHUNK // 2 else 2 * -(-rows // (2 * CHUNK))
            jobs = [partial(fill, first, rows * k // count, rows * (k + 1) // count) for k in range(count)]
            for share, slope in in_parallel(jobs):
                loss, gradient = loss + share, gradient + slope
            gram.add_gram(target, panels, rows)
        return loss, gradient

    def _add_integral(self, part: Squares, weight: float, target: Matrix) -> tuple[float, Vector]:
        """The same for an integral, whose J is a single row."""
        rho, row = float(part(raw_residuals(self.fields, part))[0].sum()), self._pull_back([(part, np.ones(1))])
        target[: len(row), : len(row)] += np.outer(weight * row, row)
        return rho * rho, 2 * rho * row

    def _pull_back(self, parts: list[tuple[Squares, Vector]]) -> Vector:
        fields = self.tangent or self.fields

        def sweep_back(part: Squares, vector: Vector, share: list[slice]) -> Vector:
            total = np.zeros(fields.size)
            with np.errstate(all="ignore"):
                for chunk in share:
                    sweep, residual = self._forward(part, part.points[chunk])
                    by_rho = vector if part.summed else vector[chunk]
                    fields.backward(sweep, residual, by_rho * part(residual.value)[1], total)
            return total

        jobs = [
            partial(sweep_back, part, vector, share)
            for part, vector in parts
            for share in chunks.cut(fields, part.term.reads, len(part.points))
        ]
        work = sum(chunks.work(fields, part.term.reads, len(part.points)) for part, _ in parts)
        total = sum(chunks.run(jobs, work), np.zeros(fields.size))
        total[self.frozen] = 0.0
        return total


def raw_residuals(fields: Fields, part: Squares) -> Array:
    """Return the term's own r at the θ last loaded."""
    term = part.term
    return chunks.pointwise(
        fields, term.reads, part.points, lambda x, jets: term.residual(x, jets, fields.unknowns).value
    )

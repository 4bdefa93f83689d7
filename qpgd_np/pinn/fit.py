"""The result of training."""

import math
import warnings
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qpgd_np.law.protocols import Vector
from qpgd_np.network.threads import serial_blas
from qpgd_np.pinn import chunks
from qpgd_np.pinn.fields import Fields
from qpgd_np.pinn.history import History
from qpgd_np.pinn.losses import Mean
from qpgd_np.pinn.model import FRESH_POINTS
from qpgd_np.pinn.problem import NumericProblem, Quantity
from qpgd_np.pinn.run import INTERRUPTED, Run
from qpgd_np.pinn.saving import Path, Rebuild, load_run, save_run
from qpgd_np.pinn.term import Array
from qpgd_np.pinn.verdict import Verdict
lazy from qpgd_np.pinn.estimate import Estimate, Estimating
lazy from qpgd_np.pinn.plots import plot_history, plot_quantity

MARGIN = 0.02  # the share of its width by which `predict` may leave the region's box with no warning


class Fit:
    """Trained fields and unknowns. `print(fit)` reports each term on points that training never saw."""

    _TOLERANCE_HEADER = f"  {'tolerance':>10}  {'multiplier':>10}"

    def __init__(self, run: Run) -> None:
        self.run = run

    @property
    def problem(self) -> NumericProblem:
        """The problem that was trained."""
        return self.run.model.problem

    @property
    def theta(self) -> Vector:
        """All parameters."""
        return self.run.state.theta

    @property
    def unknowns(self) -> dict[str, float]:
        """The unknown numbers by name, in the user's units."""
        return self.run.model.fields.unknowns_at(self.theta)

    @property
    def multipliers(self) -> dict[str, float]:
        """Each constraint's α in the last step."""
        return {name: self.run.state.weights.get(name, math.nan) for name in self.run.bounds}

    @property
    def history(self) -> History:
        """The losses, weights and unknowns of every step."""
        return self.run.history

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended the run. Pass this fit as `start` to go on."""
        return self.run.stopped == INTERRUPTED

    @cached_property
    def losses(self) -> dict[str, float]:
        """Each term's loss on fresh points."""
        model = self.run.model
        with serial_blas():
            return model.losses(self.theta, model.draw(model.rng(FRESH_POINTS)))

    @cached_property
    def faults(self) -> list[str]:
        """The reasons why this is no success."""
        return self._verdict.faults()

    @cached_property
    def notes(self) -> list[str]:
        """What else the user should know."""
        return self._verdict.notes(self.faults)

    @cached_property
    def _verdict(self) -> Verdict:
        return Verdict(self.run, self.losses)

    @property
    def success(self) -> bool:
        """Whether training finished, met every constraint and resolved the physics, on fresh points."""
        return not self.faults

    @property
    def message(self) -> str:
        """How the run ended, and what to try if it failed."""
        verdict = self.faults or [f"Succeeded after {self.run.state.step} steps."]
        return " ".join([*verdict, *self.notes, *self.run.state.notes])

    def predict(self, what: Any, /, **coordinates: ArrayLike) -> Array:
        """Return a field, or an expression in the fields, at the given coordinates. They broadcast together."""
        quantity = self.problem.quantity(what)
        known = {*quantity.coordinates, *(name for field in self.problem.fields.values() for name in field.coordinates)}
        if not set(quantity.coordinates) <= set(coordinates) <= known:
            raise TypeError(
                f"{quantity.label} takes the coordinates ({', '.join(quantity.coordinates)}), "
                f"not ({', '.join(coordinates)})."
            )
        shape = np.broadcast_shapes(*map(np.shape, coordinates.values()))
        points = np.empty((*shape, len(quantity.coordinates)))
        for column, name in enumerate(quantity.coordinates):
            points[..., column] = coordinates[name]
            if quantity.box is not None:
                _warn_if_outside(name, np.asarray(coordinates[name], dtype=float), *quantity.box[column])
        return self._evaluate(quantity, points.reshape(math.prod(shape), points.shape[-1])).reshape(shape)

    def plot(self, what: Any, /, ax: Any = None, **fixed: ArrayLike) -> Any:
        """Draw a field or an expression along one or two coordinates, with the others `fixed`. Returns the axes."""
        quantity = self.problem.quantity(what)
        return plot_quantity(quantity, lambda points: self._evaluate(quantity, points), ax, **fixed)

    def plot_history(self, ax: Any = None) -> Any:
        """Draw each term's loss against the step. Returns the axes."""
        return plot_history(self.history, ax)

    def save(self, path: Path) -> None:
        """Write a file that `load` reads, and that `train` continues from as its `checkpoint`."""
        save_run(path, self.run)

    def _evaluate(self, quantity: Quantity, points: Array) -> Array:
        fields = Fields(self.problem, self.run.model.fields.options)  # its own, so that threads may predict at once
        fields.load(self.theta)
        with serial_blas():
            return chunks.pointwise(
                fields, quantity.reads, points, lambda x, jets: quantity.function(x, jets, fields.unknowns)
            )

    def __str__(self) -> str:
        width = max(len("term"), *map(len, self.losses))
        lines = [f"{'term':<{width}}  {'rms on fresh points':>19}{self._TOLERANCE_HEADER}"]
        for name, loss in self.losses.items():
            lines.append(f"{name:<{width}}  {self.problem.terms[name].size(loss):>19.3g}{self._tolerance(name)}")
            lines[-1] += "  (an energy, not an rms)" * isinstance(self.problem.terms[name].loss, Mean)
        return "\n".join([*lines, *self._unknown_lines(), self.message])

    __repr__ = __str__

    def _tolerance(self, name: str) -> str:
        term = self.problem.terms[name]
        if term.bound is None:
            return ""
        return f"  {term.unit * math.sqrt(term.bound):>10.3g}  {self.multipliers[name]:>10.3g}"

    def _unknown_lines(self) -> list[str]:
        return [f"{name} = {value:.6g}" for name, value in self.unknowns.items()]


def _warn_if_outside(name: str, values: Array, low: float, high: float) -> None:
    outside = np.abs(values - (low + high) / 2) > (0.5 + MARGIN) * (high - low)
    if outside.any():
        where = f"{name}={values[outside].flat[0]:g} is outside {low:g} to {high:g}, where the problem was stated"
        warnings.warn(f"{where}. The prediction there means nothing: widen the region.", stacklevel=3)


def load_fit(path: Path, rebuild: Rebuild) -> Fit:
    """Read a saved fit or a checkpoint. `rebuild` makes the problem from its saved description."""
    run = load_run(path, rebuild)
    return Estimate(run) if run.method.startswith(Estimating.__name__) else Fit(run)

"""Did a run succeed? It is judged on points that training never saw."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from qpgd_np.network.threads import serial_blas
from qpgd_np.pinn.audit import REJECTED, Audit
from qpgd_np.pinn.correction import MOST_OWN, field_errors, stand_in
from qpgd_np.pinn.freedom import free_field
from qpgd_np.pinn.losses import Mean, Misfit
from qpgd_np.pinn.run import Run
from qpgd_np.pinn.sampling import physics_weights
from qpgd_np.pinn.squares import has_squares

SLACK = 1.05  # on a constraint's root mean square: the law approaches g = 0 from either side
PROGRESS = 0.1  # the objective must fall to this share of an untrained network's
BOUNDARY_LOSS = 0.02  # the most that a boundary term may keep, unless that is a small share of what it began with
FIELD_ERROR = 0.05  # as a share of the field's variation


class Verdict:
    """The checks on a run, given its losses on fresh points. Each returns a sentence for each thing that it finds."""

    def __init__(self, run: Run, fresh: Mapping[str, float]) -> None:
        self.run, self.fresh, self.terms = run, fresh, run.model.problem.terms
        self.readings = [name for name, term in self.terms.items() if term.kind == "readings"]
        self.physics = [name for name in self.terms if name not in self.readings]

    def unfinished(self) -> list[str]:
        """Why the run did not reach its end, if it did not."""
        if self.run.stopped or self.run.finished:
            return [self.run.stopped] if self.run.stopped else []
        return [f"Training is unfinished, at step {self.run.state.step} of {self.run.state.budget}."]

    def faults(self) -> list[str]:
        """The reasons why a run of `train` is no success."""
        if found := self.unfinished():
            return found
        remedy = "More steps will not remove a bend" if self._bending() else ""
        unmet, unresolved = self._unmet(self.readings), self.loss_faults(remedy) or self.wrong_field(remedy)
        if self._beyond_reach and self._audit and self._audit.p_value < REJECTED:
            return [*unmet, *self._bending(), rejection(self._audit)]
        return [*unmet, *(self._bending() if unresolved else []), *unresolved, *self._freedom()]

    def notes(self, faults: list[str]) -> list[str]:
        """What the user should know besides."""
        return [] if self.unfinished() else [note for note in self._bending() if note not in faults]

    def loss_faults(self, remedy: str = "") -> list[str]:
        """What the losses of the physics show by themselves."""
        return self._unmet(self.physics) or self._large_loss(remedy) or self._falling_energy()

    def _unmet(self, names: list[str]) -> list[str]:
        found = []
        for name in names:
            term, loss = self.terms[name], self.fresh[name]
            if not math.isfinite(loss):
                found.append(f"Term {name!r} is {loss} on fresh points.")
            elif term.bound is not None and loss > SLACK**2 * term.bound:
                found.append(
                    f"Constraint {name!r} is not met: {term.unit * math.sqrt(loss):.3g} against a tolerance of "
                    f"{term.unit * math.sqrt(term.bound):.3g}. Train for longer, or check that it can be met."
                )
        return found

    def _large_loss(self, remedy: str) -> list[str]:
        run, fresh, terms = self.run, self.fresh, self.terms
        if any(fresh[name] > run.bounds.get(name, math.inf) / 2 for name in self.physics):
            return []  # an active constraint may hold the objective far from zero
        squares = [
            name for name in self.physics if terms[name].bound is None and not isinstance(terms[name].loss, Mean)
        ]
        f, untrained = (sum(losses[name] for name in squares) for losses in (fresh, run.first_losses))
        if f <= PROGRESS * untrained:
            squares = [
                name
                for name in squares
                if terms[name].kind == "boundary" and fresh[name] > BOUNDARY_LOSS * max(run.first_losses[name], 1.0)
            ]
        if not squares:
            return []
        worst = max(squares, key=fresh.__getitem__)
        size, remedy = terms[worst].size(fresh[worst]), remedy or self._remedy(worst)
        return [f"The physics is unresolved: term {worst!r} is off by {size:.3g} on fresh points. {remedy}."]

    def _remedy(self, worst: str) -> str:
        state = self.run.state
        trained = state.losses.get(worst, math.inf)
        if "mu" in state.memory:
            return (
                "Check that the terms agree with each other, or try another rng, a larger network, a shorter "
                "region, or MLP(hidden=(144,), activation='sine') for many oscillations"
                if state.converged
                else "Try more steps, and check that the terms agree with each other"
            )
        if trained > 100 * sum(map(abs, self.run.first_losses.values())) and state.step:
            return "Training diverged: try a smaller learning rate"
        if self.fresh[worst] > 10 * trained:
            return "It is far smaller on the training points: use more points"
        return "Try more steps or a larger network"

    def _falling_energy(self) -> list[str]:
        """An energy has no known least value, so all that can be asked is that it has come to rest."""
        names = [name for name in self.physics if isinstance(self.terms[name].loss, Mean)]
        if not names:
            return []
        if (steps := self.run.state.step) >= 10:
            energy = np.sum([self.run.history[name] for name in self.physics if self.terms[name].bound is None], axis=0)
            if np.ptp(energy[-steps // 5 :]) < 0.01 * max(abs(energy[-1]), 0.1 * abs(energy[0] - energy[-1])):
                return []
        return [f"The physics is unresolved: the energy {names[0]!r} has not come to rest. Try more steps."]

    def wrong_field(self, remedy: str = "") -> list[str]:
        """Whether solving the physics further would change a field by much."""
        run, weights = self.run, physics_weights(self.run.model)
        if not weights or not all(has_squares(self.terms[name]) for name in weights):
            return []
        if sum(weight * self.fresh[name] for name, weight in weights.items()) < 1e-12:
            return []
        if any(name in run.bounds for name in weights):  # the optimum is then a balance, on the run's own weights
            weights = {name: run.state.weights.get(name, 1.0) for name in weights}
            weights = {name: weight for name, weight in weights.items() if weight > 0}
        with serial_blas(), np.errstate(all="ignore"):
            errors = field_errors(run.model, run.state.theta, weights) if weights else {}
        remedy = remedy or self._remedy(max(self.physics, key=self.fresh.__getitem__))
        return [
            f"The physics is unresolved: {field} is off by about {error:.0%} of its variation. {remedy}."
            for field, error in errors.items()
            if not error <= FIELD_ERROR
        ][:1]

    @cached_property
    def free_field(self) -> str | None:
        """A field that the physics alone does not determine."""
        model = self.run.model
        if not self.physics or not all(has_squares(self.terms[name]) for name in self.physics):
            return None
        with serial_blas(), np.errstate(all="ignore"):
            return free_field(model, self.run.state.theta, physics_weights(model))

    def _freedom(self) -> list[str]:
        """Whether a forward problem has other solutions nearby. One with constraints is expected to."""
        if self.run.bounds or not self.free_field:
            return []
        advice = "other solutions meet them as well, or nearly. Look for a missing boundary or initial condition"
        return [f"The terms do not determine {self.free_field}: {advice}."]

    @cached_property
    def _audit(self) -> Audit | None:
        """Least squares under exact physics, if some readings press on it."""
        model, theta = self.run.model, self.run.state.theta
        pressed = any(self.fresh[name] > 0.8 * (self.terms[name].bound or math.inf) for name in self.readings)
        if not pressed or not self.physics or not all(map(has_squares, self.terms.values())):
            return None
        if not math.isfinite(sum(self.fresh.values())):
            return None
        with serial_blas(), np.errstate(all="ignore"):
            return Audit(model, theta, 0, None if model.fields.size <= MOST_OWN else stand_in(model, theta))

    @cached_property
    def _beyond_reach(self) -> dict[str, float]:
        """The misfit at least squares under exact physics, for each term of readings whose bound that breaks."""
        audit = self._audit
        if audit is None or audit.reduced.left > 0.05:  # the physics is too far from solved to tell
            return {}
        misfits = {name: self.terms[name].loss(r, len(r))[0] for name, r in audit.residuals.items()}
        return {
            name: misfit
            for name, misfit in misfits.items()
            if self.terms[name].loss == Misfit() and misfit > 1.01 * (self.terms[name].bound or math.inf)
        }

    def _bending(self) -> list[str]:
        found = []
        for name, misfit in self._beyond_reach.items():
            term = self.terms[name]
            if self.fresh[name] <= min(SLACK**2 * (term.bound or 0.0), 0.99 * misfit):
                found.append(
                    f"Constraint {name!r} was met only by bending the physics: an exact solution comes no closer than "
                    f"{term.unit * math.sqrt(misfit):.3g}, against a tolerance of "
                    f"{term.unit * math.sqrt(term.bound or 0.0):.3g}. Raise z, or use `estimate`."
                )
        return found


def rejection(audit: Audit) -> str:
    """Say that no solution of the equations fits the readings."""
    return (
        f"The data reject the model: the best solution found misses the readings by {audit.excess**0.5:.3g} times "
        f"their sigma (p = {audit.p_value:.1g}). Check the equations, the readings and sigma, or try another guess."
    )

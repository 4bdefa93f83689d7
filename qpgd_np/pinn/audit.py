"""What least squares on an exact solver would say, judged from a trained PINN, and how far that can be trusted."""

import math
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from qpgd_np.law.least_squares import Matrix
from qpgd_np.law.protocols import Vector
from qpgd_np.network.threads import serial_blas
from qpgd_np.pinn.correlation import correlation_time
from qpgd_np.pinn.fields import Fields
from qpgd_np.pinn.model import Model
from qpgd_np.pinn.sensitivity import UNKNOWN_STD, Linearised, Mask, Reduced

STRENGTH = 1e-3  # of the readings against the physics: enough to settle what that leaves free, too little to bend it
CLEAR, REJECTED = 1e-3, 1e-6  # p-values
MOST_DOUBT = 0.2
ERROR_PER_RESIDUAL = 0.02  # a field's error is typically below this share of √f, since residuals oscillate


def audit_at(model: Model, theta: Vector, key: int) -> Audit:
    """Return the audit of θ. The one that ended a run is also its report, so the model keeps the last."""
    last = model.last_audit
    if last is None or last.key != key or not np.array_equal(last.linear.theta, theta):
        with serial_blas(), np.errstate(all="ignore"):
            last = model.last_audit = Audit(model, theta, key)
    return last


class Audit:
    """An audit of one θ. All is in the network's units, and `key` chooses the fresh points.

    Attributes
    ----------
    sigma
        Each term's noise: as given, or else from its residuals.
    blur
        A bound on what the network's own error does to the unknowns, in standard deviations.
    """

    def __init__(self, model: Model, theta: Vector, key: int, tangent: Fields | None = None) -> None:
        self.model, self.key, self.linear = model, key, Linearised(model, theta, key, tangent)
        self.counts, self.f = self.linear.counts, self.linear.f
        self.given = {name: model.problem.terms[name].sigma is not None for name in self.counts}
        self.error = ERROR_PER_RESIDUAL * math.sqrt(self.f)
        self.sigma, self.strength = {name: self._first_sigma(name) for name in self.counts}, STRENGTH
        self.reduced = self._with_sigma_settled()
        self._stiffen()
        self.chi2, self.dof = sum(self.reduced.chi2.values()), sum(self.reduced.dof.values())
        weight = sum(count / self.sigma[name] ** 2 for name, count in self.counts.items())
        self.blur = math.hypot(self.reduced.bias, self.reduced.unsolved / 10, self.error * math.sqrt(weight))
        self.error_at_readings = math.hypot(self.reduced.unsolved / math.sqrt(weight or 1.0), self.error)

    def _first_sigma(self, name: str) -> float:
        sigma, (_, rho) = self.model.problem.terms[name].sigma, self.linear.rows[name]
        if sigma is None:
            return max(math.sqrt((rho @ rho + self.linear.rest[name]) / self.counts[name]), self.error, 1e-12)
        return float(np.sqrt(np.mean(np.square(sigma))))

    def _with_sigma_settled(self) -> Reduced:
        for _ in range(4):
            reduced = self.linear.reduce(self.sigma, self.strength)
            found = {
                name: max(self.sigma[name] * math.sqrt(reduced.chi2[name] / dof), self.error, 1e-12)
                for name, dof in reduced.dof.items()
                if not self.given[name] and dof > 0.5
            }
            if all(math.isclose(sigma, self.sigma[name], rel_tol=1e-3) for name, sigma in found.items()):
                return reduced
            self.sigma |= found
        return self.linear.reduce(self.sigma, self.strength)

    def _stiffen(self) -> None:
        """Where small residuals have large effects, as over many periods, even weak readings bend the physics.

        So weaken them until the error bars stop shrinking. If they never stop, the field really is free.
        """
        current = self.reduced
        if np.allclose(sum(current.shares.values(), 0 * current.covariance).diagonal(), current.std**2, rtol=0.01):
            return  # the readings' noise alone accounts for the error bars
        for strength in STRENGTH * 0.1 ** np.arange(1, 6):
            following = self.linear.reduce(self.sigma, strength)
            known = following.std < UNKNOWN_STD / 10
            if not known.any() or following.doubt[known].max() > MOST_DOUBT:
                return
            if np.allclose(following.std[known], current.std[known], rtol=0.01):
                self.strength = 10 * float(strength)
                self.reduced = current if all(self.given.values()) else self._with_sigma_settled()
                return
            current = following

    @property
    def unidentified(self) -> Mask:
        """Which unknowns the readings say nothing about, or no more than the network's own error could mimic."""
        return (self.reduced.std >= UNKNOWN_STD / 10) | (self.reduced.doubt >= MOST_DOUBT)

    @property
    def distance(self) -> float:
        """How far the unknowns are from least squares, in standard deviations."""
        reduced = self.reduced
        return float(np.abs(reduced.shift / reduced.std)[~self.unidentified & ~reduced.pinned].max(initial=0.0))

    @property
    def excess(self) -> float:
        """χ² for each degree of freedom, over the terms whose σ is given. The network's own error is allowed for."""
        return self._tested[0] / max(self._tested[1], 0.5)

    @property
    def p_value(self) -> float:
        """The chance of so large a χ² if the model and the given σ are right. NaN if there is nothing to test."""
        chi2, dof = self._tested
        return float(chdtrc(dof, chi2)) if dof > 0.5 else math.nan

    @cached_property
    def _tested(self) -> tuple[float, float]:
        names = [name for name in self.counts if self.given[name]]
        chi2 = sum(self.reduced.chi2[name] / (1 + (self.error / self.sigma[name]) ** 2) for name in names)
        return chi2, sum(self.reduced.dof[name] for name in names)

    @cached_property
    def residuals(self) -> dict[str, Vector]:
        """Prediction minus reading, at least squares under exact physics."""
        linear = self.linear
        here = linear.data.residuals(linear.theta)
        return {
            name: max(count - 1, 1) ** 0.5
            * (here[name] + linear.data.push_forward(linear.theta, name, self.reduced.step[:, None])[:, 0])
            for name, count in self.counts.items()
        }

    @cached_property
    def correlation_times(self) -> dict[str, float]:
        """For each term, how many neighbouring readings are worth one independent one."""
        return {
            name: correlation_time(self.model.points[name][:, :-2], residuals, CLEAR)
            for name, residuals in self.residuals.items()
        }

    @cached_property
    def covariance(self) -> Matrix:
        """The unknowns' covariance, widened for residuals that are too large or correlated, and for the blur."""
        covariance, error = self.reduced.covariance.copy(), self.blur**2 + self.distance**2
        for name, share in self.reduced.shares.items():
            excess = self.excess if self.given[name] and self.p_value < CLEAR else 1.0
            covariance += (excess * self.correlation_times[name] - 1 + (error if error > 0.05 else 0.0)) * share
        return covariance

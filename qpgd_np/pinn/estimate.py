"""Unknown numbers from noisy readings, with their error bars."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

from qpgd_np.law.checks import require_fraction
from qpgd_np.law.least_squares import Matrix
from qpgd_np.law.protocols import Vector
from qpgd_np.network.options import MLP
from qpgd_np.pinn.audit import CLEAR, REJECTED, Audit, audit_at
from qpgd_np.pinn.estimating import SHARP, Estimating, is_close, is_resolved
from qpgd_np.pinn.fit import Fit
from qpgd_np.pinn.loop import Callback, advance
from qpgd_np.pinn.problem import NumericProblem
from qpgd_np.pinn.saving import Path
from qpgd_np.pinn.start import Seed, require_problem, start_run
from qpgd_np.pinn.verdict import rejection
from qpgd_np.pinn.watchers import Watchers

MOST_UNEXPLAINED = 0.5  # with no σ to test against, this is how a wrong model shows


class Estimate(Fit):
    """A `Fit` whose unknowns are those of least squares under exact physics. `print` it for the report."""

    _TOLERANCE_HEADER = f"  {'sigma':>10}"

    @cached_property
    def audit(self) -> Audit:
        """The linearisation that the error bars come from."""
        state = self.run.state
        key = state.memory["best"]["key"] if state.converged and "best" in state.memory else state.step
        return audit_at(self.run.model, self.theta, key)

    @property
    def covariance(self) -> Matrix:
        """The covariance of the unknowns, in their order and units. One that is not identifiable has variance ∞."""
        entries = self.theta[len(self.theta) - len(self.unknowns) :]
        slopes = np.array([u.slope(entry) for u, entry in zip(self.problem.unknowns.values(), entries, strict=True)])
        covariance, lost = self.audit.covariance * np.outer(slopes, slopes), self._lost
        covariance[lost, :] = covariance[:, lost] = np.nan
        covariance[lost, lost] = np.inf
        return covariance

    @property
    def std(self) -> dict[str, float]:
        """Each unknown's standard deviation, or ∞ if it is not identifiable."""
        return dict(zip(self.unknowns, np.sqrt(self.covariance.diagonal()).tolist(), strict=True))

    def interval(self, name: object, level: float = 0.95) -> tuple[float, float]:
        """Return the interval that holds the unknown with this probability.

        It follows Student's t if σ came from the residuals. That of a positive unknown is even in its logarithm.
        """
        require_fraction("level", level)
        if (name := str(name)) not in self.unknowns:
            raise ValueError(
                f"{name!r} is not an unknown of this problem. Its unknowns are {', '.join(self.unknowns)}."
            )
        unknown, entry = self.problem.unknowns[name], self.theta[self.run.model.fields.unknown_indices[name]]
        quantile = ndtri((1 + level) / 2) if math.isinf(self._dof) else stdtrit(self._dof, (1 + level) / 2)
        half = quantile * self.std[name] / abs(unknown.slope(entry)) if level else 0.0
        with np.errstate(over="ignore"):
            low, high = sorted(float(unknown.value(entry + side * half)) for side in (-1, 1))
        return low, high

    @cached_property
    def residuals(self) -> dict[str, Vector]:
        """For each term of readings, reading minus prediction, in the user's units and the table's order."""
        model = self.run.model
        rows = {name: model.points[name] for name in self.audit.counts}
        return {name: -r / rows[name][:, -1] for name, r in model.residuals(self.theta, rows).items()}

    @property
    def sigma(self) -> dict[str, float]:
        """Each term's noise in the user's units: as given (the root mean square of a column), or as found."""
        return {name: sigma * self.problem.terms[name].unit for name, sigma in self.audit.sigma.items()}

    @property
    def p_value(self) -> float:
        """The chance of residuals this large if the model and the given σ are right. NaN if no σ is given."""
        return self.audit.p_value

    @property
    def _noiseless(self) -> list[str]:
        """The terms with no σ and too few readings to find it."""
        return [name for name, dof in self.audit.reduced.dof.items() if dof <= 0.5 and not self.audit.given[name]]

    @property
    def _or_sigma(self) -> str:
        return "" if all(self.audit.given.values()) else ", or give the readings' sigma"

    def _unexplained(self, name: str) -> float:
        """The size of correlated residuals against the spread of their readings. Zero for any others."""
        spread = float(np.std(self.run.model.points[name][:, -2]))
        return self.sigma[name] / spread if spread and self.audit.correlation_times[name] > 1 else 0.0

    @property
    def _lost(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.audit.unidentified | (~self.audit.reduced.pinned & bool(self._noiseless)))

    @property
    def _dof(self) -> float:
        """The degrees of freedom behind the noise level, which are infinite if it was given and holds."""
        audit = self.audit
        found = [
            dof / audit.correlation_times[name]
            for name, dof in audit.reduced.dof.items()
            if not audit.given[name] or audit.p_value < CLEAR or audit.correlation_times[name] > 1
        ]
        return max(min(found, default=math.inf), 1.0)

    @cached_property
    def faults(self) -> list[str]:
        """The reasons why this is no success."""
        if found := self._verdict.unfinished() or self._verdict.loss_faults():
            return found
        audit = self.audit
        if not audit.counts and (found := self._verdict.wrong_field()):
            return found
        if not is_resolved(audit):
            return [
                f"The physics is unresolved: its error could move the unknowns by {audit.blur:.2g} standard "
                f"deviations. Try more steps, a larger network or a better guess{self._or_sigma}."
            ]
        if not is_close(audit):
            return [
                f"The unknowns have not settled: least squares lies {audit.distance:.2g} standard deviations away. "
                f"Try more steps or a better guess{self._or_sigma}."
            ]
        if audit.p_value < REJECTED:
            found.append(rejection(audit))
        found += [
            f"The data reject the model: the residuals of {name!r} follow a pattern, and are {share:.0%} as large as "
            "the readings' own spread. Check the equations and the units, or try another guess. If the noise really "
            "is that large, give it as sigma."
            for name in audit.counts
            if not audit.given[name] and (share := self._unexplained(name)) > MOST_UNEXPLAINED
        ]
        if self._noiseless:
            found.append(f"Term {self._noiseless[0]!r} has too few readings to tell its noise. Give it sigma=....")
        elif len(self._lost):
            names = [list(self.unknowns)[i] for i in self._lost]
            found.append(
                f"{' and '.join(names)} {'is' if len(names) == 1 else 'are'} not identifiable: other values fit the "
                "readings as well. State more boundary or initial conditions, measure elsewhere, or fix an unknown."
            )
        return found

    @cached_property
    def notes(self) -> list[str]:
        """What else the user should know: where σ came from, and why the intervals were widened."""
        if self._verdict.unfinished():
            return []
        audit, found = self.audit, []
        for name, time in audit.correlation_times.items():
            if not audit.given[name] and name not in self._noiseless:
                found.append(f"The residuals of {name!r} give sigma = {self.sigma[name]:.3g}.")
            if time > 1:
                found.append(
                    f"The residuals of {name!r} are correlated, so its share of the intervals is widened "
                    f"{time**0.5:.2g} times."
                )
        if audit.p_value < CLEAR:
            chance = "" if rejection(audit) in self.faults else f" (p = {audit.p_value:.1g})"
            found.append(
                f"The residuals are larger than the given sigma{chance}, so the intervals are "
                f"widened {audit.excess**0.5:.2g} times."
            )
        if audit.blur > 2 * SHARP and is_resolved(audit):
            found.append("The network's own error is not small against the noise, so the intervals include it.")
        field = None if self.faults else self._verdict.free_field
        if field and len(self.problem.fields[field].coordinates) > 1:
            found.append(
                f"The equations leave {field} partly free, as when a boundary or initial condition is missing. The "
                "intervals assume that the missing part is smooth, and are too narrow if it is not."
            )
        return found

    def _tolerance(self, name: str) -> str:
        """The readings are fitted and not bounded here, so no term has a multiplier."""
        return f"  {self.sigma[name]:>10.3g}" if name in self.sigma else ""

    def _unknown_lines(self) -> list[str]:
        lines = []
        for name, value in self.unknowns.items():
            std, (low, high) = self.std[name], self.interval(name)
            digits = 3 + max(math.floor(math.log10(abs(value) / std)), 0) if value and 0 < std < math.inf else 3
            lines.append(
                f"{name} = {value:.{digits}g} ± {std:.2g}, with 95% in [{low:.{digits}g}, {high:.{digits}g}]"
                if std < math.inf
                else f"{name} = {value:.3g} ± inf"
            )
        return lines


def estimate(
    problem: NumericProblem,
    network: MLP | None = None,
    *,
    steps: int | None = None,
    rng: Seed = None,
    start: Fit | ArrayLike | None = None,
    checkpoint: Path | None = None,
    callback: Callback | None = None,
    progress: bool | str | None = None,
) -> Estimate:
    """Find the unknowns, and how sure they are. Check `.success` and `.message` of the result.

    The answer is what least squares on an exact solver would give, so a term's `z`, `p` and `within` play no part in
    it. The arguments are those of `train`, and `steps` is the most that it may take.
    """
    require_problem(problem)
    if not problem.unknowns and all(term.kind != "readings" for term in problem.terms.values()):
        raise ValueError(
            "The problem has no unknowns and no measurements, so there is nothing to estimate. Use `train`."
        )
    method = Estimating()
    run = start_run(problem, method, network, steps, rng, start, checkpoint)
    with run.keeping_the_work():
        for _ in advance(run, method, Watchers(run, checkpoint, callback, progress)):
            pass
    return Estimate(run)

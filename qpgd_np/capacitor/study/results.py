"""What a study found."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qpgd_np.capacitor.study.methods import baseline
from qpgd_np.capacitor.study.paired import Difference, difference
from qpgd_np.capacitor.study.plan import Plan
from qpgd_np.capacitor.study.trial import FAILED, Outcome, Trial
from qpgd_np.pinn.term import Array

Runs = Mapping[Trial, Outcome]

METRICS = {
    "V0_error": "V0 error (V)",
    "mean_abs_error": "field error (V)",
    "mean_abs_laplacian": "Laplacian (V/m²)",
    "physics_loss": "physics loss f",
}


@dataclass(frozen=True, repr=False)
class Results:
    """Every run of a study, and the starting rates that tuning chose."""

    plan: Plan
    rates: Mapping[str, float]
    tuning: Runs
    runs: Runs

    @property
    def compared(self) -> list[str]:
        """The methods that have a baseline."""
        return [name for name in self.plan.methods if baseline(name)]

    @property
    def family(self) -> int:
        """The number of differences in the report."""
        return len(self.compared) * len(self.plan.probes) * len(METRICS)

    def outcomes(self, method: str, probes: int) -> list[Outcome]:
        """Return a method's outcomes in the order of the draws."""
        found = [outcome for trial, outcome in self.runs.items() if (trial.method, trial.probes) == (method, probes)]
        if not found:
            raise ValueError(
                f"The study has no runs of {method!r} with {probes!r} probes. "
                f"It has the methods {self.plan.methods} and the probes {self.plan.probes}."
            )
        return found

    def scores(self, method: str, probes: int, metric: str) -> Array:
        """Return "V0" or one of `METRICS` for each draw, with NaN for a failed run."""
        if metric not in ("V0", *METRICS):
            raise ValueError(f"There is no metric {metric!r}. Choose from V0, {', '.join(METRICS)}.")
        return np.array([getattr(outcome, metric) for outcome in self.outcomes(method, probes)])

    def difference(self, method: str, probes: int, metric: str, against: str | None = None) -> Difference:
        """Compare a method with its baseline, or with `against`."""
        theirs = self.scores(against or baseline(method) or method, probes, metric)
        return difference(self.scores(method, probes, metric), theirs, self.family)


def tuning_score(tuning: Runs, method: str, rate: float) -> tuple[int, float]:
    """Return what tuning minimises: first the number of failed runs, then the others' mean field error."""
    outcomes = [outcome for trial, outcome in tuning.items() if (trial.method, trial.rate) == (method, rate)]
    errors = [outcome.mean_abs_error for outcome in outcomes if outcome.status != FAILED]
    return len(outcomes) - len(errors), float(np.mean(errors)) if errors else np.inf

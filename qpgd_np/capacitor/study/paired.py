"""Paired differences: each draw is scored twice, so what the two methods share of its luck cancels."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from qpgd_np.pinn.term import Array

LEVEL = 0.95


@dataclass(frozen=True)
class Difference:
    """A score minus the baseline's, so below zero is better.

    Attributes
    ----------
    mean, standard_error, pairs
        Over the draws on which both runs have a score.
    wins, losses
        Over all draws. A failed run loses to any finished one.
    failed, baseline_failed
        The runs with no score.
    family
        The number of differences that are reported together.
    """

    mean: float
    standard_error: float
    pairs: int
    wins: int
    losses: int
    failed: int
    baseline_failed: int
    family: int

    def interval(self, *, joint: bool = True) -> tuple[float, float]:
        """Return Student's 95% interval. Joint ones are widened (Bonferroni) to hold for the whole family at once."""
        tail = (1 - LEVEL) / 2 / (self.family if joint else 1)
        margin = float(stdtrit(self.pairs - 1, 1 - tail)) * self.standard_error
        return self.mean - margin, self.mean + margin

    @property
    def verdict(self) -> str:
        """Say "better", "worse" or "undecided", by the joint interval. The side with a failed run cannot win."""
        low, high = self.interval()
        if high < 0 and not self.failed:
            return "better"
        return "worse" if low > 0 and not self.baseline_failed else "undecided"


def difference(scores: Array, baseline: Array, family: int = 1) -> Difference:
    """Compare two methods' scores, draw by draw. A failed run's score is NaN."""
    both = (scores - baseline)[~np.isnan(scores - baseline)]
    mine, theirs = (np.where(np.isnan(values), np.inf, values) for values in (scores, baseline))
    return Difference(
        mean=float(both.mean()) if len(both) else math.nan,
        standard_error=float(both.std(ddof=1)) / math.sqrt(len(both)) if len(both) > 1 else math.nan,
        pairs=len(both),
        wins=int((mine < theirs).sum()),
        losses=int((mine > theirs).sum()),
        failed=int(np.isnan(scores).sum()),
        baseline_failed=int(np.isnan(baseline).sum()),
        family=family,
    )

"""Refusing a run that cannot fit in memory, before anything large is allocated."""

import os
from collections.abc import Mapping

from qpgd_np.network.options import MLP
from qpgd_np.pinn.chunks import MOST_SHARES
from qpgd_np.pinn.problem import NumericProblem

BYTES_PER_POINT = 128  # its coordinates and residual, for training and again for the report, and the sampler's work


def require_memory(problem: NumericProblem, network: MLP, counts: Mapping[str, int]) -> None:
    """Raise if the points and the copies of θ need more than the machine has."""
    assert network.hidden is not None
    points = sum(term.count or counts[term.kind] for term in problem.terms.values() if callable(term.points))
    weights = len(problem.fields) * (len(network.hidden) + 1) * max(network.hidden) ** 2  # as padded for the kernels
    copies = 12 + (MOST_SHARES + 2) * len(problem.terms)
    needed = points * BYTES_PER_POINT + 8 * copies * weights
    if hasattr(os, "sysconf") and needed > (present := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        raise ValueError(
            f"{points:,} points and hidden={network.hidden} would need about {needed / 1e9:,.0f} GB of memory, and "
            f"this machine has {present / 1e9:,.0f} GB. Use fewer points or a narrower network."
        )

"""Points just inside a region's boundary. A residual is largest there, and evenly spread points seldom come so near."""

from collections.abc import Mapping

import numpy as np

from qpgd_np.pinn.term import Array, Sampler, Term
from qpgd_np.symbolic.draft import PROBES, Draft

DEPTH = 1e-4  # as a share of the box. On the boundary itself, a source that switches there could have either value.
MOST_GROWTH = 3.0


@np.errstate(all="ignore")
def rim_sampler(draft: Draft, term: Term, guesses: Mapping[str, float]) -> Sampler | None:
    """Return a sampler of the rim, or None if the term has none, or grows without bound there as 1/r does."""
    region = draft.where
    if region is None or draft.role != "equation" or not draft.is_interior or not callable(draft.points):
        return None
    extent = np.ptp(region.box, axis=1)

    def sample(count: int, rng: np.random.Generator) -> Array:
        points, normals = region.region.boundary.sample_with_normals(count, rng)
        normals = normals * extent
        points = points - DEPTH * extent * normals / np.linalg.norm(normals, axis=1, keepdims=True)
        return draft.completed(points[region.region.inside(np.ascontiguousarray(points.T))])

    def largest(rows: Array) -> float:
        residual = term.residual(rows, [np.zeros((len(read.channels), len(rows))) for read in term.reads], guesses)
        slopes = [slope for by_jet in residual.by_jets for slope in by_jet.values()]
        return float(np.max([np.abs(part).max() for part in (residual.value, *slopes)]))

    try:
        rim = largest(sample(PROBES, np.random.default_rng(0)))
    except ValueError:  # a region narrowed by a condition has no boundary
        return None
    return sample if len(extent) > 1 and rim < MOST_GROWTH * max(largest(draft.probes), 1.0) else None

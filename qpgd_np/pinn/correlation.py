"""Are neighbouring residuals alike? Then the readings hold less information than their number suggests."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr
lazy from scipy.spatial import KDTree

from qpgd_np.law.protocols import Vector
from qpgd_np.pinn.term import Array

LEAST_READINGS = 10


def correlation_time(points: Array, residuals: Vector, level: float) -> float:
    """Return the factor by which correlation multiplies a variance, or 1 unless it is clear at this p-value.

    With ρ the correlation of each residual with the next, the factor is at least (1 + ρ)/(1 − ρ). "Next" is tried in
    the table's own order, along each coordinate, and by nearness.

    >>> t = np.arange(400.0)
    >>> correlation_time(t[:, None], np.cos(np.pi * t), 0.001), correlation_time(t[:, None], np.cos(t), 0.001) > 3
    (1.0, True)
    """
    n, total = len(residuals), float(residuals @ residuals)
    if n < LEAST_READINGS or not total > 0:
        return 1.0
    found = {float(r[1:] @ r[:-1]) / total: r for r in (residuals[order] for order in _orders(points))}
    rho = max(found)
    if len(found) * ndtr(-rho * n / np.sqrt(n - 1)) >= level:
        return 1.0
    return min(max((1 + rho) / (1 - rho), _newey_west(found[rho])), n)


def _newey_west(r: Vector) -> float:
    """Return 1 + 2Σρₖ, tapered over Newey and West's usual number of lags. A drift under noise shows more here."""
    lags = int(4 * (len(r) / 100) ** (2 / 9))
    return 1 + 2 * sum((1 - k / (lags + 1)) * float(r[k:] @ r[:-k]) for k in range(1, lags + 1)) / float(r @ r)


def _orders(points: Array) -> Iterator[NDArray[np.intp]]:
    yield np.arange(len(points))
    points = points[:, np.ptp(points, axis=0) > 0]
    for axis in range(points.shape[1]):
        yield np.lexsort(np.roll(points, -axis, axis=1).T)
    if points.shape[1] > 1:
        yield KDTree(points / np.ptp(points, axis=0), leafsize=2).indices

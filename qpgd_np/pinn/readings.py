"""Noisy readings as a constraint: Eq. (17) and (22)."""

from collections.abc import Mapping, Sequence

import numpy as np

from qpgd_np.law.checks import require_positive
from qpgd_np.pinn.losses import Misfit
from qpgd_np.pinn.term import Array, Read, Residual, ResidualFunction, Term


def readings_term(
    points: Array,
    values: Array,
    reads: tuple[Read, ...],
    predict: ResidualFunction,
    sigma: float | Array | None,
    *,
    z: float = 1.0,
    p: float = 2.0,
    unit: float = 1.0,
) -> Term:
    """Return the constraint l_DATA² ≤ z²δ² on the difference between `predict` and the readings.

    `predict` gives what the instrument would read and its partial derivatives. It, `values` and `sigma` are in the
    user's units, and the residual is in units of `unit`.

    With one σ for each reading, δ is their root mean square and each difference is multiplied by δ/σᵢ. That is the
    paper's Σ|(φᵢ − readingᵢ)/σᵢ|ᵖ form times δ², and it equals the form for one σ when they are all the same.
    """
    require_positive("z", z)
    require_positive("p", p, infinite=True)
    if p < 1:
        raise ValueError(f"p must be at least 1 to make a norm, not {p}.")
    values = _column("reading", values, len(points))
    if not len(values) or not np.isfinite(points).all():
        raise ValueError("There must be at least one reading, and every coordinate must be a finite number.")
    delta, factor = None, np.full(len(values), 1 / unit)
    if sigma is not None:
        sigmas = _column("sigma", np.full(len(values), sigma) if np.ndim(sigma) == 0 else sigma, len(values))
        if sigmas.min() <= 0:
            raise ValueError(f"sigma must be above zero, not {sigmas.min():g}.")
        delta = float(np.sqrt(np.mean(sigmas**2))) / unit
        factor = delta / sigmas

    def residual(rows: Array, jets: Sequence[Array], unknowns: Mapping[str, float]) -> Residual:
        predicted, reading, scale = predict(rows, jets, unknowns), rows[:, -2], rows[:, -1]
        return Residual(
            scale * (predicted.value - reading),
            [{channel: scale * partial for channel, partial in by_jet.items()} for by_jet in predicted.by_jets],
            {name: scale * partial for name, partial in predicted.by_unknowns.items()},
        )

    bound = None if delta is None else (z * delta) ** 2
    rows = np.column_stack([points, values, factor])
    return Term(rows, reads, residual, Misfit(p), bound, kind="readings", unit=unit, sigma=delta)


def _column(name: str, numbers: Array | float, count: int) -> Array:
    column = np.asarray(numbers, dtype=np.float64)
    if column.shape not in ((count,), (count, 1)):
        raise ValueError(f"Expected one {name} for each of the {count} points, but got shape {column.shape}.")
    if not np.isfinite(column).all():
        raise ValueError(f"Every {name} must be a finite number, but one is {column[~np.isfinite(column)][0]}.")
    return column.ravel()

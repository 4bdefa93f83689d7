"""The four kinds of term that a user writes. They only hold what was said: `Problem` checks it, and knows its name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp
from numpy.typing import ArrayLike

from qpgd_np.symbolic.regions import PointSet


@dataclass(frozen=True, eq=False)
class Equation:
    """Ask for `expr` = 0 on a region or a boundary. A SymPy `Eq`, `<=` or `>=` works too.

    Parameters
    ----------
    points
        How many points to draw, or the points themselves, with one column for each symbol of `where`.
    weight
        Multiplies this term's mean square in the objective.
    within
        Makes the term the constraint rms(expr) ≤ within, in the units of `expr`.
    """

    expr: sp.Basic
    where: PointSet
    points: int | ArrayLike | None = None
    weight: float = 1.0
    within: float | None = None


@dataclass(frozen=True, eq=False)
class Integral:
    """The integral of `expr` over a region or a boundary: an energy to minimise, or a quantity to conserve.

    Parameters
    ----------
    equals
        The value to hold it at: a number, or an expression in the unknowns. Without it, the integral is minimised.
    within
        Makes the term the constraint |integral − equals| ≤ within.
    points, weight
        The number of points, and the factor on this term in the objective.
    """

    expr: sp.Expr
    where: PointSet
    equals: float | sp.Expr | None = None
    within: float | None = None
    points: int | None = None
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Periodic:
    """Give `field` the same value and slope at both ends of `region` along `symbol`.

    The options are those of `Equation`. A difference in slope counts times the period over 2π.
    """

    field: sp.Expr
    region: PointSet
    symbol: sp.Symbol
    points: int | None = None
    weight: float = 1.0
    within: float | None = None


@dataclass(frozen=True, eq=False)
class Measurements:
    """Noisy readings of `expr`, as the constraint of Eq. (22).

    Parameters
    ----------
    table
        A path, or a mapping of columns such as a DataFrame. It has a column for each coordinate of `expr`, one for the
        reading ("value", or the field's name), and optionally "sigma".
    sigma
        The readings' standard deviation, as one number or one for each reading. It overrides a "sigma" column.
    z, p
        The misfit in the p-norm may be z standard deviations.
    columns
        Other names for the columns, as in {t: "Time", x: 60, "value": "Temp P"}. A number is a constant.
    """

    expr: sp.Expr
    table: Any
    sigma: float | ArrayLike | None = None
    z: float = 1.0
    p: float = 2.0
    columns: Mapping[Any, str | float] | None = None


Statement = Equation | Integral | Periodic | Measurements

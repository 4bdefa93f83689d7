"""From each kind of statement to its draft: what expression, on which points."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import sympy as sp

from qpgd_np.law.checks import require_count, require_positive
from qpgd_np.pinn.table import read_table
from qpgd_np.pinn.term import Array, Sampler
from qpgd_np.symbolic.checks import as_expression, require_declared, require_plain
from qpgd_np.symbolic.draft import PROBES, Draft, in_words
from qpgd_np.symbolic.forms import Form, normal_derivative, real, to_form
from qpgd_np.symbolic.names import Names
from qpgd_np.symbolic.regions import Boundary, PointSet, Solid
from qpgd_np.symbolic.statements import Equation, Integral, Measurements, Periodic, Statement

VOLUME, IS_SLOPE = real("point's volume"), real("is slope")


def draft(statement: Statement, names: Names) -> Draft:
    """Check a statement, and return its draft."""
    if isinstance(statement, Measurements):
        return _measurements(statement, names)
    if not isinstance(statement, Equation | Integral | Periodic):
        raise TypeError(f"It is {statement!r}, but a term is an Equation, Integral, Periodic or Measurements.")
    require_positive("weight", statement.weight)
    if statement.points is not None and not (isinstance(statement, Equation) and np.ndim(statement.points)):
        require_count("points", statement.points)
    if statement.within is not None:
        require_positive("within", statement.within)
        if statement.weight != 1:
            raise ValueError("With `within` it is a constraint, whose weight the method finds. Leave `weight` out.")
    if isinstance(statement, Equation):
        return _equation(statement, names)
    return _integral(statement, names) if isinstance(statement, Integral) else _periodic(statement, names)


def _equation(statement: Equation, names: Names) -> Draft:
    expr, where = statement.expr, statement.where
    inequality = isinstance(expr, sp.Le | sp.Lt | sp.Ge | sp.Gt)
    if inequality or isinstance(expr, sp.Eq):
        expr = expr.lts - expr.gts if inequality else expr.lhs - expr.rhs
    form, coordinates, normal = _form_on(as_expression(expr), where, names)

    def sample(count: int, rng: np.random.Generator) -> Array:
        if normal and isinstance(where, Boundary):
            return np.hstack(where.sample_with_normals(count, rng))
        return where.sample(count, rng)

    role: Any = "inequality" if inequality else "equation"
    if statement.points is None or np.ndim(statement.points) == 0:
        return Draft(role, form, coordinates, _source(sample, where), where, normal)
    if normal:
        raise ValueError("Given points come with no normals. Pass a count, or write normal_derivative out by hand.")
    return Draft(role, form, coordinates, _given_points(statement.points, where), where)


def _integral(statement: Integral, names: Names) -> Draft:
    where = statement.where
    form, coordinates, normal = _form_on(as_expression(statement.expr), where, names)
    if statement.equals is None and statement.within is not None:
        raise ValueError("`within` needs `equals`, the value that the integral must stay near.")
    target = as_expression(0 if statement.equals is None else statement.equals)
    names.collect(target)
    equals = to_form(target)
    if equals.jets or not {symbol.name for symbol in equals.symbols} <= set(names.guesses):
        raise ValueError(f"equals is {target}, but it must be a number, or an expression in declared unknowns.")

    def sample(count: int, rng: np.random.Generator) -> Array:
        points, normals, weights = where.quadrature(count, rng)
        return np.column_stack([points, *([normals] if normal and normals is not None else []), weights * len(points)])

    role: Any = "energy" if statement.equals is None else "integral"
    mean = Form(VOLUME * form.expr - equals.expr, form.jets)
    return Draft(role, mean, coordinates, _source(sample, where), where, (*normal, VOLUME))


def _periodic(statement: Periodic, names: Names) -> Draft:
    """Half the points tie the value, and half the slope. They are mixed, so that any subset has both."""
    field, region, symbol = as_expression(statement.field), statement.region, statement.symbol
    _, coordinates, _ = _form_on(field, region, names)
    if not isinstance(region, Solid) or symbol not in region.symbols or not field.has(symbol):
        raise ValueError(f"Periodic needs a region and one of its symbols on which {field} depends, not {symbol!r}.")
    axis, face = region.symbols.index(symbol), region.lower(symbol)
    low, high = map(float, region.box[axis])
    for side, here, opposite in ((face, low, high), (region.upper(symbol), high, low)):
        points = side.sample(PROBES, np.random.default_rng(0)).copy()
        flat = np.allclose(points[:, axis], here, rtol=0, atol=1e-9 * (high - low))
        points[:, axis] = opposite
        if not (flat and region.contains(points).all()):
            raise ValueError(
                f"The region's two ends along {symbol} are not flat and alike. Tie them with an Equation in "
                f"{field} and {field}.subs({symbol}, ...)."
            )
    tied = (1 - IS_SLOPE) * field + IS_SLOPE * (high - low) / (2 * np.pi) * sp.Derivative(field, symbol)
    form = to_form(tied - sp.Subs(tied, symbol, sp.Float(high, 17)))

    def sample(count: int, rng: np.random.Generator) -> Array:
        points = np.repeat(face.points, 2, axis=0) if face.is_discrete else face.sample(count, rng)
        turns = np.arange(len(points)) % 2
        return np.column_stack([points, turns if face.is_discrete else rng.permutation(turns)])

    return Draft("equation", form, coordinates, _source(sample, face), face, (IS_SLOPE,))


def _measurements(statement: Measurements, names: Names) -> Draft:
    expr = as_expression(statement.expr)
    names.collect(expr)
    form = to_form(expr)
    arguments = [s for place in form.places for arg in place.args for s in sorted(arg.free_symbols, key=str)]
    renamed = [real(str(key)) for key in statement.columns] if isinstance(statement.columns, Collection) else []
    candidates = dict.fromkeys([*arguments, *map(real, names.coordinates), *renamed])
    coordinates = tuple(s for s in candidates if s in form.symbols and s.name not in names.guesses)
    _require_sound(form, coordinates, names)
    reading = ("value", *form.fields) if len(form.fields) == 1 else ("value",)
    table = read_table(statement.table, [symbol.name for symbol in coordinates], reading, statement.columns)
    return Draft("readings", form, coordinates, table.points, table=table)


def _form_on(expr: sp.Expr, where: PointSet, names: Names) -> tuple[Form, tuple[sp.Symbol, ...], tuple[sp.Symbol, ...]]:
    """Return the expression's form, the coordinates of `where`, and the normal's components if it uses them."""
    if not isinstance(where, PointSet):
        raise TypeError(f"It must hold on a region or a boundary, such as Region({{x: (0, 1)}}), not on {where!r}.")
    names.collect(expr, where.symbols)
    coordinates = tuple(real(symbol.name) for symbol in where.symbols)
    normal = {s: real(f"normal {s}") for s in coordinates if where.is_boundary and expr.has(normal_derivative)}
    form = to_form(expr, normal)
    _require_sound(form, (*coordinates, *normal.values()), names)
    return form, coordinates, tuple(normal.values())


def _require_sound(form: Form, columns: Sequence[sp.Symbol], names: Names) -> None:
    require_declared(form, columns, names.guesses)
    require_plain(form)
    if not form.jets and not form.symbols - set(columns):
        raise ValueError(
            f"It comes to {form.expr}, with no field or unknown in it. Check that each field has the arguments that "
            "it is differentiated by, as in u = sp.Function('u')(x, t)."
        )


def _source(sample: Sampler, where: PointSet) -> Array | Sampler:
    """The end of an interval is one point, and there is no use in drawing it many times."""
    return sample(round(where.measure), np.random.default_rng(0)) if where.is_discrete else sample


def _given_points(given: Any, where: PointSet) -> Array:
    points, width = np.array(given, dtype=float), len(where.symbols)
    points = points[:, None] if points.ndim == 1 and width == 1 else points
    if points.ndim != 2 or points.shape[1] != width or not len(points):
        raise ValueError(f"points must be a count, or rows of {tuple(where.symbols)}, but its shape is {points.shape}.")
    inside = where.touches(points) if isinstance(where, Boundary) else where.region.contains(points)
    if not inside.all():
        at = in_words(where.symbols, points[np.argmin(inside)])
        raise ValueError(f"The given point {at} is not where the term holds. Check the columns' order and units.")
    return points

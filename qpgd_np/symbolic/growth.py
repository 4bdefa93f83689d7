"""The range of an initial-value problem. It may grow far beyond anything that its terms state, so we take a look."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp
lazy from scipy.integrate import BDF

from qpgd_np.pinn.term import Array
from qpgd_np.symbolic.draft import Draft
from qpgd_np.symbolic.forms import Form, real
from qpgd_np.symbolic.program import Program
from qpgd_np.symbolic.scales import FieldScale

MOST_STEPS = 1000
MANY_TIMES = 30.0


def rough_paths(drafts: Sequence[Draft], sizes: Mapping[str, float]) -> dict[str, Array]:
    """Return each field's values from a rough integration, if the terms are ODEs with initial values. Else nothing.

    Only scales are taken from them: the networks never see them.
    """
    equations = [draft for draft in drafts if draft.role == "equation"]
    odes = [draft for draft in equations if draft.is_interior]
    if len(odes) != len(sizes) or any(len(ode.coordinates) != 1 for ode in odes):
        return {}
    assert odes[0].where is not None
    (t,), (begin, end) = odes[0].coordinates, odes[0].where.box[0]
    starts = [draft for draft in equations if draft.coordinates == (t,) and (draft.probes[:, 0] == begin).all()]
    forms = [draft.form for draft in (*odes, *starts)]
    if any(form.symbols - {t} or any(place.args != (t,) for place in form.places) for form in forms):
        return {}

    orders = {
        field: max((jet.order for ode in odes for jet in ode.form.jets.values() if jet.place.field == field), default=0)
        for field in sizes
    }
    keys = [(field, order) for field in sizes for order in range(orders[field])]
    state, highest = [_symbol(*key) for key in keys], [_symbol(*key) for key in orders.items()]
    top, first = _solve([ode.form for ode in odes], highest), _solve([start.form for start in starts], state)
    if not (top and first and all(orders.values())) or sp.Tuple(*first).free_symbols - {t}:
        return {}
    rates = [_symbol(field, order + 1).xreplace(dict(zip(highest, top, strict=True))) for field, order in keys]
    tolerances = [1e-6 * sizes[field] / (end - begin) ** order for field, order in keys]
    start = Program([t], first).columns(np.array([[begin]]))[0]
    path = _march(Program([t, *state], rates), begin, end, start, tolerances)
    if path is None:
        return {}
    return {field: path[:, k] for k, (field, order) in enumerate(keys) if order == 0}


def is_exponential(path: Array) -> bool:
    """Whether the values keep their sign, start slowly, and grow many times over."""
    ratio = path / path[0] if path[0] else np.zeros(1)
    return bool(ratio.min() > 1e-3 and ratio.max() > MANY_TIMES and ratio[len(ratio) // 50] < 2)


def relative(form: Form, scales: Mapping[str, FieldScale]) -> Form:
    """Divide an equation by each exponential field whose derivative it holds.

    Otherwise its small beginning, which decides all the rest, would weigh next to nothing, and a field that dies
    out would pass for a solution.
    """
    expr = form.expr
    for symbol, jet in form.jets.items():
        scale = scales[jet.place.field]
        if scale.exponential and not jet.order and any(j.order and j.place == jet.place for j in form.jets.values()):
            expr *= abs(scale.offset) / abs(symbol)
    return Form(expr, form.jets)


def _symbol(field: str, order: int) -> sp.Symbol:
    return real(f"{field} order {order}")


def _solve(forms: Sequence[Form], symbols: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """Return the symbols' values if the forms are a regular linear system in them. Else nothing."""
    exprs = [form.expr.xreplace({s: _symbol(j.place.field, j.order) for s, j in form.jets.items()}) for form in forms]
    if not symbols or len(exprs) != len(symbols):
        return []
    try:
        matrix, right = sp.linear_eq_to_matrix(exprs, symbols)
        return list(matrix.LUsolve(right))
    except ValueError:
        return []


def _march(rates: Program, begin: float, end: float, start: Array, tolerances: list[float]) -> Array | None:
    """Return the state at evenly spaced times, or None if it blows up or takes too long."""

    def slope(elapsed: float, state: Array) -> Any:
        return rates.columns(np.array([[begin + elapsed, *state]]))[0]

    times, path = [0.0], [start]
    try:
        solver = BDF(slope, 0.0, start, end - begin, max_step=(end - begin) / 50, rtol=1e-4, atol=tolerances)
        while solver.status == "running" and len(times) < MOST_STEPS:
            solver.step()
            times.append(solver.t)
            path.append(solver.y)
    except ValueError:  # its linear algebra met a number that is not finite
        return None
    if solver.status != "finished":
        return None
    return np.column_stack(
        [np.interp(np.linspace(0, end - begin, 500), times, column) for column in np.transpose(path)]
    )

"""Coefficients with a pole, such as the 1/r² of polar coordinates. The points nearest to it would be the whole loss."""

from dataclasses import replace

import numpy as np
import sympy as sp

from qpgd_np.symbolic.draft import Draft
from qpgd_np.symbolic.forms import Form, partial
from qpgd_np.symbolic.program import Program


def tempered(draft: Draft) -> Draft:
    """Return the equation with each pole cancelled on the fifth of the region nearest to it. Its solutions stay."""
    if draft.role != "equation" or not draft.is_interior or not callable(draft.source):
        return draft
    form, orders = draft.form, dict[sp.Expr, sp.Expr]()
    for power in sp.Tuple(*(partial(form.expr, symbol) for symbol in form.jets)).atoms(sp.Pow):
        base, exponent = power.args
        if exponent.is_Number and exponent < 0 and base.free_symbols and base.free_symbols <= set(draft.coordinates):
            orders[base] = max(orders.get(base, 0), -exponent)
    factor = sp.S.One
    for base, order in orders.items():
        distance = abs(Program(draft.columns, [base]).columns(draft.probes))
        near = float(np.quantile(distance, 0.2))
        if distance.min() < 0.05 * near:
            factor *= sp.Min(1, abs(base) / near) ** order
    return draft if factor == 1 else replace(draft, form=Form(factor * form.expr, form.jets))

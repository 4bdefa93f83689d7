"""An expression in the trained fields, ready to predict or plot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import UndefinedFunction

from qpgd_np.pinn.problem import Quantity
from qpgd_np.pinn.term import Array
from qpgd_np.symbolic.checks import as_expression, require_declared, require_plain
from qpgd_np.symbolic.domains import Domain
from qpgd_np.symbolic.forms import real, to_form
from qpgd_np.symbolic.names import Names
from qpgd_np.symbolic.program import Program
from qpgd_np.symbolic.residuals import Compiled
from qpgd_np.symbolic.scales import Scales


def quantity(what: Any, domains: Mapping[str, Domain], scales: Scales, names: Names) -> Quantity:
    """Return the quantity for an expression or a field's name. Symbols and fields are matched by name."""
    listed = ", ".join(f"{name}({', '.join(domain.coordinates)})" for name, domain in domains.items())
    if isinstance(what, str | UndefinedFunction):
        if str(what) not in domains:
            raise ValueError(f"{what!r} is not a field of this problem. Its fields are {listed}.")
        what = sp.Function(str(what))(*map(sp.Symbol, domains[str(what)].coordinates))
    form = to_form(as_expression(what))
    require_plain(form)
    for place in form.places:
        if place.field not in domains or len(place.args) != len(domains[place.field].coordinates):
            raise ValueError(f"{place} is not a field of this problem. Its fields are {listed}.")

    ranges: dict[str, list[Array]] = {}
    for place in form.places:
        for arg, edges in zip(place.args, domains[place.field].box, strict=True):
            ranges.setdefault(str(arg), []).append(edges)
    for domain in domains.values():
        for name, edges in zip(domain.coordinates, domain.box, strict=True):
            ranges.setdefault(name, [edges])
    coordinates = [name for name in ranges if real(name) in form.symbols and name not in names.guesses]
    coordinates += [name for name in names.coordinates if real(name) in form.symbols and name not in coordinates]
    columns = list(map(real, coordinates))
    require_declared(form, columns, names.guesses)
    compiled = Compiled(form, columns, scales.fields, partials=False)

    shaped = [(domains[p.field], Program(columns, p.args)) for p in form.places if domains[p.field].regions]

    def contains(points: Array) -> Any:
        return np.logical_or.reduce([domain.contains(arguments.columns(points)) for domain, arguments in shaped])

    box = None
    if set(coordinates) <= set(ranges):
        box = np.array([(np.min(ranges[name]), np.max(ranges[name])) for name in coordinates])
    return Quantity(str(what), tuple(coordinates), compiled.reads, compiled.value, box, contains if shaped else None)

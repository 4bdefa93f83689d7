"""A problem stated in SymPy. It only writes numeric terms, like those that the capacitor has by hand."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from qpgd_np.law.checks import require_flag
from qpgd_np.pinn.losses import Loss, Mean, MeanSquare, SquaredMean
from qpgd_np.pinn.problem import Field, NumericProblem, Quantity
from qpgd_np.pinn.readings import readings_term
from qpgd_np.pinn.term import Term
from qpgd_np.symbolic.checks import require_no_jump, require_tables_cover
from qpgd_np.symbolic.corners import corner_functions
from qpgd_np.symbolic.description import describe, python_functions, restore
from qpgd_np.symbolic.domains import find_domains
from qpgd_np.symbolic.draft import Draft
from qpgd_np.symbolic.drafting import draft
from qpgd_np.symbolic.forms import partial, real
from qpgd_np.symbolic.growth import relative
from qpgd_np.symbolic.names import Names, naming
from qpgd_np.symbolic.poles import tempered
from qpgd_np.symbolic.quantities import quantity
from qpgd_np.symbolic.residuals import Compiled
from qpgd_np.symbolic.rim import rim_sampler
from qpgd_np.symbolic.scales import Scales
from qpgd_np.symbolic.scaling import automatic_scales, literal_scales
from qpgd_np.symbolic.statements import Measurements, Statement

GAIN = 3.0


class Problem(NumericProblem):
    """Named terms in SymPy. Every undefined function in them is a field to find.

    Parameters
    ----------
    terms
        An `Equation`, `Integral`, `Periodic` or `Measurements` under each name.
    unknowns
        A first guess for each unknown symbol. A field may have one too. `positive=True` on either is kept.
    scale
        Whether to scale inputs, outputs and residuals, so that units do not matter. False is the literal loss.

    Attributes
    ----------
    statements, drafts
        Each term as it was given, and with its points and form.
    tables
        The readings of each `Measurements`, and how many rows were `dropped` for having none.
    domains, scales
        Where each field lives, and the scaling.

    Examples
    --------
    >>> import sympy as sp
    >>> from qpgd_np import Equation, Region
    >>> t = sp.Symbol("t")
    >>> T, hour = sp.Function("T")(t), Region({t: (0, 3600)})
    >>> terms = {"cooling": Equation(T.diff(t) + (T - 295) / 900, hour), "start": Equation(T - 350, hour.lower(t))}
    >>> Problem(terms)
    <Problem for T(t), with the terms cooling, start>
    """

    def __init__(
        self, terms: Mapping[str, Statement], unknowns: Mapping[Any, float] | None = None, scale: bool = True
    ) -> None:
        self._build(terms, {} if unknowns is None else unknowns, scale, None)

    def _build(self, terms: Mapping[str, Statement], unknowns: Any, scale: bool, scales: Scales | None) -> None:
        require_flag("scale", scale)
        if not isinstance(terms, Mapping) or not terms or not all(isinstance(name, str) for name in terms):
            raise TypeError(f"terms must give each term a name, as in {{'heat': Equation(...)}}, not {terms!r}.")
        self.statements, self.scale, self.names = dict(terms), scale, Names(unknowns)
        drafts = {}
        for name in sorted(terms, key=lambda name: isinstance(terms[name], Measurements)):  # regions name coordinates
            with naming(name):
                drafts[name] = draft(terms[name], self.names)
                require_tables_cover(drafts[name])
                require_no_jump(drafts[name], self.names.guesses)
                if scale and getattr(terms[name], "within", None) is None:
                    drafts[name] = tempered(drafts[name])
        self.drafts = {name: drafts[name] for name in terms}
        self.tables = {name: draft.table for name, draft in self.drafts.items() if draft.table is not None}
        self.domains = find_domains(self.drafts)
        self._require_all_used()
        self.scales = scales or (automatic_scales if scale else literal_scales)(self.drafts, self.domains, self.names)

        numeric = {}
        for name in terms:
            with naming(name):
                numeric[name] = self._term(terms[name], self.drafts[name], self.scales.units[name])
                numeric[name] = replace(numeric[name], rim=rim_sampler(drafts[name], numeric[name], self.names.guesses))
        fields = {}
        for name, field_scale in self.scales.fields.items():
            domain = self.domains[name]
            basis = corner_functions(name, domain, drafts, numeric, field_scale, self.names.guesses) if scale else None
            fields[name] = Field(domain.coordinates, GAIN if scale else 1.0, basis)
        super().__init__(numeric, fields, self.scales.unknowns)

    def _require_all_used(self) -> None:
        used = {
            name for name in self.names.guesses for d in self.drafts.values() if partial(d.lean.expr, real(name)) != 0
        }
        for name in [*self.names.guesses, *self.names.field_guesses]:
            if name not in used and name not in self.domains:
                raise ValueError(
                    f"The unknown {name} is never used: no term changes smoothly with it. Use it in a term, or remove "
                    "it from unknowns. If it marks where something switches, make the switch smooth, with tanh."
                )

    def _term(self, statement: Statement, draft: Draft, unit: float) -> Term:
        is_readings = isinstance(statement, Measurements)
        if draft.role == "energy" and not isinstance(statement, Measurements):
            unit /= statement.weight
        form = draft.lean
        if draft.role == "equation" and draft.is_interior and getattr(statement, "within", None) is None:
            form = relative(form, self.scales.fields)
        compiled = Compiled(form, draft.columns, self.scales.fields, 1.0 if is_readings else unit)
        with np.errstate(all="ignore"):  # whatever cannot be evaluated must fail now
            jets = [np.zeros((len(read.channels), len(draft.probes))) for read in compiled.reads]
            compiled(draft.probes, jets, self.names.guesses)

        if isinstance(statement, Measurements):
            assert draft.table is not None and not callable(draft.points)
            sigma: Any = draft.table.sigma if statement.sigma is None else statement.sigma
            values, z, p = draft.table.values, statement.z, statement.p
            return readings_term(draft.points, values, compiled.reads, compiled, sigma, z=z, p=p, unit=unit)
        loss: Loss = SquaredMean(statement.weight) if draft.role == "integral" else MeanSquare(statement.weight)
        return Term(
            draft.points,
            compiled.reads,
            compiled.excess if draft.role == "inequality" else compiled,
            Mean() if draft.role == "energy" else loss,
            bound=None if statement.within is None else (statement.within / unit) ** 2,
            kind="interior" if draft.is_interior else "boundary",
            count=int(statement.points) if isinstance(statement.points, int | np.integer) else None,
            unit=unit,
            linear=compiled.linear and draft.role != "inequality",
        )

    def quantity(self, what: Any) -> Quantity:
        """Return what `Fit.predict` and `Fit.plot` evaluate for an expression, or for a field's name."""
        return what if isinstance(what, Quantity) else quantity(what, self.domains, self.scales, self.names)

    def describe(self) -> dict[str, Any]:
        """Return the problem as plain data, with its readings but without the user's Python functions."""
        return describe(self.statements, self.drafts, self.names, self.scale, self.scales)

    @classmethod
    def rebuild(cls, description: Mapping[str, Any], functions: Mapping[str, Any] | None = None) -> Problem:
        """Return the problem that `describe` gave, with the very scales that it had."""
        problem = cls.__new__(cls)
        problem._build(*restore(description, functions or {}))
        return problem

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled functions cannot travel to another process, but a description can."""
        return type(self).rebuild, (self.describe(), python_functions(self.statements))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}({', '.join(field.coordinates)})" for name, field in self.fields.items())
        counts = {name: f" ({len(t.values)} read, {t.dropped} dropped)" for name, t in self.tables.items()}
        terms = ", ".join(name + counts.get(name, "") for name in self.terms)
        return f"<Problem for {', '.join([fields, *self.unknowns])}, with the terms {terms}>"

"""From calculus to algebra: each derivative of a field becomes a symbol of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef

from qpgd_np.symbolic.known import Axes


class normal_derivative(sp.Function):
    """The derivative of an expression along the outward normal of the boundary that its term lies on."""

    nargs = 1

    def __new__(cls, expr: sp.Expr, **options: Any) -> Any:
        if not isinstance(expr, sp.Expr):  # SymPy would run a string
            raise TypeError(f"normal_derivative takes a SymPy expression, not {expr!r}.")
        return super().__new__(cls, expr, **options)

    def _eval_derivative(self, symbol: sp.Symbol) -> None:
        """Stay as written: the normal is not known yet."""


class Place(NamedTuple):
    """A field and the arguments at which it is read, such as u(x, t) or u(0, t)."""

    field: str
    args: tuple[sp.Expr, ...]

    def __str__(self) -> str:
        return f"{self.field}({', '.join(map(str, self.args))})"


class Jet(NamedTuple):
    """Σ weight·(the field's derivative along axes), at one place. The value itself has the axes ()."""

    place: Place
    weights: Mapping[Axes, float]

    @property
    def order(self) -> int:
        return len(next(iter(self.weights)))


@dataclass(frozen=True)
class Form:
    """An expression with no derivative left in it. Its symbols are real, and `jets` says which stand for a field."""

    expr: sp.Expr
    jets: Mapping[sp.Symbol, Jet]

    @property
    def places(self) -> list[Place]:
        """Where it reads fields."""
        return list(dict.fromkeys(jet.place for jet in self.jets.values()))

    @property
    def fields(self) -> list[str]:
        """The fields that it reads."""
        return list(dict.fromkeys(place.field for place in self.places))

    @property
    def symbols(self) -> set[sp.Symbol]:
        """The coordinates and unknowns that it depends on."""
        inside = [arg.free_symbols for place in self.places for arg in place.args]
        return self.expr.free_symbols.union(*inside) - set(self.jets)


def real(name: str) -> sp.Symbol:
    """Return the symbol that stands for this name in every form."""
    return sp.Symbol(name, real=True)


def to_form(expr: sp.Expr, normal: Mapping[sp.Symbol, sp.Symbol] | None = None) -> Form:
    """Return the form of a user's expression. `normal` has a symbol for the normal's component along each coordinate.

    Second derivatives with constant ratios become one jet, which costs the network one channel.

    >>> x, y = sp.symbols("x y")
    >>> u = sp.Function("u")(x, y)
    >>> [jet.weights for jet in to_form(u.diff(x, 2) + 4 * u.diff(y, 2)).jets.values()]
    [{(0, 0): 1.0, (1, 1): 4.0}]
    """
    calculus = _Calculus(normal)
    plain = calculus.convert(expr)
    jets = {symbol: calculus.jets[symbol] for symbol in sorted(plain.free_symbols & {*calculus.jets}, key=str)}
    for jet in jets.values():
        if jet.order > 2:
            raise ValueError(
                f"It takes a derivative of order {jet.order} of {jet.place}, and the limit is 2. Make the second "
                f"derivative of {jet.place.field} a field v of its own, and add the equation v = {jet.place.field}″."
            )
        if any(arg.free_symbols & {*calculus.jets} for arg in jet.place.args):
            raise ValueError(
                f"The field {jet.place.field} has a field as its argument, but it can only take coordinates. Write "
                "the dependence as a formula with unknown coefficients, or as a table with `known`."
            )
    return _share_channels(Form(plain, jets))


def partial(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """Return ∂expr/∂symbol wherever it exists: the spike at a jump, as in sign(u), is left out."""
    return expr.diff(symbol).replace(sp.DiracDelta, lambda *args: sp.S.Zero)


class _Calculus:
    """Carries out the derivatives and substitutions of an expression, by the chain rule on jets."""

    def __init__(self, normal: Mapping[sp.Symbol, sp.Symbol] | None) -> None:
        self.normal = normal
        self.jets: dict[sp.Symbol, Jet] = {}
        self._symbols: dict[tuple[Place, Axes], sp.Symbol] = {}

    def convert(self, expr: sp.Basic) -> sp.Basic:
        if isinstance(expr, sp.Symbol):
            return real(f"{expr.name} {expr.dummy_index}" if expr.is_Dummy else expr.name)
        if isinstance(expr, AppliedUndef):
            return self._symbol(Place(expr.name, tuple(map(self.convert, expr.args))), ())
        if isinstance(expr, sp.Derivative):
            result = self.convert(expr.expr)
            for variable in expr.variables:
                result = self._derivative(result, self.convert(variable))
            return result
        if isinstance(expr, sp.Subs):
            values = dict(zip(map(self.convert, expr.variables), map(self.convert, expr.point), strict=True))
            return self._substitute(self.convert(expr.expr), values)
        if isinstance(expr, normal_derivative):
            if not self.normal:
                raise ValueError("normal_derivative needs a boundary. Use it on region.boundary, .lower or .upper.")
            inner = self.convert(expr.args[0])
            return sp.Add(*(n * self._derivative(inner, coordinate) for coordinate, n in self.normal.items()))
        if isinstance(expr, sp.Integral):
            raise ValueError("It holds a SymPy Integral. Make it a term, qp.Integral, with an unknown for `equals`.")
        return expr.func(*map(self.convert, expr.args)) if expr.args else expr

    def _symbol(self, place: Place, axes: Axes) -> sp.Symbol:
        key = place, tuple(sorted(axes))
        if key not in self._symbols:
            self._symbols[key] = real(f"{place.field} jet {len(self._symbols):03}")
            self.jets[self._symbols[key]] = Jet(place, {key[1]: 1.0})
        return self._symbols[key]

    def _within(self, expr: sp.Expr) -> list[tuple[sp.Symbol, Place, Axes]]:
        symbols = expr.free_symbols
        return [(symbol, place, axes) for (place, axes), symbol in self._symbols.items() if symbol in symbols]

    def _derivative(self, expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
        total = expr.diff(variable)
        if variable in self.jets:
            return total
        for symbol, place, axes in self._within(expr):
            for axis, arg in enumerate(place.args):
                if arg.has(variable):
                    total += expr.diff(symbol) * arg.diff(variable) * self._symbol(place, (*axes, axis))
        return total

    def _substitute(self, expr: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
        moved = {
            symbol: self._symbol(Place(place.field, tuple(arg.xreplace(values) for arg in place.args)), axes)
            for symbol, place, axes in self._within(expr)
        }
        return expr.xreplace({**moved, **values})


def _share_channels(form: Form) -> Form:
    """If ∂r/∂b = c·∂r/∂a for a number c, then r sees only a + c·b. So let a stand for that sum, and drop b."""
    second = [symbol for symbol, jet in form.jets.items() if jet.order == 2]
    second.sort(key=lambda symbol: list(form.jets[symbol].weights))
    slopes = {symbol: sp.factor_terms(form.expr.diff(symbol)) for symbol in second}
    jets = dict(form.jets)
    for position, b in enumerate(second):
        for a in second[:position]:
            if a in jets and jets[a].place == jets[b].place and (ratio := _ratio(slopes[b], slopes[a])):
                jets[a] = Jet(jets[a].place, {**jets[a].weights, **dict.fromkeys(jets.pop(b).weights, ratio)})
                break
    return Form(form.expr.xreplace({symbol: sp.S.Zero for symbol in second if symbol not in jets}), jets)


def _ratio(top: sp.Expr, bottom: sp.Expr) -> float | None:
    ratio = top / bottom
    return float(ratio) if not ratio.free_symbols and ratio.is_comparable and ratio.is_finite else None

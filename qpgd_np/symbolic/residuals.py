"""A form as a function of the networks' jets, with its partial derivatives. Scaling enters here, by substitution."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import sympy as sp

from qpgd_np.network.channels import Channels
from qpgd_np.pinn.term import Array, Read, Residual
from qpgd_np.symbolic.forms import Form, Jet, Place, partial, real
from qpgd_np.symbolic.program import Program
from qpgd_np.symbolic.scales import FieldScale


class Compiled:
    """The `reads` of a form, and form/unit as a `ResidualFunction` on points with these `columns`."""

    def __init__(
        self,
        form: Form,
        columns: Sequence[sp.Symbol],
        scales: Mapping[str, FieldScale],
        unit: float = 1.0,
        *,
        partials: bool = True,
    ) -> None:
        reads = []
        meanings: dict[sp.Symbol, sp.Expr] = {}
        rows: dict[sp.Symbol, tuple[int, int]] = {}
        for k, place in enumerate(form.places):
            jets = {symbol: jet for symbol, jet in form.jets.items() if jet.place == place}
            channels, symbols, meaning = _network_jets(k, jets, scales[place.field])
            reads.append(Read(place.field, channels, _inputs(place, columns, scales[place.field])))
            meanings |= meaning
            rows |= {symbol: (k, channel) for channel, symbol in enumerate(symbols)}
        self.reads = tuple(reads)

        r = form.expr.xreplace(meanings) / _number(unit)
        used = r.free_symbols
        self._columns = [i for i, symbol in enumerate(columns) if symbol in used]
        self._rows = [row for symbol, row in rows.items() if symbol in used]
        self._unknowns = sorted(symbol.name for symbol in used - {*columns, *rows})
        variables = [*(symbol for symbol in rows if symbol in used), *map(real, self._unknowns)]
        slopes = [partial(r, variable) for variable in variables] if partials else []
        steady = not any(slope.has(*rows) for slope in slopes[: len(self._rows)])
        self.linear = partials and steady and bool(r.is_polynomial(*rows))  # a step has a constant slope too
        self._program = Program([*(columns[i] for i in self._columns), *variables], [r, *slopes])

    def __call__(self, points: Array, jets: Sequence[Array], unknowns: Mapping[str, float]) -> Residual:
        value, *slopes = self._outputs(points, jets, unknowns)
        by_jets: list[dict[int, Array | float]] = [{} for _ in jets]
        for (k, channel), slope in zip(self._rows, slopes, strict=False):
            by_jets[k][channel] = slope
        if np.shape(value) != (len(points),):
            value = np.full(len(points), value, dtype=float)
        return Residual(value, by_jets, dict(zip(self._unknowns, slopes[len(self._rows) :], strict=True)))

    def value(self, points: Array, jets: Sequence[Array], unknowns: Mapping[str, float]) -> Array:
        """Return the form's value alone."""
        return self._outputs(points, jets, unknowns)[0]

    def excess(self, points: Array, jets: Sequence[Array], unknowns: Mapping[str, float]) -> Residual:
        """The residual of the inequality form ≤ 0, which is zero wherever that holds."""
        value, by_jets, by_unknowns = self(points, jets, unknowns)
        broken = value > 0
        return Residual(
            np.maximum(value, 0),
            [{channel: broken * slope for channel, slope in by_jet.items()} for by_jet in by_jets],
            {name: broken * slope for name, slope in by_unknowns.items()},
        )

    def _outputs(self, points: Array, jets: Sequence[Array], unknowns: Mapping[str, float]) -> list[Array]:
        return self._program(
            *[points[:, i] for i in self._columns],
            *[jets[k][channel] for k, channel in self._rows],
            *[np.float64(unknowns[name]) for name in self._unknowns],  # a float would raise where NumPy gives NaN
        )


def _network_jets(
    read: int, jets: Mapping[sp.Symbol, Jet], scale: FieldScale
) -> tuple[Channels, list[sp.Symbol], dict[sp.Symbol, sp.Expr]]:
    """Return the channels that the jets of one place need, a symbol for each, and each jet in terms of those."""
    first = sorted({axis for jet in jets.values() for axes in jet.weights for axis in axes})
    seconds = [symbol for symbol, jet in jets.items() if jet.order == 2]
    symbols = [real(f"read {read:03} row {row:03}") for row in range(1 + len(first) + len(seconds))]
    value, slope = symbols[0], dict(zip(first, symbols[1:], strict=False))
    offset, size = _number(scale.offset), _number(scale.size)
    u = offset * sp.exp(size * value) if scale.keeps_sign else offset + size * value
    by_network = size * u if scale.keeps_sign else size

    meaning, second = {}, []
    for symbol, jet in jets.items():
        weights = {axes: weight / math.prod(scale.half[list(axes)]) for axes, weight in jet.weights.items()}
        largest = max(weights.values(), key=abs)  # taken out, so that the network's channel is of order one
        if jet.order == 0:
            meaning[symbol] = u
        elif jet.order == 1:
            meaning[symbol] = by_network * _number(largest) * slope[next(iter(weights))[0]]
        else:
            second.append({(i, j): float(weight / largest) for (i, j), weight in weights.items()})
            row = symbols[len(first) + len(second)]
            if scale.keeps_sign:
                row += size * sum(_number(a) * slope[i] * slope[j] for (i, j), a in second[-1].items())
            meaning[symbol] = by_network * _number(largest) * row
    return Channels(tuple(first), tuple(second)), symbols, meaning


def _inputs(place: Place, columns: Sequence[sp.Symbol], scale: FieldScale) -> Callable[[Array], Array] | None:
    """Return `Read.at` for a place."""
    count = len(place.args)
    if place.args != tuple(columns[:count]):
        arguments = Program(columns, place.args)
        return lambda points: scale.inputs(arguments.columns(points[:, : len(columns)]))
    if scale.centre.any() or (scale.half != 1).any():
        return lambda points: scale.inputs(points[:, :count])
    return None


def _number(value: float) -> sp.Number:
    """Return a float with all its digits, or an exact 0 or ±1, which then costs no arithmetic."""
    return sp.Integer(int(value)) if value in (0, 1, -1) else sp.Float(float(value), 17)

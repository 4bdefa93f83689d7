"""The names in a problem: which are fields, which are unknown numbers, and what is declared about them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef, UndefinedFunction


@contextmanager
def naming(term: str) -> Iterator[None]:
    """Put the term's name in front of any complaint about it."""
    try:
        yield
    except (ValueError, TypeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"Term {term!r}: {error}") from error


class Names:
    """Collects the symbols and fields of a problem. One name means one thing.

    Attributes
    ----------
    guesses, field_guesses
        The first guess of each unknown number, and of those fields that have one.
    signs
        +1 or −1 for each unknown or field that is declared to have a sign.
    """

    def __init__(self, unknowns: Mapping[Any, Any]) -> None:
        if not isinstance(unknowns, Mapping):
            raise TypeError(f"unknowns must map each symbol to a first guess, as in {{V0: 0.5}}, not {unknowns!r}.")
        self.guesses: dict[str, float] = {}
        self.field_guesses: dict[str, float] = {}
        self.signs: dict[str, int] = {}
        self.meanings: dict[str, sp.Symbol | UndefinedFunction] = {}
        self.coordinates: list[str] = []
        self._arities: dict[str, int] = {}
        for key, guess in unknowns.items():
            thing = key.func if isinstance(key, AppliedUndef) else key
            if not isinstance(thing, sp.Symbol | UndefinedFunction):
                raise TypeError(f"A key of unknowns must be a SymPy symbol or a field, not {key!r}.")
            self._add(thing)
            (self.guesses if isinstance(thing, sp.Symbol) else self.field_guesses)[thing.name] = _guess(thing, guess)
            if _sign(thing):
                self.signs[thing.name] = _sign(thing)

    def collect(self, expr: sp.Basic, coordinates: Sequence[sp.Symbol] = ()) -> None:
        """Note the names in one term."""
        for symbol in [*coordinates, *expr.free_symbols]:
            self._add(symbol)
        for call in expr.atoms(AppliedUndef):
            self._add(call.func)
            if self._arities.setdefault(call.name, len(call.args)) != len(call.args) or not call.args:
                raise ValueError(
                    f"{call} has the wrong number of arguments. Give {call.name} the same ones everywhere."
                )
            if _sign(call.func):
                self.signs[call.name] = _sign(call.func)
        for symbol in coordinates:
            if symbol.name in self.guesses:
                raise ValueError(f"{symbol} is a coordinate of its region, so it cannot be in unknowns too.")
            if symbol.name not in self.coordinates:
                self.coordinates.append(symbol.name)

    def _add(self, thing: sp.Symbol | UndefinedFunction) -> None:
        if not isinstance(thing, sp.Symbol | UndefinedFunction) or isinstance(thing, sp.Dummy):
            raise TypeError(f"{thing} is not a plain symbol. Make it with sp.symbols.")
        if self.meanings.setdefault(thing.name, thing) != thing:
            raise ValueError(
                f"Two different things are called {thing.name}, perhaps with different assumptions such as "
                "positive=True. Define it once, and use that everywhere."
            )


def _sign(thing: sp.Symbol | UndefinedFunction) -> int:
    value = thing if isinstance(thing, sp.Symbol) else thing(sp.Dummy())
    return 1 if value.is_nonnegative else -1 if value.is_nonpositive else 0


def _guess(thing: sp.Symbol | UndefinedFunction, guess: Any) -> float:
    if isinstance(guess, bool) or not (isinstance(guess, Real) or isinstance(guess, sp.Expr) and guess.is_comparable):
        raise TypeError(f"The guess for {thing} must be one number, not {guess!r}.")
    if not math.isfinite(guess):
        raise ValueError(f"The guess for {thing} must be finite, not {guess}.")
    if _sign(thing) and _sign(thing) * float(guess) <= 0:
        word = "positive" if _sign(thing) > 0 else "negative"
        raise ValueError(f"{thing} is declared {word}, so its guess must be {word} too, not {guess}.")
    return float(guess)

"""The checks on numeric options, so that every option fails with the same kind of message."""

import math
from numbers import Integral, Real


def require_positive(name: str, value: object, *, infinite: bool = False) -> None:
    """Raise unless the value is a number above zero, and a finite one unless `infinite` is set."""
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not float(value) > 0 or (math.isinf(value) and not infinite):
        raise ValueError(f"{name} must be {'' if infinite else 'finite and '}above zero, not {value}.")


def require_count(name: str, value: object, *, least: int = 1) -> None:
    """Raise unless the value is a whole number of at least `least`."""
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")

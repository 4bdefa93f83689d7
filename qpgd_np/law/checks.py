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


def require_fraction(name: str, value: object, *, one: bool = False) -> None:
    """Raise unless 0 ≤ value < 1, or value ≤ 1 if `one` is set."""
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not (0 <= float(value) < 1 or (one and value == 1)):
        raise ValueError(f"{name} must be at least 0 and {'at most' if one else 'below'} 1, not {value}.")


def require_flag(name: str, value: object) -> None:
    """Raise unless the value is True or False."""
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, not {value!r}.")


def require_rule(rule: object) -> None:
    """Raise unless the value can be called as a rule."""
    if isinstance(rule, type):
        raise TypeError(f"rule is the class {rule.__name__}. Pass an instance of it: {rule.__name__}().")
    if not callable(rule):
        hint = f" For a learning rate write lr={rule}." if isinstance(rule, Real) else ""
        raise TypeError(f"rule must be a rule such as QPGD(), or a function of (terms, state), not {rule!r}.{hint}")


def require_moments(beta1: object, beta2: object, eps: object) -> None:
    """Raise unless these are valid options of Adam."""
    require_fraction("beta1", beta1)
    require_fraction("beta2", beta2)
    require_positive("eps", eps)

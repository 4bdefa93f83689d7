"""`minimize`, with the signature and the result of SciPy's."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from qpgd_np.law.checks import require_count, require_positive
from qpgd_np.law.optimize.constraints import read_bounds, read_constraints, read_jac
from qpgd_np.law.optimize.program import Point, Program
from qpgd_np.law.optimize.run import run
from qpgd_np.law.optimize.verdict import MESSAGES, Status, stationarity
from qpgd_np.law.protocols import Vector

DEFAULTS = {"tol": 1e-8, "maxiter": 10_000, "disp": False}


def minimize(
    fun: Callable[..., Any],
    x0: ArrayLike,
    args: Any = (),
    method: str | None = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: float | None = None,
    callback: Callable[..., Any] | None = None,
    options: Mapping[str, Any] | None = None,
    **more_options: Any,
) -> OptimizeResult:
    """Minimise a smooth function under constraints and bounds, by the law with a step size that it finds itself.

    The arguments are those of `scipy.optimize.minimize`, and this function also serves as its `method=`.
    A missing gradient comes from central differences. No function is called outside the bounds.
    The options are `tol`, `maxiter` and `disp`.

    Returns
    -------
    OptimizeResult
        SciPy's usual fields; `maxcv`, the largest violation; `optimality`, the largest entry of the Lagrangian's
        gradient; `multipliers`, with SLSQP's order and signs; and `v`, with trust-constr's.

    Examples
    --------
    >>> disc = {"type": "ineq", "fun": lambda x: 1 - x @ x}
    >>> result = minimize(lambda x: (x[0] - 3) ** 2 + (x[1] - 4) ** 2, [0, 0], constraints=disc)
    >>> result.success, result.x.round(6), result.multipliers.round(6)
    (True, array([0.6, 0.8]), array([4.]))
    """
    settings = _read_options({**({} if tol is None else {"tol": tol}), **(options or {}), **more_options})
    if method is not None and method is not minimize and str(method).lower() != "qpgd":
        raise ValueError(f"The only method here is 'qpgd'. For {method!r} call scipy.optimize.minimize.")
    if hess is not None or hessp is not None:
        warnings.warn("The law does not use Hessian information (hess, hessp).", RuntimeWarning, stacklevel=2)
    report = _read_callback(callback)
    x = _read_start(x0)
    box = read_bounds(bounds, x.size)
    x = np.clip(x, *box)
    value, gradient = _read_objective(fun, jac, args if isinstance(args, tuple) else (args,))
    program = Program(value, gradient, read_constraints(constraints, x.size), box, x)

    # A trial step may overflow or leave a function's domain. The line search deals with that.
    with np.errstate(all="ignore"):
        point = program.evaluate(x)
        program.differentiate(point)
        points, nit = run(program, point, settings["tol"]), 0
        point, multipliers = next(points)
        while True:
            try:
                following = next(points)
            except StopIteration as end:
                status = end.value
                break
            if nit == settings["maxiter"]:
                status = Status.OUT_OF_STEPS
                break
            (point, multipliers), nit = following, nit + 1
            try:
                if report:
                    report(_result(program, point, multipliers, nit))
            except StopIteration:
                status = Status.STOPPED
                break
        result = _result(program, point, multipliers, nit)

    result.update(success=status is Status.SOLVED, status=int(status), message=MESSAGES[status])
    if settings["disp"]:
        print(
            f"{result.message}\nf = {result.fun:.10g} after {nit} iterations, with a violation of {result.maxcv:.2g}."
        )
    return result


def _result(program: Program, point: Point, multipliers: Vector, nit: int) -> OptimizeResult:
    left, held = stationarity(program, point, multipliers)
    by_value = np.bincount(program.source, program.sign * multipliers, minlength=sum(program.sizes))
    v = np.split(by_value, np.cumsum(program.sizes, dtype=int))[:-1]
    return OptimizeResult(
        x=point.x.copy(),
        fun=point.f,
        jac=point.a.copy(),
        nit=nit,
        nfev=program.nfev,
        njev=program.njev,
        maxcv=float(program.violation(point.g).max(initial=0.0)),
        optimality=float(np.abs(left).max()),
        multipliers=multipliers.copy(),
        v=[*v, -held] if program.bounded else v,
    )


def _read_options(given: dict[str, Any]) -> dict[str, Any]:
    if unknown := [name for name in given if name not in DEFAULTS]:
        raise TypeError(f"minimize has no option {unknown[0]!r}. Its options are {', '.join(DEFAULTS)}.")
    settings: dict[str, Any] = DEFAULTS | {name: value for name, value in given.items() if value is not None}
    if isinstance(settings["maxiter"], float) and settings["maxiter"].is_integer():
        settings["maxiter"] = int(settings["maxiter"])
    require_positive("tol", settings["tol"])
    require_count("maxiter", settings["maxiter"], least=0)
    return settings


def _read_start(x0: ArrayLike) -> Vector:
    x = np.atleast_1d(np.asarray(x0))
    if x.dtype.kind not in "fiub":
        raise TypeError(f"x0 must hold real numbers, not {x0!r:.80}.")
    if x.ndim != 1 or not x.size:
        raise ValueError(f"x0 must be a vector with at least one entry, not of shape {x.shape}.")
    if not np.isfinite(x).all():
        raise ValueError("x0 has an entry that is NaN or infinite. Start from finite numbers.")
    return x.astype(np.float64)


def _read_objective(fun: Any, jac: Any, args: tuple[Any, ...]) -> tuple[Any, Any]:
    """Return f and ∇f as functions of x alone."""
    if not callable(fun):
        raise TypeError(f"fun must be a function, not {fun!r:.80}.")
    if jac is not True:
        return lambda x: fun(x, *args), read_jac("jac", jac, args)
    last_gradient = None

    def value(x: Vector) -> Any:
        nonlocal last_gradient
        pair = fun(x, *args)
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError("With jac=True, fun must return the pair (value, gradient).")
        f, last_gradient = pair
        return f

    return value, lambda x: last_gradient  # only the point last evaluated is ever differentiated


def _read_callback(callback: Any) -> Callable[[OptimizeResult], Any] | None:
    """SciPy tells its two kinds of callback apart by the name of the parameter."""
    if callback is None:
        return None
    if not callable(callback):
        raise TypeError(f"callback must be a function, not {callback!r:.80}.")
    try:
        wants_result = set(inspect.signature(callback).parameters) == {"intermediate_result"}
    except ValueError:  # some built-in functions have no signature
        wants_result = False
    return lambda result: callback(intermediate_result=result) if wants_result else callback(result.x)

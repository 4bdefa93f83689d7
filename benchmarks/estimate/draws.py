"""Many noise draws of one inverse problem: is `estimate` least squares, and do its intervals cover the truth?

    python benchmarks/estimate/draws.py capacitor-4 capacitor-43 --draws 100
    python benchmarks/estimate/draws.py heat predators --draws 200 --processes 2

The yardstick is least squares on a classical solution. A draw's time includes stating the problem and the verdict.
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numba
import numpy as np
import sympy as sp
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import qpgd_np as qp
from qpgd_np.capacitor import exact, geometry

x, y, t = sp.symbols("x y t")


class Draw(NamedTuple):
    """`solution` gives the exact readings for values of the unknowns, and `problem` states the PINN for readings."""

    truth: list[float]
    sigma: float
    solution: Callable[[np.ndarray], np.ndarray]
    problem: Callable[[np.ndarray], qp.Problem]


def capacitor(count: int, rng: np.random.Generator) -> Draw:
    """The README's problem, with probes at random places."""
    probes = geometry.interior(count, rng)
    unit = exact.unit_potential(probes)

    def problem(readings: np.ndarray) -> qp.Problem:
        V0, phi = sp.Symbol("V0"), sp.Function("phi")(x, y)
        gap = qp.Region({x: (-1, 1), y: (sp.exp(-((x + 0.5) ** 2) / 0.2) * (1 - x**2) - 1, 0.2 - sp.sin(sp.pi * x))})
        terms = {
            "laplace": qp.Equation(phi.diff(x, 2) + phi.diff(y, 2), gap),
            "ground": qp.Equation(phi, gap.lower(x) | gap.upper(x) | gap.lower(y)),
            "plate": qp.Equation(phi - V0, gap.upper(y)),
            "probes": qp.Measurements(phi, {"x": probes[:, 0], "y": probes[:, 1], "value": readings}, sigma=0.1),
        }
        return qp.Problem(terms, unknowns={V0: 0.5})

    return Draw([1.0], 0.1, lambda V0: V0 * unit, problem)


def heat(rng: np.random.Generator) -> Draw:
    """A rod that cools from a half sine, with unknown diffusivity. σ is not given: it comes from the 30 residuals."""
    xs, ts = rng.random((2, 30))

    def problem(readings: np.ndarray) -> qp.Problem:
        D, u, rod = sp.Symbol("D", positive=True), sp.Function("u")(x, t), qp.Region({x: (0, 1), t: (0, 1)})
        terms = {
            "heat": qp.Equation(u.diff(t) - D * u.diff(x, 2), rod),
            "start": qp.Equation(u - sp.sin(sp.pi * x), rod.lower(t)),
            "ends": qp.Equation(u, rod.lower(x) | rod.upper(x)),
            "readings": qp.Measurements(u, {"x": xs, "t": ts, "u": readings}),
        }
        return qp.Problem(terms, {D: 0.5})

    return Draw([0.1], 0.02, lambda D: np.sin(np.pi * xs) * np.exp(-D * np.pi**2 * ts), problem)


def predators(rng: np.random.Generator) -> Draw:
    """Lotka and Volterra's system over one cycle, with two unknown rates. Only the prey are counted."""
    times = np.sort(rng.uniform(0, 7, 25))

    def solution(rates: np.ndarray) -> np.ndarray:
        def slope(_: float, w: np.ndarray) -> list[float]:
            return [w[0] * (rates[0] - w[1]), w[1] * (w[0] - rates[1])]

        return solve_ivp(slope, (0, 7), [2, 1], "DOP853", times, rtol=1e-11, atol=1e-12).y[0]

    def problem(readings: np.ndarray) -> qp.Problem:
        a, b = sp.symbols("a b", positive=True)
        u, v, span = sp.Function("u")(t), sp.Function("v")(t), qp.Region({t: (0, 7)})
        terms = {
            "prey": qp.Equation(u.diff(t) - u * (a - v), span),
            "predators": qp.Equation(v.diff(t) - v * (u - b), span),
            "first prey": qp.Equation(u - 2, span.lower(t)),
            "first predators": qp.Equation(v - 1, span.lower(t)),
            "counts": qp.Measurements(u, {"t": times, "u": readings}, sigma=0.1),
        }
        return qp.Problem(terms, {a: 0.6, b: 1.5})

    return Draw([1.1, 0.9], 0.1, solution, problem)


CASES = {
    "capacitor-4": partial(capacitor, 4),
    "capacitor-43": partial(capacitor, 43),
    "heat": heat,
    "predators": predators,
}


class Result(NamedTuple):
    distance: float  # from least squares, in its standard deviations, for the worst unknown
    std_error: float  # relative, for the worst unknown
    covered: list[bool]
    success: bool
    seconds: float


def run(case: str, seed: int) -> Result:
    rng = np.random.default_rng([seed, *case.encode()])
    draw = CASES[case](rng)
    clean = draw.solution(np.array(draw.truth))
    readings = clean + draw.sigma * rng.normal(size=len(clean))
    began = time.perf_counter()
    answer = qp.estimate(draw.problem(readings), rng=seed)
    success, seconds = answer.success, time.perf_counter() - began

    best = least_squares(lambda values: draw.solution(values) - readings, draw.truth, "3-point")
    given = not np.isnan(answer.p_value)
    variance = draw.sigma**2 if given else 2 * best.cost / (len(readings) - len(best.x))
    std = np.sqrt(variance * np.linalg.inv(best.jac.T @ best.jac).diagonal())
    intervals = [answer.interval(name) for name in answer.unknowns]
    result = Result(
        np.max(np.abs(list(answer.unknowns.values()) - best.x) / std),
        np.max(np.abs(list(answer.std.values()) / std - 1)),
        [low <= truth <= high for truth, (low, high) in zip(draw.truth, intervals, strict=True)],
        success,
        seconds,
    )
    if not (success and result.distance < 0.1 and result.std_error < 0.05):
        print(f"  seed {seed}: {result.distance:.2g} std away, std off by {result.std_error:.1%}. {answer.message}")
    return result


def report(case: str, results: list[Result]) -> str:
    distance, std_error, covered, success, seconds = map(np.array, zip(*results, strict=True))
    return (
        f"{case}: {len(results)} draws, {success.sum()} succeeded, "
        f"{np.sum((distance < 0.1) & (std_error < 0.05))} within 0.1 std and with std within 5% "
        f"(worst {distance.max():.2g} std, {std_error.max():.1%}), "
        f"{np.sum(success & (distance >= 0.1))} wrong successes, 95% intervals covered {covered.sum(axis=0).tolist()}, "
        f"median {np.median(seconds):.2f} s, most {seconds.max():.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--first", type=int, default=1000, help="the first seed (default: 1000)")
    parser.add_argument("--processes", type=int, default=1, help="more than one gives each a single thread")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.draws)
    for name in arguments.cases:
        if arguments.processes == 1:
            found = [run(name, seed) for seed in seeds]
        else:
            with multiprocessing.Pool(arguments.processes, numba.set_num_threads, (1,)) as pool:
                found = pool.map(partial(run, name), seeds, chunksize=1)
        print(report(name, found), flush=True)

"""Run one case of the race with default settings, and record its error against time.

    python benchmarks/race/our_side.py burgers

The clock starts before the problem is stated. As for DeepXDE, it leaves out imports and the measuring of errors.
The kernels are compiled beforehand.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import cases
import numpy as np
import sympy as sp

import qpgd_np as qp
from qpgd_np.capacitor import geometry

RESULTS = Path(__file__).parent / "results"
TARGETS = {"forward-capacitor": 1e-4, "burgers": 1e-5, "helmholtz": 1e-5}
x, y, t = sp.symbols("x y t")


def capacitor(inverse: bool) -> qp.Problem:
    V0, u = sp.Symbol("V0"), sp.Function("u")(x, y)
    gap = qp.Region({x: (-1, 1), y: (sp.exp(-((x + 0.5) ** 2) / 0.2) * (1 - x**2) - 1, 0.2 - sp.sin(sp.pi * x))})
    terms = {
        "laplace": qp.Equation(u.diff(x, 2) + u.diff(y, 2), gap),
        "ground": qp.Equation(u, gap.lower(x) | gap.upper(x) | gap.lower(y)),
        "plate": qp.Equation(u - (V0 if inverse else 1), gap.upper(y)),
    }
    if not inverse:
        return qp.Problem(terms)
    table = {"x": geometry.FIXED_PROBES[:, 0], "y": geometry.FIXED_PROBES[:, 1], "u": cases.probe_readings()}
    return qp.Problem(terms | {"probes": qp.Measurements(u, table, sigma=cases.SIGMA)}, {V0: cases.V0_GUESS})


def burgers() -> qp.Problem:
    u, strip = sp.Function("u")(x, t), qp.Region({x: (-1, 1), t: (0, cases.END_TIME)})
    return qp.Problem(
        {
            "burgers": qp.Equation(u.diff(t) + u * u.diff(x) - cases.VISCOSITY * u.diff(x, 2), strip),
            "start": qp.Equation(u + sp.sin(sp.pi * x), strip.lower(t)),
            "ends": qp.Equation(u, strip.lower(x) | strip.upper(x)),
        }
    )


def helmholtz() -> qp.Problem:
    u, square = sp.Function("u")(x, y), qp.Region({x: (-1, 1), y: (-1, 1)})
    q = cases.HELMHOLTZ_FACTOR * sp.sin(sp.pi * x) * sp.sin(4 * sp.pi * y)
    return qp.Problem(
        {"helmholtz": qp.Equation(u.diff(x, 2) + u.diff(y, 2) + u - q, square), "edge": qp.Equation(u, square.boundary)}
    )


PROBLEMS = {
    "inverse-capacitor": lambda: capacitor(inverse=True),
    "forward-capacitor": lambda: capacitor(inverse=False),
    "burgers": burgers,
    "helmholtz": helmholtz,
}


def race(name: str, seed: int, steps: int | None = None) -> dict:
    """Keep each step's time and θ, and measure the errors afterwards."""
    case, trail = cases.CASES[name](), []
    solve = qp.train if case.V0 is None else qp.estimate
    began = time.perf_counter()
    fit = solve(
        PROBLEMS[name](), rng=seed, steps=steps, callback=lambda s: trail.append((time.perf_counter(), s.theta))
    )
    success, total = fit.success, time.perf_counter() - began
    coordinates = dict(zip(fit.problem.fields["u"].coordinates, case.points.T, strict=True))
    seconds, errors = [], []
    for step in np.unique(np.geomspace(1, len(trail), 120).round().astype(int)):
        moment, theta = trail[step - 1]
        then = qp.Fit(replace(fit.run, state=replace(fit.run.state, theta=theta)))
        seconds.append(round(moment - began, 3))
        errors.append(float(f"{case.error(then.predict('u', **coordinates)):.3g}"))
    return {"seed": seed, "success": success, "steps": len(trail), "total": round(total, 2)} | {
        "seconds": seconds,
        "error": errors,
    }


def time_to(run: dict, error: float) -> float:
    """Return the time from which the run's error stayed at or below this one, or ∞."""
    above = np.flatnonzero(np.array(run["error"]) > error)
    return [*run["seconds"], np.inf][above[-1] + 1 if len(above) else 0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=PROBLEMS)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(2000, 2005))
    parser.add_argument("--out", type=Path, default=RESULTS, help="folder for the JSON file")
    arguments = parser.parse_args()
    race("inverse-capacitor", 0, steps=1)
    runs = []
    for seed in arguments.seeds:
        runs.append(run := race(arguments.case, seed))
        print(f"seed {seed}: {run['error'][-1]:.1e} after {run['steps']} steps, {run['total']} s, {run['success']}")
    lines = ",\n".join(f"  {json.dumps(run)}" for run in runs)
    (arguments.out / f"ours-{arguments.case}.json").write_text(f"[\n{lines}\n]\n")

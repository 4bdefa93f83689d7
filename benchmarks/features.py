"""Time what a user waits for besides a step's arithmetic: start-up, threads, many points, files and plots.

python benchmarks/features.py
"""

import io
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numba
import numpy as np
import sympy as sp
from matplotlib.figure import Figure

import qpgd_np as qp
from qpgd_np.capacitor import geometry, probes
from qpgd_np.capacitor.problem import PAPER_POINTS, inverse_problem

STEP = """
import qpgd_np as qp
from qpgd_np.capacitor.problem import forward_problem
next(qp.steps(forward_problem(({}, 300, 100)), qp.Adam(), rng=0))
"""
PEAK = "print(next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))"
MILLION = 1_000_000


def seconds(job: Callable[[], object], repeat: int = 3) -> float:
    return float(np.median(timeit.repeat(job, number=1, repeat=repeat)))


def row(what: str, figure: float, unit: str = "s") -> None:
    print(f"| {what} | {figure:.3g} {unit} |", flush=True)


def python(*arguments: str, **variables: str) -> str:
    return subprocess.check_output([sys.executable, *arguments], env=os.environ | variables, text=True)


def start_up(folder: Path) -> None:
    row("`qpgd --help`", seconds(partial(python, "-m", "qpgd_np", "--help")))
    row("Importing the law alone", seconds(partial(python, "-c", "from qpgd_np import Adam, QPGD, multiplier")))
    first_step = partial(python, "-c", STEP.format(20_000), NUMBA_CACHE_DIR=str(folder))
    row("From starting Python to the first step, cold cache", seconds(first_step, repeat=1))
    row("The same, warm cache", seconds(first_step))


def step_ms(points: tuple[int, int, int], hidden: tuple[int, ...] = (64,) * 4, repeat: int = 60) -> float:
    data = probes.simulate()
    problem = inverse_problem(data.points, data.readings, points=points)
    states = qp.steps(problem, qp.Adam(qp.QPGD(pretrain=False)), qp.MLP(hidden), rng=0)
    return 1e3 * seconds(partial(next, states), repeat)


def scaling() -> None:
    for hidden in (64,) * 4, (16,) * 3:
        row(f"Capacitor step on 100 points in all, {len(hidden)}×{hidden[0]}", step_ms((76, 15, 5), hidden, 2000), "ms")
    ms = {}
    for threads in 1, 2:
        numba.set_num_threads(threads)
        ms[threads] = step_ms(PAPER_POINTS)
    row("Paper's size: one thread ÷ two threads", ms[1] / ms[2], "×")
    row("Step on 200,000 points ÷ step on 20,000", step_ms((200_000, 3000, 1000), repeat=9) / ms[2], "×")
    if sys.platform == "linux":
        small, large = (int(python("-c", STEP.format(points) + PEAK)) / 1024 for points in (20_000, 200_000))
        row("Extra peak memory for those 180,000 points", large - small, "MB")


def user_problem(table: object) -> tuple[qp.Problem, sp.Expr]:
    x, y, V0 = sp.symbols("x y V0")
    phi = sp.Function("phi")(x, y)
    gap = qp.Region({x: (-1, 1), y: (sp.exp(-((x + 0.5) ** 2) / 0.2) * (1 - x**2) - 1, 0.2 - sp.sin(sp.pi * x))})
    terms = {
        "laplace": qp.Equation(phi.diff(x, 2) + phi.diff(y, 2), gap),
        "ground": qp.Equation(phi, gap.lower(x) | gap.upper(x) | gap.lower(y)),
        "plate": qp.Equation(phi - V0, gap.upper(y)),
        "probes": qp.Measurements(phi, table, sigma=0.1),
    }
    return qp.Problem(terms, unknowns={V0: 0.5}), phi


def features(folder: Path) -> None:
    data, rng = probes.simulate(), np.random.default_rng(0)
    start = time.perf_counter()
    problem, phi = user_problem({"x": data.points[:, 0], "y": data.points[:, 1], "value": data.readings})
    row("Building the README's problem, with the imports that it starts", time.perf_counter() - start)
    fit, (x, y), (xs, ys) = qp.train(problem, rng=0), phi.args, geometry.interior(MILLION, rng).T
    row("`predict` φ on a million points", seconds(lambda: fit.predict(phi, x=xs, y=ys)))
    row("`predict` ∇²φ on a million points", seconds(lambda: fit.predict(phi.diff(x, 2) + phi.diff(y, 2), x=xs, y=ys)))
    row("`plot` and write a PNG", seconds(lambda: fit.plot(phi, Figure().subplots()).figure.savefig(io.BytesIO())))
    row("`save`", seconds(lambda: fit.save(folder / "fit")))
    row("`load`", seconds(lambda: qp.load(folder / "fit")))
    np.savetxt(folder / "many.csv", np.c_[xs, ys, rng.random(MILLION)], "%.12f", ",", header="x,y,value")
    row("Building it on a file of a million readings", seconds(lambda: user_problem(folder / "many.csv"), repeat=1))
    ring = qp.Ball({x: 0, y: 0}, 1) - qp.Ball({x: 0, y: 0}, 0.99)
    row("A million points in a ring 1% thick", seconds(lambda: ring.sample(MILLION, rng)))


if __name__ == "__main__":
    print("| What | Measured |\n|---|--:|")
    with tempfile.TemporaryDirectory() as name:
        start_up(Path(name))
        features(Path(name))
        scaling()

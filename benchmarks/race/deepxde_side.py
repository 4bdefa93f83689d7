"""Give DeepXDE five minutes on one case of the race, and record its error against training time.

    python benchmarks/race/deepxde_side.py burgers

The recipe is that of DeepXDE's examples: fixed points, Adam at 1e-3 for 15,000 steps (or a quarter of the time, if
that comes first), then L-BFGS. It departs from them so that L-BFGS can use all the remaining time: float64, as
DeepXDE's manual advises, no tolerance, a rescaled loss, and more points to keep so long a run from overfitting.
"""

import argparse
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

os.environ["DDE_BACKEND"] = "pytorch"

import cases
import deepxde as dde
import numpy as np
import torch
from torch import Tensor

from qpgd_np.capacitor import geometry

SEED = 0
ADAM_RATE, ADAM_STEPS, ADAM_SHARE = 1e-3, 15_000, 0.25
# PyTorch's L-BFGS ignores curvature below a fixed 1e-10, so it stalls once an unscaled loss is small.
LBFGS_LOSS_SCALE = 1e6


@dataclass
class Setup:
    data: Any
    hidden: list[int]
    activation: str = "tanh"
    initializer: str = "Glorot uniform"
    output_transform: Any = None
    unknowns: list[Tensor] = field(default_factory=list)


def laplacian(x: Tensor, u: Tensor) -> Tensor:
    return dde.grad.hessian(u, x, i=0, j=0) + dde.grad.hessian(u, x, i=1, j=1)


def capacitor(inverse: bool) -> Setup:
    """The network of DeepXDE's Poisson example on an L-shaped region, and the paper's naive loss."""
    rng = np.random.default_rng(SEED)
    V0 = dde.Variable(cases.V0_GUESS) if inverse else 1.0
    conditions = [
        dde.icbc.PointSetBC(geometry.ground(300, rng), 0.0),
        dde.icbc.PointSetOperatorBC(geometry.plate(100, rng), 0.0, lambda x, phi, _: phi - V0),
    ]
    if inverse:
        conditions.append(dde.icbc.PointSetBC(geometry.FIXED_PROBES, cases.probe_readings()[:, None]))
    box = dde.geometry.Rectangle(*np.transpose(geometry.BOX))
    data = dde.data.PDE(box, laplacian, conditions, anchors=geometry.interior(2500, rng))
    return Setup(data, [50] * 4, unknowns=[V0] if inverse else [])


def burgers() -> Setup:
    """DeepXDE's Burgers example, with one more layer and three times the points."""

    def residual(x: Tensor, u: Tensor) -> Tensor:
        u_x, u_t = dde.grad.jacobian(u, x, j=0), dde.grad.jacobian(u, x, j=1)
        return u_t + u * u_x - cases.VISCOSITY * dde.grad.hessian(u, x, i=0, j=0)

    region = dde.geometry.GeometryXTime(dde.geometry.Interval(-1, 1), dde.geometry.TimeDomain(0, cases.END_TIME))
    conditions = [
        dde.icbc.DirichletBC(region, lambda x: 0, lambda _, on_boundary: on_boundary),
        dde.icbc.IC(region, lambda x: -np.sin(np.pi * x[:, :1]), lambda _, at_start: at_start),
    ]
    data = dde.data.TimePDE(region, residual, conditions, num_domain=7620, num_boundary=240, num_initial=480)
    return Setup(data, [20] * 4, initializer="Glorot normal")


def helmholtz() -> Setup:
    """DeepXDE's Helmholtz example: sines, ten points a wavelength, and the boundary values built into the network.

    Its layers are 150 wide. Ours are 50, which takes four times as many steps a second and was ahead in a short trial.
    """

    def residual(x: Tensor, u: Tensor) -> Tensor:
        q = cases.HELMHOLTZ_FACTOR * torch.sin(np.pi * x[:, :1]) * torch.sin(4 * np.pi * x[:, 1:])
        return laplacian(x, u) + u - q

    def vanish_on_boundary(x: Tensor, u: Tensor) -> Tensor:
        return (1 - x[:, :1] ** 2) * (1 - x[:, 1:] ** 2) * u

    data = dde.data.PDE(dde.geometry.Rectangle([-1, -1], [1, 1]), residual, [], num_domain=1600, num_boundary=160)
    return Setup(data, [50] * 3, "sin", output_transform=vanish_on_boundary)


SETUPS = {
    "inverse-capacitor": lambda: capacitor(inverse=True),
    "forward-capacitor": lambda: capacitor(inverse=False),
    "burgers": burgers,
    "helmholtz": helmholtz,
}


class Stopwatch:
    """Seconds spent training: it stands still while anything is evaluated."""

    def __init__(self) -> None:
        self.zero = time.perf_counter()

    def read(self) -> float:
        return time.perf_counter() - self.zero

    @contextmanager
    def paused(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.zero += time.perf_counter() - start


class Referee(dde.callbacks.Callback):
    """Note the error after each 10% more time (at most 2 s), and stop the training at `deadline`."""

    def __init__(self, case: cases.Case, unknowns: list[Tensor], deadline: float) -> None:
        super().__init__()
        self.case, self.unknowns, self.deadline = case, unknowns, deadline
        self.watch, self.due = Stopwatch(), 0.0
        self.curve: dict[str, list[float]] = {"seconds": [], "error": []} | ({"V0_error": []} if unknowns else {})

    def on_epoch_end(self) -> None:
        now = self.watch.read()
        self.model.stop_training = now >= self.deadline
        if now < self.due and not self.model.stop_training:
            return
        self.due = now + min(0.1 * now, 2.0)
        with self.watch.paused():
            row = [now, self.case.error(self.model.predict(self.case.points))]
            row += [abs(V0.item() - self.case.V0) for V0 in self.unknowns]
            for column, value in zip(self.curve.values(), row, strict=True):
                column.append(float(f"{value:.4g}"))


def race(name: str, seconds: float) -> dict[str, Any]:
    """Train on one case, and return the settings and the curve."""
    dde.config.set_default_float("float64")
    dde.config.set_random_seed(SEED)
    case, setup = cases.CASES[name](), SETUPS[name]()
    network = dde.nn.FNN([2, *setup.hidden, 1], setup.activation, setup.initializer)
    network.apply_output_transform(setup.output_transform)
    model = dde.Model(setup.data, network)
    options = {"external_trainable_variables": setup.unknowns, "verbose": 0}
    model.compile("adam", lr=ADAM_RATE, **options)

    referee = Referee(case, setup.unknowns, ADAM_SHARE * seconds)
    # DeepXDE evaluates its own test loss after each L-BFGS call. That is not training either.
    model._test = referee.watch.paused()(model._test)
    model.train(iterations=ADAM_STEPS, callbacks=[referee], verbose=0)
    adam = {"steps": model.train_state.step, "seconds": round(referee.watch.read(), 1)}

    dde.optimizers.set_LBFGS_options(gtol=0, maxiter=10**9)
    dde.optimizers.LBFGS_options.update(iter_per_step=100, fun_per_step=2500)
    referee.deadline, starts = seconds, 0
    while referee.watch.read() < seconds:
        model.compile("L-BFGS", loss_weights=[LBFGS_LOSS_SCALE] * (1 + len(setup.data.bcs)), **options)
        model.train(callbacks=[referee], verbose=0)
        starts += 1

    return {
        "case": name,
        "measure": case.measure,
        "versions": {package: version(package) for package in ("deepxde", "torch", "numpy")},
        "settings": {
            "seconds": seconds,
            "threads": torch.get_num_threads(),
            "seed": SEED,
            "dtype": "float64",
            "hidden": setup.hidden,
            "activation": setup.activation,
            "equation_points": len(setup.data.train_x_all),
            "condition_points": setup.data.num_bcs,
            "hard_boundary": setup.output_transform is not None,
        },
        "adam": adam,
        "lbfgs": {"steps": model.train_state.step - adam["steps"], "starts": starts},
        **referee.curve,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=SETUPS)
    parser.add_argument("--seconds", type=float, default=300.0, help="training time (default: 300)")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results", help="folder for the JSON file")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    result = race(arguments.case, arguments.seconds)
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in result.items())
    (arguments.out / f"deepxde-{arguments.case}.json").write_text(f"{{\n{lines}\n}}\n")
    error, seconds = min(zip(result["error"], result["seconds"], strict=True))
    print(f"{arguments.case}: best {result['measure']} {error:.2e} after {seconds:g} s, last {result['error'][-1]:.2e}")


if __name__ == "__main__":
    main()

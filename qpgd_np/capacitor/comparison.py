"""The paper's experiment: the naive PINN and QPGD with c = 1 and c = 10, from the same start on the same points."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qpgd_np.capacitor.probes import Probes
from qpgd_np.capacitor.problem import PAPER_POINTS, forward_problem, inverse_problem
from qpgd_np.law.adam import Adam
from qpgd_np.law.protocols import Method
from qpgd_np.law.rules import QPGD, Naive
from qpgd_np.network import options
from qpgd_np.network.options import MLP
from qpgd_np.pinn.fit import Fit
from qpgd_np.pinn.loop import train

METHODS: dict[str, Method] = {"naive": Adam(Naive()), "qpgd c=1": Adam(QPGD(c=1)), "qpgd c=10": Adam(QPGD(c=10))}
FORWARD = "forward pinn"


@dataclass(frozen=True)
class Size:
    """The points inside, on the ground and on the plate; the network; and the epochs."""

    points: tuple[int, int, int]
    network: MLP
    steps: int


PAPER = Size(PAPER_POINTS, options.PAPER, 40_000)
REDUCED = Size((1000, 300, 100), MLP((32, 32, 32, 32), "gelu", "float32"), 4800)


def train_model(
    name: str, probes: Probes, size: Size, *, rng: int, folder: Path | None = None, progress: bool = False
) -> Fit:
    """Train one of `METHODS`, or `FORWARD`: the PINN for a known V0 = 1 that the paper takes as the truth.

    With a folder, the run is kept there and resumes from there.
    """
    if name == FORWARD:
        problem, method = forward_problem(size.points), METHODS["naive"]
    else:
        problem, method = (
            inverse_problem(probes.points, probes.readings, probes.sigma, points=size.points),
            METHODS[name],
        )
    checkpoint = folder and checkpoint_path(folder, name, probes, size, rng)
    label = progress and f"{name:<12}"
    return train(problem, method, size.network, steps=size.steps, rng=rng, checkpoint=checkpoint, progress=label)


def checkpoint_path(folder: Path, name: str, probes: Probes, size: Size, rng: int) -> Path:
    """Name a model's file after all that it depends on, so that runs with other settings can share the folder."""
    key = hashlib.sha256(repr((size, rng)).encode())
    for numbers in probes.points, probes.readings, probes.sigma:
        key.update(np.asarray(numbers, np.float32).tobytes())
    return folder / f"{name.replace(' ', '-').replace('=', '')}-{key.hexdigest()[:8]}.qpgd"

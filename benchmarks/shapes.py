"""Time a step beside hand-tuned JAX on many shapes: one factor varied at a time, and then random mixes.

    python benchmarks/shapes.py [--avx2] [--only WORD ...]

Ours is a whole step of `qp.steps`, Adam included. JAX computes the loss and its gradient alone, with the best of the
settings in `TRIED`, and must first agree with ours. A case passes if ours is twice as fast, or reaches 80% of the
machine's GEMM rate, or takes under 0.2 ms.
"""

import argparse
import itertools
import subprocess
import sys
import time
import timeit
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import peers
from step import HASWELL, gemm_side

import qpgd_np as qp
from qpgd_np.network.channels import Channels, laplacian
from qpgd_np.pinn.problem import Field, NumericProblem
from qpgd_np.pinn.term import Read, Residual, Term

TRIED = {"chunk": (128, 32, 512), "stacked": (False, True), "transposed": (True, False)}
FACTORS = {
    "points": (100, 1000, 200_000),
    "width": (16, 20, 50, 100, 256),
    "depth": (2, 8),
    "activation": ("tanh", "sigmoid", "sine"),
    "dtype": ("float64",),
    "inputs": (1, 3, 4),
    "operator": ("heat", "hessian", "system"),
}
MOST_GFLOP = 60  # in one step of a random mix, so that the whole run takes minutes


@dataclass(frozen=True)
class Shape:
    points: int = 20_000
    width: int = 64
    depth: int = 4
    activation: str = "gelu"
    dtype: str = "float32"
    inputs: int = 2
    operator: str = "laplacian"

    def __str__(self) -> str:
        return ", ".join(f"{k}={v}" for k, v in vars(self).items() if v != getattr(Shape, k)) or "the paper's"

    @property
    def channels(self) -> list[Channels]:
        """For each field, the derivatives that the operator reads."""
        axes = tuple(range(self.inputs))
        return {
            "laplacian": [laplacian(self.inputs)],
            "heat": [Channels(axes, ({(i, i): 1.0 for i in axes[1:] or axes},))],
            "hessian": [Channels(axes, tuple({ij: 1.0} for ij in itertools.combinations_with_replacement(axes, 2)))],
            "system": [laplacian(self.inputs)] * 2,
        }[self.operator]

    @property
    def gflop(self) -> float:
        """Three products for each hidden matrix and channel."""
        return 6e-9 * self.points * sum(map(len, self.channels)) * (self.depth - 1) * self.width**2

    def equations(self, jets) -> list[Residual]:
        """Return the residuals in plain arithmetic, which JAX traces too, and the partial derivatives for us."""
        u, last = jets[0], len(jets[0]) - 1
        if self.operator == "laplacian":
            return [Residual(u[last], [{last: 1.0}])]
        if self.operator == "heat":
            return [Residual(u[1] - u[last], [{1: 1.0, last: -1.0}])]
        if self.operator == "hessian":
            second = range(1 + self.inputs, last + 1)
            return [Residual(sum(u[c] * u[c] for c in second) - 1, [{c: 2 * u[c] for c in second}])]
        v = jets[1]
        return [
            Residual(u[last] - u[0] * v[0], [{last: 1.0, 0: -v[0]}, {0: -u[0]}]),
            Residual(v[last] + u[0] * v[0], [{0: v[0]}, {last: 1.0, 0: u[0]}]),
        ]


def shapes() -> list[Shape]:
    """The paper's shape, each factor varied alone, and a dozen random mixes."""
    alone = [replace(Shape(), **{name: value}) for name, values in FACTORS.items() for value in values]
    rng = np.random.default_rng(0)
    choices = {name: (getattr(Shape, name), *values) for name, values in FACTORS.items()}
    mixes = (
        Shape(**{k: values[rng.integers(len(values))] for k, values in choices.items()}) for _ in itertools.count()
    )
    return [Shape(), *alone, *itertools.islice((mix for mix in mixes if mix.gflop < MOST_GFLOP), 12)]


def our_steps(shape: Shape, case: peers.Case):
    """Return our steps from the case's weights. Each equation reads a field's derivatives only if it uses them."""
    names, linear = "uv"[: len(case.networks)], shape.operator in ("laplacian", "heat")

    def residual(k, points, jets, unknowns):
        return shape.equations([jet if len(jet) > 1 else [jet[0]] * len(jets[k]) for jet in jets])[k]

    terms = {}
    for k, own in enumerate(names):
        reads = tuple(Read(name, case.channels[k]) if name == own else Read(name) for name in names)
        terms[own] = Term(case.points.astype(float), reads, partial(residual, k), linear=linear)
    problem = NumericProblem(terms, dict.fromkeys(names, Field(tuple("wxyz"[: shape.inputs]))))
    network = qp.MLP((shape.width,) * shape.depth, shape.activation, shape.dtype)
    return qp.steps(problem, qp.Adam(qp.Naive(), lr=1e-5), network, start=peers.flatten(case.parameters), steps=10**8)


def gemm_rate(dtype: str) -> float:
    """Return the GFLOP/s of a large product by NumPy's BLAS. The best of several, since a slow one would flatter us."""
    product, _ = gemm_side(1536, dtype)
    seconds = min(timeit.repeat(product, number=1, repeat=20))
    time.sleep(0.3)  # its threads spin before they sleep
    return 2 * 1536**3 / 1e9 / seconds


def measure(shape: Shape, seconds: float) -> bool:
    """Print a row, and tell whether the case passes."""
    rng = np.random.default_rng(0)
    networks = [peers.random_layers([shape.inputs, *[shape.width] * shape.depth, 1], rng) for _ in shape.channels]
    points = rng.uniform(-1, 1, (shape.points, shape.inputs)).astype(shape.dtype)
    case = peers.Case(
        points,
        networks,
        shape.activation,
        shape.channels,
        lambda x, jets: tuple(r.value for r in shape.equations(jets)),
    )
    jax, _ = peers.tune(peers.PEERS["jax"]._replace(options=TRIED), case, seconds / 3)
    states = our_steps(shape, case)
    ours, theirs = sum(next(states).gradients.values()), peers.flatten(jax()[1])
    if not np.linalg.norm(ours - theirs) < 1e-3 * np.linalg.norm(theirs):
        sys.exit(f"{shape}: the gradients differ, so the times do not compare.")
    rounds = [[peers.median_seconds(step, seconds / 2) for step in (partial(next, states), jax)] for _ in range(2)]
    our_ms, jax_ms = 1e3 * np.min(rounds, axis=0)
    share = 1e3 * shape.gflop / our_ms / gemm_rate(shape.dtype)  # now, since a shared machine's rate drifts
    passes = jax_ms >= 2 * our_ms or share >= 0.8 or our_ms < 0.2
    cells = (
        shape,
        f"{our_ms:.3g}",
        f"{jax_ms:.3g}",
        f"{jax_ms / our_ms:.2f}",
        f"{share:.0%}",
        "yes" if passes else "**no**",
    )
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return passes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="cases whose name has one of these")
    parser.add_argument("--seconds", type=float, default=0.3, help="of timing for each side (default: 0.3)")
    parser.add_argument("--prepared", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.prepared:  # libraries read these variables as they load
        variables = peers.environment(arguments.avx2) | (HASWELL if arguments.avx2 else {})
        sys.exit(subprocess.call([sys.executable, *sys.argv, "--prepared"], env=variables))
    print("| Differs from the paper's in | Ours (ms) | JAX (ms) | JAX ÷ ours | Of the GEMM rate | Passes |")
    print("|---|--:|--:|--:|--:|---|")
    chosen = [shape for shape in shapes() if any(word in str(shape) for word in arguments.only)]
    passed = sum(measure(shape, arguments.seconds) for shape in chosen)
    print(f"\n{passed} of {len(chosen)} pass. The last float32 GEMM rate was {gemm_rate('float32'):.0f} GFLOP/s.")


if __name__ == "__main__":
    main()

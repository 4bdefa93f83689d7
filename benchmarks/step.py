"""Time one training step at the paper's size, beside the peers and the machine's SGEMM rate.

    python benchmarks/step.py [--avx2] [--peers jax compile]

Ours is a whole step of `qp.steps`: four terms, α and Adam. A peer computes only the Laplace term and its gradient,
and must first agree with ours on both. Each side has a process of its own, and only one of them works at a time.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import numpy as np
import peers

import qpgd_np as qp
from qpgd_np.capacitor import exact, geometry
from qpgd_np.network.channels import laplacian

HIDDEN = (64, 64, 64, 64)
TOLERANCE = 1e-4  # both sides round to float32
GEMM_SIZE = 2048
HASWELL = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+64bit,+sse4.2,+popcnt,+avx,+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+movbe",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL AVX512_SPR",
}

Report = dict[str, Any]
Side = tuple[Callable[[], object], Report]


def laplace_case(points: int) -> peers.Case:
    """Eq. (18) on the paper's network, the same in every process."""
    rng = np.random.default_rng(0)
    x, layers = geometry.interior(points, rng).astype("float32"), peers.random_layers([2, *HIDDEN, 1], rng)
    return peers.Case(x, [layers], "gelu", [laplacian(2)], lambda x, jets: jets[0][3])


def our_side(case: peers.Case) -> Side:
    """Return our whole step, and the Laplace term's loss and gradient at the case's weights."""
    from qpgd_np.capacitor.problem import inverse_problem

    problem = inverse_problem(geometry.FIXED_PROBES, exact.unit_potential(geometry.FIXED_PROBES))
    laplace = replace(problem.terms["laplace"], points=case.points.astype(float), count=None)
    problem = replace(problem, terms={**problem.terms, "laplace": laplace})
    network, weights = qp.MLP(hidden=HIDDEN, activation="gelu", dtype="float32"), peers.flatten(case.parameters)
    states = qp.steps(problem, qp.Adam(qp.QPGD()), network, start=np.r_[weights, 0.5], rng=0, steps=10**6)
    first = next(states)
    answer = {"loss": first.losses["laplace"], "gradient": first.gradients["laplace"][: len(weights)].tolist()}
    return lambda: next(states), answer


def peer_side(name: str, case: peers.Case) -> Side:
    """Return a peer's fastest step, with its options, loss and gradient."""
    step, options = peers.tune(peers.PEERS[name], case)
    loss, gradients = step()
    return step, {"loss": float(loss), "gradient": peers.flatten(gradients).tolist(), "options": options}


def gemm_side(size: int = GEMM_SIZE, dtype: str = "float32") -> Side:
    """Return a large matrix product by NumPy's BLAS."""
    a, b, c = np.random.default_rng(0).random((3, size, size), dtype=dtype)
    return lambda: np.matmul(a, b, out=c), {}


def serve(name: str, points: int) -> None:
    """Be one side: report what it computes, then time it for as many seconds as each line of input says."""
    replies, sys.stdout = sys.stdout, sys.stderr  # DeepXDE prints
    case = laplace_case(points)
    step, answer = our_side(case) if name == "ours" else gemm_side() if name == "sgemm" else peer_side(name, case)
    print(json.dumps(answer), file=replies, flush=True)
    for line in sys.stdin:
        ms = 1e3 * peers.median_seconds(step, float(line))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps({"ms": ms, "peak_mb": peak / 1e6}), file=replies, flush=True)


class Worker:
    """A side's process, which sleeps until it is asked for a timing."""

    def __init__(self, name: str, process: subprocess.Popen[str]) -> None:
        self.name, self.process = name, process
        self.report = self._reply()

    def time(self, seconds: float) -> float:
        """Return the median milliseconds of a step."""
        time.sleep(0.2)  # the last side's threads spin for a while before they sleep
        print(seconds, file=self.process.stdin, flush=True)
        self.report |= self._reply()
        return self.report["ms"]

    def _reply(self) -> Report:
        assert self.process.stdout
        return json.loads(self.process.stdout.readline() or sys.exit(f"{self.name} failed: see its error above."))


@contextmanager
def started(name: str, points: int, avx2: bool) -> Iterator[Worker]:
    print(f"Preparing {name}...", file=sys.stderr)
    variables = {**os.environ, **(HASWELL if avx2 else {})} if name == "ours" else peers.environment(avx2)
    command = [sys.executable, __file__, "--serve", name, "--points", str(points)]
    with subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Worker(name, process)


def disagreement(peer: Worker, ours: Worker) -> float:
    """Return the larger of the relative differences in loss and in gradient. Stop if it is more than rounding."""
    pairs = [(np.asarray(peer.report[key]), np.asarray(ours.report[key])) for key in ("loss", "gradient")]
    worst = float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]))
    if not worst <= TOLERANCE:
        sys.exit(f"{peer.name} differs from ours by {worst:.1e} in loss or gradient, so their times do not compare.")
    return worst


def compare(names: list[str], points: int, avx2: bool, rounds: int, seconds: float) -> None:
    """Check and time every side, and print the table."""
    with ExitStack() as stack:
        ours, gemm, *others = (stack.enter_context(started(n, points, avx2)) for n in ("ours", "sgemm", *names))
        differences = {peer: disagreement(peer, ours) for peer in others}
        ms = {worker: worker.time(seconds) for worker in (gemm, *others)}
        fastest = min(others, key=ms.__getitem__)
        pairs = np.array([(ours.time(seconds), fastest.time(seconds)) for _ in range(rounds)])
    ms[ours], ms[fastest] = np.median(pairs, axis=0)
    ratios = pairs[:, 1] / pairs[:, 0]
    # Three products for each of the hidden matrices, on four channels.
    gflop = 3 * 2 * 4 * points * int(np.dot(HIDDEN[:-1], HIDDEN[1:])) / 1e9
    rate = 2 * GEMM_SIZE**3 / 1e6 / ms[gemm]

    def row(title: str, taken: float, difference: str = "") -> None:
        print(f"| {title} | {taken:.1f} | {taken / ms[ours]:.2f} | {difference} |")

    print(f"{points:,} points, {len(HIDDEN)}×{HIDDEN[0]} GELU, float32, {peers.cores()} cores{', AVX2' * avx2}.\n")
    print("| Step | ms | × ours | Difference from our loss and gradient |\n|---|--:|--:|--:|")
    for peer in others:
        options = ", ".join(f"{name}={value}" for name, value in peer.report["options"].items())
        row(peers.PEERS[peer.name].title + (f" ({options})" if options else ""), ms[peer], f"{differences[peer]:.0e}")
    row("**qpgd_np, whole step**", ms[ours])
    row(f"{gflop:.2g} GFLOP at the SGEMM rate of {rate:.0f} GFLOP/s", 1e3 * gflop / rate)
    print(
        f"\nOver {rounds} alternating rounds, the fastest peer ({fastest.name}) took {np.median(ratios):.2f}× our "
        f"time ({ratios.min():.2f} to {ratios.max():.2f}). Our peak memory was {ours.report['peak_mb']:.0f} MB."
    )
    packages = sorted({"numba", "numpy"}.union(*(peers.PEERS[name].packages for name in names)))
    print("Versions: " + ", ".join(f"{package} {version(package)}" for package in packages) + ".")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peers", nargs="+", choices=peers.PEERS, default=list(peers.PEERS), help="default: all")
    parser.add_argument("--avx2", action="store_true", help="hold every side to AVX2")
    parser.add_argument("--points", type=int, default=20_000, help="points inside the gap (default: 20000)")
    parser.add_argument("--rounds", type=int, default=5, help="rounds of ours and the fastest peer (default: 5)")
    parser.add_argument("--seconds", type=float, default=1.5, help="length of each timing (default: 1.5)")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        return serve(arguments.serve, arguments.points)
    if not all(value > 0 for value in (arguments.points, arguments.rounds, arguments.seconds)):
        parser.error("--points, --rounds and --seconds must be above zero.")
    missing = {package for name in arguments.peers for package in peers.PEERS[name].packages if not find_spec(package)}
    if missing:
        parser.error(f"Not installed: {', '.join(sorted(missing))}. Run pip install '.[peers]', or narrow --peers.")
    compare(arguments.peers, arguments.points, arguments.avx2, arguments.rounds, arguments.seconds)


if __name__ == "__main__":
    main()

"""One physics loss and its weight gradient, in DeepXDE, PyTorch and JAX. Needs the `peers` extra.

Each of `PEERS` takes a `Case` and returns a step: a function that computes mean(r²) and its gradient. `tune` tries a
peer's options and returns its fastest step. A framework is imported only when it is used. Give each a process of its
own, started with `environment()`, because their thread pools spin against each other.
"""

import math
import operator
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from qpgd_np.network.channels import Channels

Tensor = Any  # an array of NumPy, PyTorch or JAX
Layers = Sequence[tuple[Tensor, Tensor]]
Step = Callable[[], tuple[Tensor, Sequence[Tensor]]]


@dataclass(frozen=True)
class Case:
    """What every peer computes.

    Attributes
    ----------
    points
        One row for each point. Their dtype, float32 or float64, is that of the whole computation.
    networks
        For each field, its layers (W, b), with W of shape (inputs, outputs) and one output in the end.
    activation
        "gelu", "tanh", "sigmoid" or "sine".
    channels
        For each field, the derivatives that the residual reads.
    residual
        (points, jets) → r, in plain arithmetic, where `jets[k][c]` holds channel c of field k at each point.
        A system returns a tuple, and its mean squares are added.
    """

    points: np.ndarray
    networks: Sequence[Layers]
    activation: str
    channels: Sequence[Channels]
    residual: Callable[[Tensor, Sequence[Sequence[Tensor]]], Tensor]

    @property
    def parameters(self) -> list[np.ndarray]:
        """Each network's W, b, W, b, ... in turn: the order of a step's gradients."""
        return [array.astype(self.points.dtype) for layers in self.networks for layer in layers for array in layer]

    def regroup(self, parameters: Sequence[Tensor]) -> list[Layers]:
        """Return arrays that are listed like `parameters` in the shape of `networks`."""
        arrays = iter(parameters)
        return [[(next(arrays), next(arrays)) for _ in layers] for layers in self.networks]

    def squares(self, x: Tensor, jets: Sequence[Sequence[Tensor]]) -> Tensor:
        """Return r² at each point."""
        r = self.residual(x, jets)
        return sum(part * part for part in (r if isinstance(r, tuple) else (r,)))


def random_layers(sizes: Sequence[int], rng: np.random.Generator) -> Layers:
    """Return Glorot's normal weights and small biases, for layers of these sizes from input to output."""
    return [(rng.normal(0, math.sqrt(2 / (m + n)), (m, n)), rng.normal(0, 0.1, n)) for m, n in pairwise(sizes)]


def flatten(arrays: Sequence[Tensor]) -> np.ndarray:
    """Return parameters or gradients as one float64 vector, in the order of our θ."""
    return np.concatenate([np.asarray(array).ravel() for array in arrays], dtype=float)


# The forward jet, written once for both compilers.


def derivatives(activation: str, xp: Any, erf: Any, z: Tensor) -> tuple[Tensor, ...]:
    """Return σ, σ′, σ″ and σ‴, with `xp` as the array library."""
    if activation == "gelu":
        cdf, pdf = 0.5 + 0.5 * erf(z * 0.5**0.5), (2 * math.pi) ** -0.5 * xp.exp(-0.5 * z * z)
        return z * cdf, cdf + z * pdf, pdf * (2 - z * z), pdf * z * (z * z - 4)
    if activation == "tanh":
        t = xp.tanh(z)
        slope = 1 - t * t
        return t, slope, -2 * t * slope, slope * (4 - 6 * slope)
    if activation == "sigmoid":
        s = 0.5 + 0.5 * xp.tanh(0.5 * z)
        slope = s * (1 - s)
        return s, slope, slope * (1 - 2 * s), slope * (1 - 6 * slope)
    if activation == "sine":
        sin, cos = xp.sin(z), xp.cos(z)
        return sin, cos, -sin, -cos
    raise ValueError(f"activation={activation!r} is not one of gelu, tanh, sigmoid, sine.")


def forward_jet(
    xp: Any, sigma: Any, layers: Layers, channels: Channels, x: Tensor, stacked: bool, product: Any = operator.matmul
) -> list[Tensor]:
    """Return a network's channels at x. If `stacked`, they share one matrix product in each layer."""
    (w, b), *rest = layers
    count = len(channels.first)
    z, first, second = x @ w + b, {i: w[i] for i in channels.first}, [0.0] * len(channels.second)
    for w, b in rest:
        h, slope, curvature = sigma(z)
        rows = [h, *(slope * z_i for z_i in first.values())]
        for z_ij, row in zip(second, channels.second, strict=True):
            rows.append(slope * z_ij + curvature * sum(a * first[i] * first[j] for (i, j), a in row.items()))
        if stacked and w.shape[1] > 1:
            rows = list(product(xp.concatenate(rows), w).reshape(len(rows), len(x), -1))
        else:
            rows = [product(row, w) for row in rows]
        z, first, second = rows[0] + b, dict(zip(channels.first, rows[1:], strict=False)), rows[1 + count :]
    return [row[:, 0] for row in (z, *first.values(), *second)]


def _chunk_loss(case: Case, jet: Any, parameters: Sequence[Tensor], x: Tensor, weights: Tensor) -> Tensor:
    jets = [jet(layers, channels, x) for layers, channels in zip(case.regroup(parameters), case.channels, strict=True)]
    return (weights * case.squares(x, jets)).sum()


def _chunks(points: np.ndarray, chunk: int, groups: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Cut the points into equal chunks, a multiple of `groups` of them. The weights are 1/N, and 0 for padding."""
    n = len(points)
    count = groups * math.ceil(n / (groups * chunk))
    index = np.arange(count * math.ceil(n / count)).reshape(count, -1)
    return points[index % n], ((index < n) / n).astype(points.dtype)


def jax_step(
    case: Case, chunk: int = 128, stacked: bool = False, sharded: bool = True, transposed: bool = False
) -> Step:
    """JAX: the forward jet, scanned over chunks.

    If `sharded`, each core is a device with chunks of its own, so chunks can be small enough to stay in cache.
    If `transposed`, the weight gradient's left factor is transposed in memory first, which suits XLA's kernels.
    """
    jax = _jax()
    xp, spec = jax.numpy, jax.sharding.PartitionSpec
    rule = partial(derivatives, case.activation, xp, jax.scipy.special.erf)

    @jax.custom_jvp
    def sigma(z: Tensor) -> tuple[Tensor, ...]:
        return rule(z)[:3]

    @sigma.defjvp
    def _(primals: tuple[Tensor], tangents: tuple[Tensor]) -> tuple[tuple[Tensor, ...], ...]:
        values = rule(*primals)
        return values[:3], tuple(value * tangents[0] for value in values[1:])

    def pull_back(factors: tuple[Tensor, Tensor], seed: Tensor) -> tuple[Tensor, Tensor]:
        h, w = factors
        return seed @ w.T, jax.lax.optimization_barrier(h.T) @ seed

    product = jax.custom_vjp(lambda h, w: h @ w)
    product.defvjp(lambda h, w: (h @ w, (h, w)), pull_back)
    jet = partial(forward_jet, xp, sigma, stacked=stacked, product=product if transposed else operator.matmul)
    one_chunk = jax.value_and_grad(partial(_chunk_loss, case, jet))

    def scan(parameters: list[Tensor], chunks: tuple[Tensor, Tensor]) -> Any:
        def add(total: Any, chunk: tuple[Tensor, Tensor]) -> tuple[Any, None]:
            return jax.tree.map(xp.add, total, one_chunk(parameters, *chunk)), None

        zero = xp.zeros((), case.points.dtype), [xp.zeros_like(array) for array in parameters]
        total = jax.lax.scan(add, zero, chunks)[0]
        return jax.lax.psum(total, "cores") if sharded else total

    arguments = case.parameters, _chunks(case.points, chunk, jax.device_count() if sharded else 1)
    places = None
    if sharded:
        mesh, specs = jax.sharding.Mesh(jax.devices(), "cores"), (spec(), spec("cores"))
        scan = jax.shard_map(scan, mesh=mesh, in_specs=specs, out_specs=spec(), check_vma=False)
        places = tuple(jax.sharding.NamedSharding(mesh, each) for each in specs)
    compiled, arguments = jax.jit(scan), jax.device_put(arguments, places)
    return lambda: jax.block_until_ready(compiled(*arguments))


@cache
def _jax() -> Any:
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_num_cpu_devices", cores())
    return jax


def compile_step(case: Case, chunk: int = 2000, stacked: bool = False) -> Step:
    """`torch.compile`: the forward jet and its gradient as one graph, called chunk by chunk."""
    import torch

    def sigma(z: Tensor) -> tuple[Tensor, ...]:
        return derivatives(case.activation, torch, torch.erf, z)[:3]

    def jet(layers: Layers, channels: Channels, x: Tensor) -> list[Tensor]:
        return forward_jet(torch, sigma, layers, channels, x, stacked)

    def loss(parameters: list[Tensor], x: Tensor, weights: Tensor) -> Tensor:
        return _chunk_loss(case, jet, parameters, x, weights)

    def add(total: list[Tensor], parameters: list[Tensor], x: Tensor, weights: Tensor) -> list[Tensor]:
        gradients, value = torch.func.grad_and_value(loss)(parameters, x, weights)
        return [old + new for old, new in zip(total, [value, *gradients], strict=True)]

    torch.compiler.reset()  # after a few recompilations of one function, PyTorch would give up compiling it
    compiled = torch.compile(add, dynamic=False, fullgraph=True)
    parameters = [torch.tensor(array) for array in case.parameters]
    chunks = [(torch.tensor(x), torch.tensor(w)) for x, w in zip(*_chunks(case.points, chunk), strict=True)]
    zero = [parameters[0].new_zeros(()), *map(torch.zeros_like, parameters)]

    def step() -> tuple[Tensor, list[Tensor]]:
        total = zero
        for x, weights in chunks:
            total = compiled(total, parameters, x, weights)
        return total[0], total[1:]

    return step


# Nested reverse mode, as most PINN code has it.


def autograd_step(case: Case) -> Step:
    """PyTorch as it is usually written: `autograd.grad` for each derivative, on all points at once."""
    import torch

    sigma = {"gelu": torch.nn.functional.gelu, "tanh": torch.tanh, "sigmoid": torch.sigmoid, "sine": torch.sin}
    x = torch.tensor(case.points, requires_grad=True)
    parameters = [torch.tensor(array, requires_grad=True) for array in case.parameters]

    def jet(layers: Layers, channels: Channels) -> list[Tensor]:
        h = x
        for w, b in layers[:-1]:
            h = sigma[case.activation](torch.addmm(b, h, w))
        u = torch.addmm(layers[-1][1], h, layers[-1][0])[:, 0]

        def gradient(values: Tensor) -> Tensor:
            return torch.autograd.grad(values.sum(), x, create_graph=True)[0]

        first = gradient(u) if channels.first else x
        second = cache(lambda i: gradient(first[:, i]))
        return _rows(channels, u, lambda i: first[:, i], lambda i, j: second(i)[:, j])

    def step() -> tuple[Tensor, Sequence[Tensor]]:
        loss = case.squares(x, list(map(jet, case.regroup(parameters), case.channels, strict=True))).mean()
        return loss.detach(), torch.autograd.grad(loss, parameters, materialize_grads=True)

    return step


def deepxde_step(case: Case) -> Step:
    """DeepXDE on PyTorch: its own networks, derivatives and loss, with no optimizer update."""
    os.environ["DDE_BACKEND"] = "pytorch"
    import deepxde as dde
    import torch

    dde.config.set_default_float(case.points.dtype.name)

    class Fields(dde.nn.NN):
        def __init__(self) -> None:
            super().__init__()
            activation = "sin" if case.activation == "sine" else case.activation
            sizes = [[len(layers[0][0]), *(len(b) for _, b in layers)] for layers in case.networks]
            self.networks = torch.nn.ModuleList(dde.nn.FNN(each, activation, "zeros") for each in sizes)

        def forward(self, x: Tensor) -> Tensor:
            return torch.cat([network(x) for network in self.networks], dim=1)

    def jet(x: Tensor, u: Tensor, k: int, channels: Channels) -> list[Tensor]:
        return _rows(
            channels,
            u[:, k],
            lambda i: dde.grad.jacobian(u, x, i=k, j=i)[:, 0],
            lambda i, j: dde.grad.hessian(u, x, component=k, i=i, j=j)[:, 0],
        )

    def equations(x: Tensor, u: Tensor) -> list[Tensor]:
        r = case.residual(x, [jet(x, u, k, channels) for k, channels in enumerate(case.channels)])
        return [part[:, None] for part in (r if isinstance(r, tuple) else (r,))]

    box = dde.geometry.Hypercube(case.points.min(axis=0) - 1, case.points.max(axis=0) + 1)
    model = dde.Model(dde.data.PDE(box, equations, [], anchors=case.points), Fields())
    model.compile("adam", lr=1e-3, verbose=0)
    parameters = list(model.net.parameters())
    for parameter, array in zip(parameters, case.parameters, strict=True):
        parameter.data.copy_(torch.tensor(array.T))  # PyTorch keeps W as (outputs, inputs)

    def step() -> tuple[Tensor, Sequence[Tensor]]:
        loss = model.outputs_losses_train(model.data.train_x, None, None)[1].sum()
        return loss.detach(), [each.t() for each in torch.autograd.grad(loss, parameters, materialize_grads=True)]

    return step


def _rows(channels: Channels, u: Tensor, first: Any, second: Any) -> list[Tensor]:
    combined = [sum(a * second(i, j) for (i, j), a in row.items()) for row in channels.second]
    return [u, *map(first, channels.first), *combined]


# Timing and tuning.


class Peer(NamedTuple):
    """`options` lists the values to try for each keyword of `build`, the likeliest first."""

    title: str
    packages: tuple[str, ...]
    build: Callable[..., Step]
    options: Mapping[str, Sequence[Any]] = {}


PEERS = {
    "deepxde": Peer("DeepXDE on PyTorch", ("deepxde", "torch"), deepxde_step),
    "autograd": Peer("PyTorch autograd", ("torch",), autograd_step),
    "compile": Peer(
        "`torch.compile`, hand-written jet",
        ("torch",),
        compile_step,
        {"chunk": (2000, 1000, 4000), "stacked": (False, True)},
    ),
    "scan": Peer(
        "JAX, hand-written jet, on one device",
        ("jax",),
        partial(jax_step, sharded=False),
        {"chunk": (1024, 256, 512, 2048), "stacked": (False, True)},
    ),
    "jax": Peer(
        "JAX, hand-written jet, fully tuned",
        ("jax",),
        jax_step,
        {
            "chunk": (128, 32, 64, 256, 512, 1024, 2048),
            "stacked": (False, True),
            "transposed": (False, True),
            "sharded": (True, False),
        },
    ),
}


def median_seconds(step: Callable[[], object], seconds: float) -> float:
    """Return the median time of a step, over about `seconds` and at least five calls, after two to warm up."""
    step(), step()
    ticks = [time.perf_counter()]
    while len(ticks) <= 5 or ticks[-1] < ticks[0] + seconds:
        step()
        ticks.append(time.perf_counter())
    return float(np.median(np.diff(ticks)))


def tune(peer: Peer, case: Case, seconds: float = 0.5) -> tuple[Step, dict[str, Any]]:
    """Return the peer's fastest step and its options. One option is varied at a time, keeping the best so far."""
    best = {name: values[0] for name, values in peer.options.items()}
    least = median_seconds(peer.build(case, **best), seconds) if best else math.inf
    for name, values in peer.options.items():
        for value in values[1:]:
            taken = median_seconds(peer.build(case, **best | {name: value}), seconds)
            if taken < least:
                least, best = taken, best | {name: value}
    return peer.build(case, **best), best


def cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def environment(avx2: bool = False) -> dict[str, str]:
    """Return the variables for a peer's process: ours, without what would slow a peer, and with what speeds it up."""
    variables = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    # Otherwise glibc hands each large temporary back to the system, and PyTorch pays for its pages at every step.
    variables |= {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**32)}
    if not avx2:
        return variables | {"XLA_FLAGS": "--xla_cpu_prefer_vector_width=512"}
    return variables | {
        # XLA's YNNPACK kernels ignore the limit and use AVX-512, so its other matrix product has to stand in.
        "XLA_FLAGS": "--xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type=",
        "ATEN_CPU_CAPABILITY": "avx2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "TORCHINDUCTOR_CPP_MARCH": "haswell",
        "OPENBLAS_CORETYPE": "Haswell",
    }

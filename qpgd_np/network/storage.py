"""The arrays that kernels work in: the weights padded to whole vectors, and the tape."""

import math
from typing import NamedTuple

import numpy as np

from qpgd_np.network.channels import Channels
from qpgd_np.network.jit import kernel
from qpgd_np.network.matmul import ROWS
from qpgd_np.network.vectors import Array

TILE_BYTES = 24 * 1024  # of one jet, so that all that a layer touches stays in the nearest caches
LEAST_TILE_ROWS = 48  # fewer, and a wide layer spends its time fetching weights


class Weights(NamedTuple):
    """A network's parameters as kernels want them. Every layer is padded with zeros to one width."""

    w: Array  # (layers, width + 1, width): W, then b in the last row. The output layer holds Wᵀ.
    transposed: Array  # (layers, width + 1, width): each hidden layer's Wᵀ
    sizes: Array  # the true number of inputs, of units in each hidden layer, and of outputs
    codes: Array  # each hidden layer's activation
    runs: Array  # where θ goes: each row is (start in θ, start in the flattened `w`, length)


class Tape(NamedTuple):
    """What the forward sweep leaves for the backward one, and room for both to work. One thread uses it."""

    h: Array  # (tiles, hidden layers + 1, channels, points, width): each layer's input
    slope: Array  # (tiles, hidden layers, channels, points, width): see `layers.activate`
    z_bar: Array  # (hidden layers, channels, points, width), for one tile
    work: Array  # (channels, points, width): z going forward, h̄ going back
    u: Array  # (channels, points, outputs): the output going forward, ū going back
    w_bar: Array  # the gradient, laid out like `Weights.w`
    pairs: Array  # the channels (L, i, j) of each aᵢⱼ
    a: Array

    @property
    def room(self) -> int:
        """How many points it holds."""
        return int(self.h.shape[0] * self.h.shape[3])


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def round_up(number: float, multiple: int) -> int:
    """Return the least multiple that is no smaller than the number."""
    return math.ceil(number / multiple) * multiple


def new_tape(layout: Array, outputs: int, channels: Channels, points: int, whole: bool) -> Tape:
    """Return a tape for so many points, and for weights laid out like `layout`. Unless `whole`, it has one tile."""
    hidden, width, dtype, count = len(layout) - 1, layout.shape[2], layout.dtype, len(channels)
    most = round_up(max(TILE_BYTES / layout[0, 0].nbytes, LEAST_TILE_ROWS) / count, ROWS)
    tiles = math.ceil(points / most)
    jet = (count, round_up(points / tiles, ROWS), width)
    tiles = tiles if whole else 1

    h = aligned((tiles, hidden + 1, *jet), dtype)
    for channel, axis in enumerate(channels.first, start=1):
        h[:, 0, channel, :, axis] = 1  # the jet of the input itself: ∂xᵢ/∂xᵢ = 1, and no second derivative

    a: dict[tuple[int, int, int], float] = {}
    for channel, row in enumerate(channels.second, start=1 + len(channels.first)):
        for axes, coefficient in row.items():
            i, j = (1 + channels.first.index(axis) for axis in axes)
            for pair in (channel, i, j), (channel, j, i):  # half each way makes aᵢⱼ symmetric
                a[pair] = a.get(pair, 0.0) + coefficient / 2

    return Tape(
        h=h,
        slope=aligned((tiles, hidden, *jet), dtype),
        z_bar=aligned((hidden, *jet), dtype),
        work=aligned(jet, dtype),
        u=aligned((*jet[:2], outputs), dtype),
        w_bar=aligned(layout.shape, dtype),
        pairs=np.array(list(a), np.uint32).reshape(-1, 3),
        a=np.array(list(a.values()), dtype),
    )


@kernel
def pack(theta: Array, weights: Weights) -> None:
    """Copy θ into its places."""
    w = weights.w.reshape(weights.w.size)
    for run in range(len(weights.runs)):
        in_theta, in_w = weights.runs[run, 0], weights.runs[run, 1]
        for k in range(weights.runs[run, 2]):
            w[in_w + k] = theta[in_theta + k]
    for layer in range(1, len(weights.codes)):
        for first in range(0, weights.sizes[layer], 16):  # in strips, which stay in the cache
            strip, target = weights.w[layer, first : min(first + 16, weights.sizes[layer])], weights.transposed[layer]
            for j in range(weights.sizes[layer + 1]):
                row = target[j, first:]
                for i in range(len(strip)):
                    row[i] = strip[i, j]

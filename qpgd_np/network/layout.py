"""Where a network's parameters lie: layer after layer in θ, and padded to whole vectors for the kernels."""

import math
from itertools import pairwise

import numpy as np

from qpgd_np.network import activations
from qpgd_np.network.fourier import fourier_layer
from qpgd_np.network.options import MLP
from qpgd_np.network.storage import Weights, aligned, round_up
from qpgd_np.network.vectors import REGISTER_BYTES, Array

ACTIVATION_WORK = 16  # an activation takes about as long as this many multiply-adds


class Layout:
    """The shape of one network.

    Attributes
    ----------
    shapes
        (fan-in, fan-out) of each trained layer. Fourier features are one more layer, before these.
    blank
        The kernels' weights with everything in place but θ.
    work, tape_bytes
        What one channel of one point costs, in multiply-adds and in memory.
    """

    def __init__(self, options: MLP, inputs: int, outputs: int) -> None:
        assert options.hidden is not None
        dtype, fixed = np.dtype(options.dtype), 1 if options.fourier else 0
        hidden = [round_up(options.hidden[0], 2)] * fixed + list(options.hidden)
        codes = [activations.SINE] * fixed + [activations.code(options.activation, dtype.name)] * len(options.hidden)
        sizes = [inputs, *hidden, outputs]
        width = round_up(max(sizes), REGISTER_BYTES // dtype.itemsize)
        w = np.zeros((len(sizes) - 1, width + 1, width), dtype)
        if options.fourier:
            w[0, :inputs, : hidden[0]], w[0, -1, : hidden[0]] = fourier_layer(inputs, hidden[0], options.fourier)

        self.shapes = list(pairwise(sizes))[fixed:]
        self.blank = Weights(w, w, np.array(sizes), np.array(codes), _runs(w.shape, sizes, fixed))
        self.work = width * (sum(hidden[:-1]) + ACTIVATION_WORK * len(hidden))
        self.tape_bytes = 2 * len(hidden) * width * dtype.itemsize

    def new_weights(self) -> Weights:
        """Return a copy of `blank` to pack a θ into."""
        w, transposed = aligned((2, *self.blank.w.shape), self.blank.w.dtype)
        w[:] = self.blank.w
        return self.blank._replace(w=w, transposed=transposed)


def _runs(shape: tuple[int, ...], sizes: list[int], first_layer: int) -> Array:
    """Return `Weights.runs` for a `Weights.w` of this shape, when θ begins with `first_layer`."""
    index = np.arange(math.prod(shape)).reshape(shape)
    matrices = [*index[:-1], index[-1].T]
    layers = [
        np.append(matrices[layer][:fan_in, :fan_out], index[layer, -1, :fan_out])
        for layer, (fan_in, fan_out) in enumerate(pairwise(sizes))
    ]
    places = np.concatenate(layers[first_layer:])
    starts = np.flatnonzero(np.diff(places, prepend=-2) != 1)
    return np.column_stack([starts, places[starts], np.diff(starts, append=len(places))]).astype(np.uint64)

"""The sweeps through the layers, one tile of points at a time so that the work stays in the cache.

These are the kernels that Python calls. Jets come and go with shape (outputs, channels, points).
"""

from qpgd_np.network import layers
from qpgd_np.network.jit import compiled, inlined, kernel
from qpgd_np.network.storage import Tape, Weights
from qpgd_np.network.vectors import Array, rows


@kernel
def forward(weights: Weights, tape: Tape, x: Array, jets: Array) -> None:
    """Fill `jets` with the outputs and their derivatives at the points x."""
    for tile, start in enumerate(range(0, len(x), tape.u.shape[1])):
        _advance(weights, tape, tile, x, start, jets)


@kernel
def backward(weights: Weights, tape: Tape, seeds: Array, gradient: Array) -> None:
    """Add ∂(Σ seeds·jets)/∂θ to `gradient`, for the jets of the tape's last forward sweep."""
    _clear(tape.w_bar)
    for tile, start in enumerate(range(0, seeds.shape[2], tape.u.shape[1])):
        _reverse(weights, tape, tile, seeds, start)
        _accumulate(weights, tape, tile)
    _unpack(tape.w_bar, weights.runs, gradient)


@kernel
def round_trip(
    weights: Weights, tape: Tape, x: Array, jets: Array, r: Array, gain: float, seeds: Array, gradient: Array
) -> None:
    """`forward` and `backward` for a residual that is linear in the first output's jet, and ∂loss/∂r = gain·r.

    `r` comes as the residual of a zero jet and `seeds` as ∂r/∂jet, and both are completed here. Each tile goes back
    as soon as it has gone forward, so the tape never leaves the core's own cache.
    """
    size = tape.u.shape[1]
    _clear(tape.w_bar)
    for start in range(0, len(x), size):
        _advance(weights, tape, 0, x, start, jets)
        for point in range(start, min(start + size, len(x))):
            for c in range(jets.shape[1]):
                r[point] += seeds[0, c, point] * jets[0, c, point]
            for c in range(jets.shape[1]):
                seeds[0, c, point] *= gain * r[point]
        _reverse(weights, tape, 0, seeds, start)
        _accumulate(weights, tape, 0)
    _unpack(tape.w_bar, weights.runs, gradient)


@kernel
def jacobian(weights: Weights, tape: Tape, seeds: Array, matrix: Array, column: int) -> None:
    """Like `backward`, but add each point's gradient to its own row of `matrix`, from `column` on."""
    size = tape.u.shape[1]
    for tile, start in enumerate(range(0, seeds.shape[2], size)):
        h = tape.h[tile]
        _reverse(weights, tape, tile, seeds, start)
        for point in range(min(size, seeds.shape[2] - start)):
            _clear(tape.w_bar)
            for layer in range(len(tape.z_bar)):
                w_bar, b_bar = tape.w_bar[layer, : weights.sizes[layer]], tape.w_bar[layer, -1]
                layers.linear_gradient(h[layer, :, point], tape.z_bar[layer, :, point], 1, w_bar, b_bar)
            layers.output_gradient(
                h[-1, :, point], tape.u[:, point], 1, tape.w_bar[-1, : len(seeds)], tape.w_bar[-1, -1]
            )
            _unpack(tape.w_bar, weights.runs, matrix[start + point, column:])


@compiled
def _advance(weights: Weights, tape: Tape, tile: int, x: Array, start: int, jets: Array) -> None:
    """Take the points from `start` on through the layers, and record them in this tile of the tape."""
    w, z, h, slope = weights.w, tape.work, tape.h[tile], tape.slope[tile]
    points = min(z.shape[1], len(x) - start)
    for point in range(z.shape[1]):
        for axis in range(x.shape[1]):
            h[0, 0, point, axis] = x[start + point, axis] if point < points else 0.0
    for layer in range(len(slope)):
        layers.linear(h[layer], w[layer, : weights.sizes[layer]], w[layer, -1], z)
        layers.activate(weights.codes[layer], tape.pairs, tape.a, z, h[layer + 1], slope[layer])
    layers.output(h[-1], w[-1], w[-1, -1], tape.u)
    for o in range(jets.shape[0]):
        for c in range(jets.shape[1]):
            for point in range(points):
                jets[o, c, start + point] = tape.u[c, point, o]


@compiled
def _reverse(weights: Weights, tape: Tape, tile: int, seeds: Array, start: int) -> None:
    """Carry the seeds of those points back to every layer's z̄."""
    u_bar, h_bar, slope = tape.u, tape.work, tape.slope[tile]
    for o in range(seeds.shape[0]):
        for c in range(seeds.shape[1]):
            for point in range(u_bar.shape[1]):
                u_bar[c, point, o] = seeds[o, c, start + point] if start + point < seeds.shape[2] else 0.0
    layers.linear_reverse(u_bar, weights.w[-1, : len(seeds)], h_bar)
    for layer in range(len(slope) - 1, -1, -1):
        layers.activate_reverse(tape.pairs, tape.a, slope[layer], h_bar, tape.z_bar[layer])
        if layer > 0:
            layers.linear_reverse(tape.z_bar[layer], weights.transposed[layer, : weights.sizes[layer + 1]], h_bar)


@compiled
def _accumulate(weights: Weights, tape: Tape, tile: int) -> None:
    """Add the tile's share to every layer's W̄ and b̄."""
    h, (_, size, outputs) = tape.h[tile], tape.u.shape
    for layer in range(len(tape.z_bar)):
        w_bar, b_bar = tape.w_bar[layer, : weights.sizes[layer]], tape.w_bar[layer, -1]
        layers.linear_gradient(rows(h[layer]), rows(tape.z_bar[layer]), size, w_bar, b_bar)
    layers.output_gradient(rows(h[-1]), rows(tape.u), size, tape.w_bar[-1, :outputs], tape.w_bar[-1, -1])


@inlined
def _clear(array: Array) -> None:
    entries = array.reshape(array.size)
    for k in range(len(entries)):
        entries[k] = 0


@inlined
def _unpack(w_bar: Array, runs: Array, gradient: Array) -> None:
    entries = w_bar.reshape(w_bar.size)
    for run in range(len(runs)):
        in_theta, in_w = runs[run, 0], runs[run, 1]
        for k in range(runs[run, 2]):
            gradient[in_theta + k] += entries[in_w + k]

"""The multilayer perceptron: from θ and points to jets, and from the jets' seeds back to a gradient."""

import numpy as np

from qpgd_np.network import storage, sweeps
from qpgd_np.network.channels import Channels
from qpgd_np.network.layout import Layout
from qpgd_np.network.options import MLP, PAPER
from qpgd_np.network.storage import Tape, Weights
from qpgd_np.network.vectors import Array


class Network:
    """A function from `inputs` numbers to `outputs` numbers. θ lists W, row by row, and then b, for each layer.

    >>> from qpgd_np.network.channels import laplacian
    >>> network = Network(MLP(hidden=(1,), activation="sine", dtype="float64"), inputs=1)
    >>> weights = network.pack(np.array([2.0, 0.0, 1.0, 0.0]))  # u = sin 2x
    >>> tape = network.tape(laplacian(1), points=1)
    >>> network.forward(weights, tape, np.array([[np.pi / 12]])).round(3).ravel()  # u, u′ and u″
    array([ 0.5  ,  1.732, -2.   ])
    """

    def __init__(self, options: MLP, inputs: int, outputs: int = 1) -> None:
        self.options, self.inputs, self.outputs = options.completed(PAPER), inputs, outputs
        self.layout = Layout(self.options, inputs, outputs)
        self.size = sum((fan_in + 1) * fan_out for fan_in, fan_out in self.layout.shapes)

    def initial(self, rng: np.random.Generator, gain: float = 1.0) -> Array:
        """Draw θ: Glorot's normal weights. A layer that sees the inputs gets `gain` times those, and random biases."""
        parts = []
        for layer, (fan_in, fan_out) in enumerate(self.layout.shapes):
            w, b = rng.normal(0, np.sqrt(2 / (fan_in + fan_out)), fan_in * fan_out), np.zeros(fan_out)
            if layer == 0 and not self.options.fourier:
                w, b = gain * w, rng.uniform(-1, 1, fan_out)  # with no bias, every unit would bend at the origin
            parts += [w, b]
        return np.concatenate(parts)

    def pack(self, theta: Array, into: Weights | None = None) -> Weights:
        """Return θ as the kernels want it, reusing the arrays of `into` if that is given."""
        if theta.shape != (self.size,):
            raise ValueError(f"This network has {self.size} parameters, but θ has shape {theta.shape}.")
        weights = into or self.layout.new_weights()
        storage.pack(theta.astype(np.float64), weights)
        return weights

    def tape(self, channels: Channels, points: int, whole: bool = True) -> Tape:
        """Return a tape for these derivatives at so many points. `round_trip` does not need a `whole` one."""
        if not set(channels.first) <= set(range(self.inputs)):
            raise ValueError(f"A network of {self.inputs} inputs has no derivative along the axes {channels.first}.")
        return storage.new_tape(self.layout.blank.w, self.outputs, channels, points, whole)

    def forward(self, weights: Weights, tape: Tape, x: Array) -> Array:
        """Return the jets at the points x, with shape (outputs, channels, points), and record the tape."""
        if x.shape[1] != self.inputs or len(x) > tape.room:
            raise ValueError(f"Expected up to {tape.room} points of {self.inputs} coordinates, not shape {x.shape}.")
        jets = np.empty((self.outputs, len(tape.u), len(x)))
        sweeps.forward(weights, tape, x.astype(np.float64, order="C"), jets)
        return jets

    def backward(self, weights: Weights, tape: Tape, seeds: Array, gradient: Array) -> None:
        """Add ∂loss/∂θ to `gradient`, where `seeds` is ∂loss/∂jets for the jets last recorded on the tape."""
        self._check(tape, seeds, len(gradient))
        sweeps.backward(weights, tape, seeds, gradient)

    def round_trip(
        self, weights: Weights, tape: Tape, x: Array, r: Array, gain: float, seeds: Array, gradient: Array
    ) -> Array:
        """`forward` and `backward` at once, and faster, for a linear residual: see `sweeps.round_trip`."""
        jets = np.empty((self.outputs, len(tape.u), len(r)))
        if x.shape != (len(r), self.inputs) or seeds.shape != jets.shape or len(gradient) < self.size:
            raise ValueError(f"The points {x.shape}, seeds {seeds.shape} and residuals {r.shape} do not match.")
        sweeps.round_trip(weights, tape, x.astype(np.float64, order="C"), jets, r, gain, seeds, gradient)
        return jets

    def jacobian(self, weights: Weights, tape: Tape, seeds: Array, matrix: Array, column: int = 0) -> None:
        """Add ∂rₚ/∂θ to row p of `matrix`, from `column` on, where `seeds[..., p]` is ∂rₚ/∂jets."""
        self._check(tape, seeds, matrix.shape[1] - column if len(matrix) >= seeds.shape[2] else 0)
        sweeps.jacobian(weights, tape, seeds, matrix, column)

    def _check(self, tape: Tape, seeds: Array, columns: int) -> None:
        """Kernels trust their indices, so a wrong shape must stop here."""
        if seeds.shape[:2] != (self.outputs, len(tape.u)) or seeds.shape[2] > tape.room or columns < self.size:
            raise ValueError(f"Seeds of shape {seeds.shape} do not match the tape, or the result has no room for θ.")

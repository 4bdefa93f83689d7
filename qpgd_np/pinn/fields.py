"""What θ means: a network for each field, the coefficients of their given functions, and the unknown numbers."""

import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qpgd_np.law.protocols import Vector
from qpgd_np.network.mlp import Network
from qpgd_np.network.options import MLP
from qpgd_np.network.storage import Tape, Weights
from qpgd_np.pinn.networks import first_gain
from qpgd_np.pinn.problem import NumericProblem
from qpgd_np.pinn.term import Array, Read, Residual


class Sweep(NamedTuple):
    """The reads of one chunk of points. It is good until the same thread makes the same reads again."""

    reads: Sequence[Read]
    jets: list[Array]  # each (channels, points)
    tapes: list[Tape]
    bases: list[Array | None]  # each (functions, channels, points)


class Fields:
    """Evaluates a problem's fields at the θ last loaded, and carries partial derivatives back to θ.

    θ holds each field's weights and then its basis' coefficients, and ends with the unknowns.
    """

    def __init__(self, problem: NumericProblem, options: MLP) -> None:
        self.problem, self.options = problem, options
        self.networks = {name: Network(options, len(field.coordinates)) for name, field in problem.fields.items()}
        self.weight_slices: dict[str, slice] = {}
        self.basis_slices: dict[str, slice] = {}
        end = 0
        for name, field in problem.fields.items():
            middle = end + self.networks[name].size
            self.weight_slices[name] = slice(end, middle)
            end = middle + len(field.basis or ())
            self.basis_slices[name] = slice(middle, end)
        self.unknown_indices = {name: end + k for k, name in enumerate(problem.unknowns)}
        self.size = end + len(problem.unknowns)
        self._weights: dict[str, Weights] = {}
        self._thread = threading.local()

    def initial(self, rng: np.random.Generator, gain: float = 1.0) -> Vector:
        """Draw a θ to start from. `gain` multiplies each field's own."""
        theta = np.zeros(self.size)
        for name, network in self.networks.items():
            own = first_gain(self.options, self.problem.fields[name])
            theta[self.weight_slices[name]] = network.initial(rng, gain * own)
        for name, index in self.unknown_indices.items():
            theta[index] = self.problem.unknowns[name].start
        return theta

    def unknowns_at(self, theta: Vector) -> dict[str, float]:
        """Return the unknown numbers, in the user's units."""
        return {name: self.problem.unknowns[name].value(theta[index]) for name, index in self.unknown_indices.items()}

    def load(self, theta: Vector) -> None:
        """Evaluate at this θ from now on."""
        self.theta, self.unknowns = theta, self.unknowns_at(theta)
        for name, network in self.networks.items():
            self._weights[name] = network.pack(theta[self.weight_slices[name]], into=self._weights.get(name))

    def forward(self, reads: Sequence[Read], points: Array) -> Sweep:
        """Return the jets of each read at a chunk of points."""
        sweep = Sweep(reads, [], [], [])
        for position, read in enumerate(reads):
            network, basis = self.networks[read.field], self.problem.fields[read.field].basis
            inputs = read.at(points) if read.at else points[:, : network.inputs]
            tape = self._tape(position, read, len(points))
            jet = network.forward(self._weights[read.field], tape, inputs)[0]
            functions = basis.jets(inputs, read.channels) if basis else None
            if functions is not None:
                jet += np.einsum("f,fcp->cp", self.theta[self.basis_slices[read.field]], functions)
            sweep.jets.append(jet)
            sweep.tapes.append(tape)
            sweep.bases.append(functions)
        return sweep

    def backward(self, sweep: Sweep, residual: Residual, by_r: Array, gradient: Vector) -> None:
        """Add Σ by_r·∂r/∂θ to `gradient`. With by_r = ∂loss/∂r, that is the chunk's share of the loss's gradient."""
        for name, tape, functions, seeds in _seeds(sweep, residual, by_r):
            self.networks[name].backward(self._weights[name], tape, seeds, gradient[self.weight_slices[name]])
            if functions is not None:
                gradient[self.basis_slices[name]] += np.einsum("fcp,cp->f", functions, seeds[0])
        for index, partial in self._by_entries(residual, by_r):
            gradient[index] += partial.sum()

    def jacobian(self, sweep: Sweep, residual: Residual, scale: Array, matrix: Array) -> None:
        """Add scale·∂r/∂θ to `matrix`, which has one row for each point and at least one column for each entry of θ."""
        for name, tape, functions, seeds in _seeds(sweep, residual, scale):
            self.networks[name].jacobian(self._weights[name], tape, seeds, matrix, self.weight_slices[name].start)
            if functions is not None:
                matrix[:, self.basis_slices[name]] += np.einsum("fcp,cp->pf", functions, seeds[0])
        for index, partial in self._by_entries(residual, scale):
            matrix[:, index] += partial

    def _by_entries(self, residual: Residual, by_r: Array) -> Iterator[tuple[int, Array]]:
        for name, partial in residual.by_unknowns.items():
            index = self.unknown_indices[name]
            yield index, by_r * (partial * self.problem.unknowns[name].slope(self.theta[index]))

    def _tape(self, position: int, read: Read, points: int) -> Tape:
        """Return this thread's tape for a read. Making a new one for every chunk would take longer than using it."""
        tapes, key = vars(self._thread).setdefault("tapes", {}), (position, id(read))
        if key not in tapes or tapes[key][0].room < points:
            tapes[key] = self.networks[read.field].tape(read.channels, points), read  # holding it keeps its id taken
        return tapes[key][0]


def _seeds(sweep: Sweep, residual: Residual, by_r: Array) -> Iterator[tuple[str, Tape, Array | None, Array]]:
    """The chain rule through the residual: the seed of a jet is by_r·∂r/∂jet."""
    for read, jet, tape, functions, by_jet in zip(*sweep, residual.by_jets, strict=True):
        seeds = np.zeros((1, *jet.shape))
        for channel, partial in by_jet.items():
            np.multiply(by_r, partial, out=seeds[0, channel])
        yield read.field, tape, functions, seeds

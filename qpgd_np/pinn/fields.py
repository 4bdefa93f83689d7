"""What θ means: a network for each field, the coefficients of their given functions, and the unknown numbers."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qpgd_np.law.protocols import Vector
from qpgd_np.network.mlp import Network
from qpgd_np.network.options import MLP
from qpgd_np.network.storage import Tape, Weights
from qpgd_np.pinn.networks import first_gain
from qpgd_np.pinn.problem import NumericProblem
from qpgd_np.pinn.term import Array, Read, Residual, Term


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
            inputs, functions = self._inputs(read, points)
            tape = self._tape(position, read, len(points))
            jet = self.networks[read.field].forward(self._weights[read.field], tape, inputs)[0]
            if functions is not None:
                jet += self._combined(read, functions)
            sweep.jets.append(jet)
            sweep.tapes.append(tape)
            sweep.bases.append(functions)
        return sweep

    def backward(self, sweep: Sweep, residual: Residual, by_r: Array, gradient: Vector) -> None:
        """Add Σ by_r·∂r/∂θ to `gradient`. With by_r = ∂loss/∂r, that is the chunk's share of the loss's gradient."""
        for name, tape, functions, seeds in _each_read(sweep, residual, by_r):
            self.networks[name].backward(self._weights[name], tape, seeds, gradient[self.weight_slices[name]])
            self._to_basis(name, functions, seeds, gradient)
        self._to_unknowns(residual, by_r, gradient)

    def round_trip(self, term: Term, points: Array, gain: float, gradient: Vector) -> Array:
        """Return r of a linear term with one read, and add Σ gain·r·∂r/∂θ to `gradient`, in one call of a kernel."""
        (read,) = term.reads
        name, (inputs, functions) = read.field, self._inputs(read, points)
        given = np.zeros((len(read.channels), len(points))) if functions is None else self._combined(read, functions)
        residual = term.residual(points, [given], self.unknowns)
        r, seeds = residual.value.astype(np.float64), _seeds(given, residual.by_jets[0], 1.0)
        tape, own = self._tape(None, read, len(points)), gradient[self.weight_slices[name]]
        jets = self.networks[name].round_trip(self._weights[name], tape, inputs, r, gain, seeds, own)
        self._to_basis(name, functions, seeds, gradient)
        if residual.by_unknowns:  # these partial derivatives may depend on the jet
            self._to_unknowns(term.residual(points, [given + jets[0]], self.unknowns), gain * r, gradient)
        return r

    def jacobian(self, sweep: Sweep, residual: Residual, scale: Array, matrix: Array) -> None:
        """Add scale·∂r/∂θ to `matrix`, which has one row for each point and at least one column for each entry of θ."""
        for name, tape, functions, seeds in _each_read(sweep, residual, scale):
            self.networks[name].jacobian(self._weights[name], tape, seeds, matrix, self.weight_slices[name].start)
            if functions is not None:
                matrix[:, self.basis_slices[name]] += np.einsum("fcp,cp->pf", functions, seeds[0])
        for index, partial in self._by_entries(residual, scale):
            matrix[:, index] += partial

    def _inputs(self, read: Read, points: Array) -> tuple[Array, Array | None]:
        """Return the network's inputs, and the jets of the field's basis there if it has one."""
        inputs = read.at(points) if read.at else points[:, : self.networks[read.field].inputs]
        basis = self.problem.fields[read.field].basis
        return inputs, basis.jets(inputs, read.channels) if basis else None

    def _combined(self, read: Read, functions: Array) -> Array:
        return np.einsum("f,fcp->cp", self.theta[self.basis_slices[read.field]], functions)

    def _to_basis(self, name: str, functions: Array | None, seeds: Array, gradient: Vector) -> None:
        if functions is not None:
            gradient[self.basis_slices[name]] += np.einsum("fcp,cp->f", functions, seeds[0])

    def _to_unknowns(self, residual: Residual, by_r: Array, gradient: Vector) -> None:
        for index, partial in self._by_entries(residual, by_r):
            gradient[index] += partial.sum()

    def _by_entries(self, residual: Residual, by_r: Array) -> Iterator[tuple[int, Array]]:
        for name, partial in residual.by_unknowns.items():
            index = self.unknown_indices[name]
            yield index, by_r * (partial * self.problem.unknowns[name].slope(self.theta[index]))

    def _tape(self, position: int | None, read: Read, points: int) -> Tape:
        """Return this thread's tape for a read, or with no position for its round trip. A new one is slow to make."""
        tapes, key = vars(self._thread).setdefault("tapes", {}), (position, id(read))
        if key not in tapes or tapes[key][1] < points:
            tape = self.networks[read.field].tape(read.channels, points, whole=position is not None)
            tapes[key] = tape, points, read  # holding the read keeps its id taken
        return tapes[key][0]


def _each_read(sweep: Sweep, residual: Residual, by_r: Array) -> Iterator[tuple[str, Tape, Array | None, Array]]:
    for read, jet, tape, functions, by_jet in zip(*sweep, residual.by_jets, strict=True):
        yield read.field, tape, functions, _seeds(jet, by_jet, by_r)


def _seeds(jet: Array, by_jet: Mapping[int, Array | float], by_r: Array | float) -> Array:
    """The chain rule through the residual: the seed of a jet is by_r·∂r/∂jet."""
    seeds = np.zeros((1, *jet.shape))
    for channel, partial in by_jet.items():
        np.multiply(by_r, partial, out=seeds[0, channel])
    return seeds

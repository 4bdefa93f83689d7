"""Functions that a smooth network cannot make: those of a solution near a corner, or where its boundary value jumps.

They join a field as its `basis`. Each solves the leading part of the equation exactly, so only the boundary
values have a say in its coefficient.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import erfc

from qpgd_np.network.channels import Channels
from qpgd_np.pinn.problem import Basis
from qpgd_np.pinn.term import Array


@dataclass(frozen=True)
class Wedge:
    """Harmonic functions about a corner of a 2-D region: the angle Im log ζ if `jumps`, and Re ζᵃ and Im ζᵃ.

    Attributes
    ----------
    position
        The corner, in the network's inputs ξ.
    axes
        ζ = axes·(ξ − position). They make the equation's second derivatives a Laplacian, and turn the negative real
        axis, where the functions are cut, out of the region.
    powers
        The exponents a.
    gap
        If the negative axis enters the region again, the cut ends at ζ = −gap, and ζ/(1 + ζ/gap) replaces ζ.
    """

    position: tuple[float, float]
    axes: tuple[complex, complex]
    jumps: bool = True
    powers: tuple[float, ...] = ()
    gap: float = np.inf

    def __len__(self) -> int:
        return self.jumps + 2 * len(self.powers)

    def jets(self, inputs: Array, channels: Channels) -> Array:
        zeta = (inputs[:, 0] - self.position[0]) * self.axes[0] + (inputs[:, 1] - self.position[1]) * self.axes[1]
        zeta[zeta == 0] = 1e-100
        mapped = zeta / (1 + zeta / self.gap) if self.gap < np.inf else zeta
        log = np.log(np.abs(mapped)) + 1j * np.arctan2(mapped.imag, mapped.real)
        slope = bend = log
        if channels.first:  # the first and second derivatives of `log` by ζ
            near, far = 1 / zeta, 1 / (zeta + self.gap) if self.gap < np.inf else 0.0
            slope, bend = near - far, far * far - near * near
        rows = [self._jet(log, slope, bend, channels).imag] if self.jumps else []
        for a in self.powers:
            f = np.exp(a * log)
            jet = self._jet(f, a * slope * f, a * (bend + a * slope * slope) * f, channels)
            rows += [jet.real, jet.imag]
        return np.array(rows)

    def _jet(self, f: Array, slope: Array, bend: Array, channels: Channels) -> Array:
        axes = self.axes
        seconds = [sum(a * axes[i] * axes[j] for (i, j), a in row.items()) for row in channels.second]
        # Rounding must not leave a trace of the Laplacian, since `bend` has no bound.
        seconds = [a if abs(a) > 1e-12 * abs(axes[0] * axes[1]) else 0.0 for a in seconds]
        return np.array([f, *(axes[i] * slope for i in channels.first), *(a * bend for a in seconds)])


@dataclass(frozen=True)
class Front:
    """erfc(x/√(4Dt)) for each of the `diffusivities`: how a jump at x = t = 0 spreads under u_t = D·u_xx.

    x is input `axis`, less the position and times `sign`, and t is the other input, less the position.
    """

    position: tuple[float, float]
    axis: int
    sign: float
    diffusivities: tuple[float, ...]

    def __len__(self) -> int:
        return len(self.diffusivities)

    def jets(self, inputs: Array, channels: Channels) -> Array:
        space, time = self.axis, 1 - self.axis
        x, t = self.sign * (inputs[:, space] - self.position[space]), inputs[:, time] - self.position[time]
        begun, t = t > 1e-12, np.maximum(t, 1e-12)
        by_x = (4 * np.array(self.diffusivities)[:, None] * t) ** -0.5
        eta = np.where(begun, np.clip(x * by_x, -25, 25), np.where(x > -1e-9, 25.0, -25.0))
        rows = [erfc(eta)]
        if channels.first:
            slope = -2 / np.sqrt(np.pi) * np.exp(-eta * eta)
            first = {space: self.sign * by_x, time: -eta / (2 * t)}  # of η
            second = {1: -first[space] / (2 * t), 2: 0.75 * eta / (t * t), 0: 0.0}  # by the number of t's
            rows += [slope * first[i] for i in channels.first]
            rows += [
                slope
                * sum(a * (second[(i, j).count(time)] - 2 * eta * first[i] * first[j]) for (i, j), a in row.items())
                for row in channels.second
            ]
        return np.stack(rows, axis=1)


@dataclass(frozen=True)
class Joined:
    """Several bases as one."""

    parts: Sequence[Basis]

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def jets(self, inputs: Array, channels: Channels) -> Array:
        return np.concatenate([part.jets(inputs, channels) for part in self.parts])

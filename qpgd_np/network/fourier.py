"""Fourier features: a first layer of sines whose weights are never trained."""

from statistics import NormalDist

import numpy as np

from qpgd_np.network.vectors import Array


def fourier_layer(inputs: int, features: int, periods: float) -> tuple[Array, Array]:
    """Return W and b for which sin(x·W + b) is sines and cosines in pairs, with normally spread frequencies.

    The frequencies come from Roberts' low-discrepancy sequence. They have no gaps, and need no seed to be rebuilt.
    """
    golden = 2.0
    for _ in range(60):  # the root of xᵈ⁺¹ = x + 1
        golden = (1 + golden) ** (1 / (inputs + 1))
    pair = 1 + np.arange(features) // 2
    uniform = (0.5 + np.outer(golden ** -np.arange(1.0, inputs + 1), pair)) % 1
    uniform[0] = (1 + uniform[0]) / 2  # one half-space is enough, since −ω gives the same pair as ω
    return np.pi * periods * np.vectorize(NormalDist().inv_cdf)(uniform), np.pi / 2 * (np.arange(features) % 2)

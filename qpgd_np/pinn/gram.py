"""JᵀJ on all cores. Most of Gauss-Newton's time goes here.

It is cut into square tiles. One thread computes a tile, in a fixed order, so the number of threads changes no bit.
"""

import math
from functools import partial

import numpy as np

from qpgd_np.law.least_squares import Matrix
from qpgd_np.network.jit import kernel
from qpgd_np.network.matmul import matmul
from qpgd_np.network.storage import aligned
from qpgd_np.network.threads import in_parallel
from qpgd_np.pinn.term import Array

TILE = 32
DEPTH = 128  # rows of J at a time: DEPTH × TILE numbers stay in the nearest cache
STRIPE = 2  # columns of tiles in one thread's job
FLOAT = np.dtype(np.float64)


def tiles(size: int) -> int:
    """Return how many tiles cover so many columns."""
    return math.ceil(size / TILE)


def new_panels(rows: int, size: int) -> Array:
    """Return room for rows of J, with shape (tiles, rows, TILE), so that each column of tiles is contiguous."""
    return aligned((tiles(size), rows, TILE), FLOAT)


def new_gram(size: int) -> Matrix:
    """Return a matrix of zeros, padded to whole tiles."""
    return aligned((TILE * tiles(size),) * 2, FLOAT)


def add_gram(gram: Matrix, panels: Array, rows: int) -> None:
    """Add JᵀJ to the lower triangle of `gram`, where J is the first `rows` rows of the panels."""
    jobs = [partial(_add_stripe, gram, panels, rows, first) for first in range(0, len(panels), STRIPE)]
    if rows * len(panels) ** 2 > 20_000:
        in_parallel(jobs)
    else:
        for job in jobs:
            job()


@kernel
def _add_stripe(gram: Matrix, panels: Array, rows: int, first: int) -> None:
    for start in range(0, rows, DEPTH):
        end = min(start + DEPTH, rows)
        for i in range(first, len(panels)):
            for j in range(first, min(first + STRIPE, i + 1)):
                tile = gram[i * TILE : (i + 1) * TILE, j * TILE : (j + 1) * TILE]
                matmul(tile, panels[i, start:end].T, panels[j, start:end], True)

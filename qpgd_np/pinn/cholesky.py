"""Cholesky's factorisation M = UᵀU in tiles, on our own matrix product. It means what `least_squares.cholesky` does."""

import threading
from functools import partial

import numpy as np
from scipy.linalg import lapack

from qpgd_np.law.least_squares import Matrix, Solve
from qpgd_np.network.jit import compiled, kernel
from qpgd_np.network.matmul import matmul
from qpgd_np.network.storage import aligned
from qpgd_np.network.threads import in_parallel
from qpgd_np.pinn.gram import DEPTH, FLOAT, TILE, new_panels, tiles
from qpgd_np.pinn.term import Array

BAND, JOBS = 4, 4  # rows of tiles at a time, and the jobs that share what lies right of their diagonal

_scratch = threading.local()


def tiled_cholesky(matrices: list[tuple[float, Matrix]], mu: float) -> Solve | None:
    """Return b ↦ M⁻¹b for M = Σ weight·matrix + μI, or None. It is good until this thread's next call."""
    size = len(matrices[0][1])
    if getattr(_scratch, "size", 0) != size:
        _scratch.size, _scratch.panels = size, new_panels(TILE * tiles(size), size)
        _scratch.factor = np.zeros((size, size))
    panels, factor = _scratch.panels, _scratch.factor
    count, totals = len(panels), aligned((JOBS, TILE, TILE), FLOAT)
    run = in_parallel if count > 24 else lambda jobs: [job() for job in jobs]
    for position, (weight, matrix) in enumerate(matrices):
        run([partial(_load, panels, matrix, weight, position > 0, job) for job in range(JOBS)])
    for top in range(0, count, BAND):
        end = min(top + BAND, count)
        if not _factorise(panels, top, end, top, end, mu, totals[0], factor):
            return None
        cuts = [end + (count - end) * job // JOBS for job in range(JOBS + 1)]
        run([partial(_factorise, panels, top, end, cuts[k], cuts[k + 1], mu, totals[k], factor) for k in range(JOBS)])
    return lambda b: lapack.dpotrs(factor.T, b, lower=False)[0]


@kernel
def _load(panels: Array, matrix: Matrix, weight: float, add: bool, job: int) -> None:
    """Put the transpose of the matrix's lower triangle into this job's panels, or add it."""
    for panel in range(job, len(panels), JOBS):
        rows, first = panels[panel], panel * TILE
        for k in range(first + TILE):
            for j in range(TILE):
                entry = weight * matrix[first + j, k] if k <= first + j < len(matrix) else 0.0
                rows[k, j] = rows[k, j] + entry if add else entry


@kernel
def _factorise(
    panels: Array, first_row: int, end_row: int, first: int, end: int, mu: float, total: Array, factor: Matrix
) -> bool:
    """Turn these rows and columns of tiles into those of U, and copy them to `factor`, which is Uᵀ."""
    size = len(factor)
    for j in range(first, end):
        for i in range(first_row, min(end_row, j + 1)):
            top = i * TILE
            tile = panels[j, top : top + TILE]
            for start in range(0, top, DEPTH):
                stop = min(start + DEPTH, top)
                matmul(total, panels[i, start:stop].T, panels[j, start:stop], start > 0)
            for k in range(TILE if top else 0):
                for column in range(TILE):
                    tile[k, column] -= total[k, column]
            for k in range(TILE if j == i else 0):
                tile[k, k] += mu if top + k < size else 1.0
            if not _eliminate(tile, panels[i, top : top + TILE], j == i, total):
                return False
            for column in range(min(TILE, size - j * TILE)):
                for k in range(min(TILE, size - top)):
                    factor[j * TILE + column, top + k] = tile[k, column]
    return True


@compiled
def _eliminate(tile: Array, diagonal: Array, is_diagonal: bool, total: Array) -> bool:
    """Solve diagonalᵀ·X = tile in place, row by row. On the diagonal itself, that is the factorisation."""
    for k in range(TILE):
        matmul(total[:1], diagonal[:k, k : k + 1].T, tile[:k], False)
        pivot = diagonal[k, k]
        if is_diagonal:
            if not pivot > total[0, k]:
                return False
            pivot = np.sqrt(pivot - total[0, k])
        for column in range(TILE):
            tile[k, column] = (tile[k, column] - total[0, column]) / pivot
        for column in range(k if is_diagonal else 0):
            tile[k, column] = 0.0
    return True

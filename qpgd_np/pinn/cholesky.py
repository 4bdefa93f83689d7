"""Cholesky's factorisation M = UᵀU in tiles, on our own matrix product. It means what `least_squares.cholesky` does."""

import threading

import numpy as np
from scipy.linalg import lapack

from qpgd_np.law.least_squares import Matrix, Solve
from qpgd_np.network.jit import compiled, kernel
from qpgd_np.network.matmul import matmul
from qpgd_np.network.storage import aligned
from qpgd_np.pinn.gram import DEPTH, FLOAT, TILE, new_panels, tiles
from qpgd_np.pinn.term import Array

_scratch = threading.local()


def tiled_cholesky(matrices: list[tuple[float, Matrix]], mu: float) -> Solve | None:
    """Return b ↦ M⁻¹b for M = Σ weight·matrix + μI, or None. It is good until this thread's next call."""
    size = len(matrices[0][1])
    if getattr(_scratch, "size", 0) != size:
        _scratch.size, _scratch.panels = size, new_panels(TILE * tiles(size), size)
        _scratch.factor = np.zeros((size, size))
    panels, factor = _scratch.panels, _scratch.factor
    for position, (weight, matrix) in enumerate(matrices):
        _load(panels, matrix, weight, position > 0)
    if not _factorise(panels, size, mu, aligned((TILE, TILE), FLOAT), factor):
        return None
    return lambda b: lapack.dpotrs(factor.T, b, lower=False)[0]


@kernel
def _load(panels: Array, matrix: Matrix, weight: float, add: bool) -> None:
    """Put the transpose of the matrix's lower triangle into the panels, or add it."""
    for panel in range(len(panels)):
        rows, first = panels[panel], panel * TILE
        for k in range(first + TILE):
            for j in range(TILE):
                entry = weight * matrix[first + j, k] if k <= first + j < len(matrix) else 0.0
                rows[k, j] = rows[k, j] + entry if add else entry


@kernel
def _factorise(panels: Array, size: int, mu: float, total: Array, factor: Matrix) -> bool:
    """Turn the panels into U, a row of tiles at a time, and copy Uᵀ to `factor`."""
    for i in range(len(panels)):
        top = i * TILE
        diagonal = panels[i, top : top + TILE]
        for j in range(i, len(panels)):
            tile = panels[j, top : top + TILE]
            for start in range(0, top, DEPTH):
                end = min(start + DEPTH, top)
                matmul(total, panels[i, start:end].T, panels[j, start:end], start > 0)
            for k in range(TILE if top else 0):
                for column in range(TILE):
                    tile[k, column] -= total[k, column]
            if j == i:
                for k in range(TILE):
                    tile[k, k] += mu if top + k < size else 1.0
            if not _eliminate(tile, diagonal, j == i, total):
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

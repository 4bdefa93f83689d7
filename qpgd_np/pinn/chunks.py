"""How a term's points are cut up: into shares for the threads, and those into chunks whose tape stays in the cache.

The cuts depend on the problem alone and sums follow their order, so the number of threads changes no bit.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from qpgd_np.network.threads import in_parallel
from qpgd_np.pinn.fields import Fields
from qpgd_np.pinn.term import Array, Read

MOST_SHARES = 16
TAPE_BYTES = 3 * 2**20
LEAST_CHUNK = 64
DIRECT_CHUNK = 4096  # for `Fields.round_trip`, whose tape does not grow with the chunk
SHARE_WORK = 6e6  # about 0.15 ms. Handing less to another thread takes longer than doing it.


def work(fields: Fields, reads: Sequence[Read], points: int) -> int:
    """Return a measure of the time that the reads take, in multiply-adds of a forward sweep."""
    return points * sum(len(read.channels) * fields.networks[read.field].layout.work for read in reads)


def cut(fields: Fields, reads: Sequence[Read], points: int, direct: bool = False) -> list[list[slice]]:
    """Return the shares, each as a list of chunks. A power of two of equal shares keeps all threads busy.

    Each share pays for a gradient of its own, so their number grows only as the square root of the work.
    """
    tape_bytes = sum(len(read.channels) * fields.networks[read.field].layout.tape_bytes for read in reads)
    longest = DIRECT_CHUNK if direct else max(TAPE_BYTES // max(tape_bytes, 1), LEAST_CHUNK)
    worth = min(max(math.sqrt(2 * work(fields, reads, points) / SHARE_WORK), 1), MOST_SHARES, points)
    shares = 2 ** int(math.log2(worth))
    each = math.ceil(points / shares / longest)
    ends = [-(-points * k // (shares * each)) for k in range(shares * each + 1)]
    return [[slice(ends[k], ends[k + 1]) for k in range(share * each, (share + 1) * each)] for share in range(shares)]


def run[Result](jobs: Sequence[Callable[[], Result]], total_work: float) -> list[Result]:
    """Return the jobs' results, from several threads if there is enough work."""
    return in_parallel(jobs) if total_work >= 2 * SHARE_WORK else [job() for job in jobs]


def pointwise(
    fields: Fields, reads: Sequence[Read], points: Array, function: Callable[[Array, list[Array]], Array]
) -> Array:
    """Return `function`(chunk, jets) at every point, with no gradient."""
    values = np.empty(len(points))

    def fill(share: list[slice]) -> None:
        with np.errstate(all="ignore"):
            for chunk in share:
                values[chunk] = function(points[chunk], fields.forward(reads, points[chunk]).jets)

    if len(points):
        run([partial(fill, share) for share in cut(fields, reads, len(points))], work(fields, reads, len(points)))
    return values

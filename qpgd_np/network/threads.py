"""Running jobs on all cores.

Kernels release the interpreter lock, so plain threads run them in parallel, each on points of its own from start to
finish. Unlike Numba's parallel loops, these never wait for each other between kernels, and they are safe both after
a fork and when several threads train at once.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any

import numba
from threadpoolctl import OpenBLASController, ThreadpoolController


def in_parallel[Result](jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Return the jobs' results in order. `NUMBA_NUM_THREADS` and `numba.set_num_threads` limit the threads."""
    threads = 1 if len(jobs) < 2 or numba.config.DISABLE_JIT else min(len(jobs), numba.get_num_threads())
    if threads == 1:
        return [job() for job in jobs]
    results: list[Any] = [None] * len(jobs)
    queue = deque(enumerate(jobs))

    def work() -> None:
        try:
            while True:
                try:
                    index, job = queue.popleft()
                except IndexError:
                    return
                results[index] = job()
        finally:
            queue.clear()  # after an error or Ctrl-C, the others stop too

    helpers = [_shared.pool.submit(work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return results


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. Its own threads would spin against ours, and their number would change its sums."""
    with _shared.lock:
        if _shared.users == 0:
            _shared.usual = [(blas, threads) for blas in _blas() if (threads := blas.get_num_threads()) != 1]
            _set_threads([(blas, 1) for blas, _ in _shared.usual])
        _shared.users += 1
    try:
        yield
    finally:
        with _shared.lock:
            _shared.users -= 1
            if _shared.users == 0:
                _set_threads(_shared.usual)


def _set_threads(counts: list[tuple[Any, int]]) -> None:
    for blas, threads in counts:
        blas.set_num_threads(threads)
    OpenBLASController.clear_controlling_thread()  # or threadpoolctl would ignore all other threads from now on


@cache
def _blas() -> list[Any]:
    import scipy.linalg  # noqa: F401  # it brings a second BLAS, which is found only once it is loaded

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Shared:
    """What the threads of one process share. A forked child has none of its parent's threads, so it starts afresh."""

    def __init__(self) -> None:
        self.reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self.pool = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, thread_name_prefix="qpgd")
        self.lock, self.users = threading.Lock(), 0
        self.usual: list[tuple[Any, int]] = []


_shared = _Shared()

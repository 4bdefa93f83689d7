"""The command's own process pool, whose workers never outlive it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait


@contextmanager
def local_pool(workers: int) -> Iterator[Executor]:
    """Yield a pool that stops at once on an error or Ctrl-C, and also when this process is killed.

    A plain pool would first finish its runs, which can take many minutes, and after a kill its workers would wait
    for ever. Ours hold one end of a pipe, and leave when the other end closes.
    """
    context = multiprocessing.get_context("spawn")
    lifeline, ours = context.Pipe(duplex=False)
    with lifeline, ours:
        pool = ProcessPoolExecutor(workers, context, _hold, (lifeline,))
        try:
            yield pool
        except BaseException:
            ours.close()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


def _hold(lifeline: Connection) -> None:
    def leave_when_cut() -> None:
        wait([lifeline])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_when_cut, daemon=True).start()

"""How functions are compiled. With NUMBA_DISABLE_JIT=1 none is, and a debugger can step through them all."""

import contextlib
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event
from numba.extending import register_jitable

# Kernels allocate nothing, so they need no reference counts, which would cost an atomic operation for each slice.
# "contract" allows fused multiply-adds. The other fast-math flags would drop NaNs or undo careful rounding.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = f"_{hashlib.sha256(_SOURCES).hexdigest()[:12]}"


def compiled[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Let kernels call the function. Called from Python, it stays plain Python."""
    return cast(Function, register_jitable(**OPTIONS | options)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `compiled`, for a small function that must melt into its caller's loop."""
    return compiled(function, forceinline=True)


def reordered[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `inlined`, for a sum that may be taken in vector order."""
    return compiled(function, forceinline=True, fastmath={"contract", "reassoc", "nsz"})


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile an entry point. It releases the interpreter lock, so threads run it in parallel."""
    if numba.config.DISABLE_JIT:
        return function
    # Numba's disk cache watches only the function's own file. The name carries the rest of the package.
    function.__qualname__ += _VERSION
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in every process
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


class _Announcer(event.Listener):
    """Explains the pause, the first time that one of our kernels is not in the disk cache."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__qualname__.endswith(_VERSION):
            self.announced = True
            print("Compiling the kernels for this machine, which takes some seconds...", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())

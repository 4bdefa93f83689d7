"""What happens between steps: the progress bar, the checkpoint and the user's callback."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
lazy from tqdm import tqdm

from qpgd_np.law.protocols import State
from qpgd_np.pinn.run import Run
from qpgd_np.pinn.saving import Path, save_run

CHECKPOINT_SECONDS = 5.0


class Watchers:
    """A context for the loop. Leaving it, for whatever reason, writes the checkpoint."""

    def __init__(
        self, run: Run, checkpoint: Path | None, callback: Callable[[State], Any] | None, progress: bool | str | None
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function of the state, not {callback!r}.")
        self.run, self.checkpoint, self.callback = run, checkpoint, callback
        self.progress = (sys.stderr.isatty() or "ipykernel" in sys.modules) if progress is None else progress
        self.bar: Any = None

    def __enter__(self) -> None:
        self._save()  # a problem that cannot be saved fails now, and not after the work
        if self.progress:
            label, state = self.progress if isinstance(self.progress, str) else None, self.run.state
            interval = 0.2 if sys.stderr.isatty() else 5
            self.bar = tqdm(desc=label, total=state.budget, initial=state.step, unit="step", mininterval=interval)

    def notify(self) -> None:
        """Tell everyone of the run's latest step."""
        state = self.run.state
        if self.bar is not None:
            self.bar.set_postfix_str(f"loss {sum(state.losses.values()):.2e}", refresh=False)
            self.bar.update()
        if self.checkpoint is not None and time.monotonic() > self._due:
            self._save()
        if self.callback is not None and _asks_to_stop(self.callback, state) and not self.run.finished:
            self.run.stopped = f"The callback stopped training at step {state.step}."

    def __exit__(self, *error: object) -> None:
        if self.bar is not None:
            if self.run.state.converged:  # the budget was only a limit
                self.bar.total = self.bar.n
            self.bar.close()
        self._save()

    def _save(self) -> None:
        if self.checkpoint is not None:
            save_run(self.checkpoint, self.run)
            self._due = time.monotonic() + CHECKPOINT_SECONDS


def _asks_to_stop(callback: Callable[[State], Any], state: State) -> bool:
    try:
        answer = callback(state)
    except StopIteration:
        return True
    return isinstance(answer, bool | np.bool_) and bool(answer)

"""Finished runs on the disk: one small file each, named after all that the run depends on."""

import hashlib
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numba
import numpy as np
import scipy

from qpgd_np.capacitor.study.trial import Outcome, Trial
from qpgd_np.pinn.archive import read_archive, require_writable, write_archive
from qpgd_np.pinn.atomic import PathLike

PACKAGE = Path(__file__).parents[2]
SOURCES = ("law/*.py", "network/*.py", "pinn/*.py", "capacitor/*.py", "*/study/methods.py", "*/study/trial.py")


class Store:
    """A folder that any number of studies may share. A file appears whole or not at all."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()
        self.folder.mkdir(parents=True, exist_ok=True)
        require_writable(self.folder / "run.qpgd")

    def get(self, trial: Trial) -> Outcome | None:
        """Return the kept outcome. A missing or damaged file means that the run is still to do."""
        try:
            return Outcome(**read_archive(self._path(trial)))
        except ValueError, TypeError:
            return None

    def put(self, trial: Trial, outcome: Outcome) -> None:
        """Keep an outcome."""
        write_archive(self._path(trial), asdict(outcome))

    def _path(self, trial: Trial) -> Path:
        key = hashlib.sha256(repr((trial, code_version())).encode()).hexdigest()
        return self.folder / f"{key[:20]}.qpgd"


@cache
def code_version() -> str:
    """Identify the code that trains and scores, so that runs from before an edit or an upgrade are never mixed in."""
    digest = hashlib.sha256(repr([module.__version__ for module in (np, scipy, numba)]).encode())
    for pattern in SOURCES:
        for path in sorted(PACKAGE.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()

"""Does a problem want a network of waves? A few steps tell.

A tanh network learns slow shapes first, and over many periods it settles for a field that dies away. A sum of sines
has no such bias. It is poor at fronts, though, and its rough start could pick any solution of a problem that has
several. So it is tried only on linear forward problems, and kept only if it solves one at once.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from qpgd_np.law.gauss_newton import GaussNewton
from qpgd_np.network.channels import Channels
from qpgd_np.network.threads import serial_blas
from qpgd_np.pinn.model import WEIGHTS, Model
from qpgd_np.pinn.networks import WAVES
from qpgd_np.pinn.problem import NumericProblem
from qpgd_np.pinn.term import Array

HURDLES = {15: 1e-2, 25: 1e-6}  # the most that the losses may add up to, after so many steps
LEAST_WAVENUMBER = 6.0  # two periods across the region. Below it tanh does as well.
COUNTS = {1: {"interior": 400, "boundary": 200}, 2: {"interior": 1000, "boundary": 200}}


def wants_waves(problem: NumericProblem) -> bool:
    """Whether the problem is linear, and a sum of sines quickly finds an oscillating solution to it."""
    dimensions = max(len(field.coordinates) for field in problem.fields.values())
    if problem.unknowns or dimensions not in COUNTS or len(problem.fields) > 4 // dimensions:
        return False
    if any(field.basis or field.gain == 1 for field in problem.fields.values()):  # a gain of 1 asks for a plain start
        return False
    if any(term.bound is not None or not term.linear for term in problem.terms.values()):
        return False
    terms = {name: replace(term, count=None) for name, term in problem.terms.items()}
    with serial_blas(), np.errstate(all="ignore"):
        model = Model(NumericProblem(terms, problem.fields), WAVES, COUNTS[dimensions], seed=0)
        method = GaussNewton()
        state = method.init(model.fields.initial(model.rng(WEIGHTS)), model)
        while state.step < max(HURDLES):
            state = method.step(state, model)
            if not sum(state.losses.values()) <= HURDLES.get(state.step, np.inf):
                return False
        model.fields.load(state.theta)
        return _wavenumber(model, model.points) > LEAST_WAVENUMBER


def _wavenumber(model: Model, points: Mapping[str, Array]) -> float:
    """Return the largest ratio of a field's slope to its variation."""
    found = [0.0]
    for name, term in model.problem.terms.items():
        for read in term.reads if term.kind == "interior" else ():
            slopes = Channels(tuple(range(len(model.problem.fields[read.field].coordinates))))
            jet = model.fields.forward([replace(read, channels=slopes)], points[name][:1000]).jets[0]
            found.append(float(np.sqrt(np.mean(np.sum(jet[1:] ** 2, axis=0))) / max(jet[0].std(), 0.01)))
    return max(found)

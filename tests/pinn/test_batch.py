"""The normal equations of a PINN, against finite differences and NumPy's own products."""

import tracemalloc

import numpy as np
import pytest

from qpgd_np.capacitor import geometry
from qpgd_np.capacitor.estimate import CORNERS
from qpgd_np.capacitor.problem import inverse_problem
from qpgd_np.network.channels import Channels
from qpgd_np.network.options import MLP
from qpgd_np.pinn import gram
from qpgd_np.pinn.batch import Batch
from qpgd_np.pinn.cholesky import tiled_cholesky
from qpgd_np.pinn.corners import Front, Wedge
from qpgd_np.pinn.losses import Misfit, SquaredMean
from qpgd_np.pinn.model import Model
from qpgd_np.pinn.problem import Field
from qpgd_np.pinn.squares import Squares
from qpgd_np.pinn.term import Term


def capacitor_batch(interior):
    problem = inverse_problem(geometry.FIXED_PROBES, np.full(4, 0.4), p=3, points=(interior, 40, 30))
    problem.fields = {"phi": Field(("x", "y"), basis=CORNERS)}
    plate = problem.terms["plate"]
    problem.terms = {
        **problem.terms,
        "mean": Term(plate.points, plate.reads, plate.residual, SquaredMean(2.0), count=9),
    }
    model = Model(problem, MLP((6, 5), "tanh", "float64"), {}, 0)
    parts = {name: Squares(term, model.points[name]) for name, term in problem.terms.items()}
    batch = Batch(model.fields, parts, {"laplace": 1.0, "ground": 100.0, "plate": 3.0, "mean": 5.0}, model.bounds)
    return batch, 0.5 * np.random.default_rng(0).normal(size=batch.size)


def test_normal_equations_match_finite_differences():
    batch, theta = capacitor_batch(1300)
    r, linear = batch.residuals(theta), batch.linearise(theta)
    moved = [(batch.residuals(theta + step), batch.residuals(theta - step)) for step in 1e-6 * np.eye(len(theta))]
    J = {name: np.column_stack([(up[name] - down[name]) / 2e-6 for up, down in moved]) for name in r}
    close = {"rtol": 1e-6, "atol": 1e-6}
    objective = sum(weight * J[name].T @ J[name] for name, weight in batch.weights.items())
    np.testing.assert_allclose(np.tril(linear.objective), np.tril(objective), **close)
    np.testing.assert_allclose(np.tril(linear.constraints["probes"]), np.tril(J["probes"].T @ J["probes"]), **close)
    for name in r:
        assert linear.terms.losses[name] == pytest.approx(r[name] @ r[name])
        np.testing.assert_allclose(linear.terms.gradients[name], 2 * r[name] @ J[name], **close)
    np.testing.assert_allclose(batch.pull_back(theta, r), sum(r[name] @ J[name] for name in r), **close)
    np.testing.assert_allclose(
        batch.push_forward(theta, "laplace", theta[:, None])[:, 0], J["laplace"] @ theta, **close
    )


def test_the_jacobian_is_never_held_whole():
    batch, theta = capacitor_batch(50_000)
    batch.linearise(theta)
    tracemalloc.start()
    batch.linearise(theta)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000 * batch.size * 8 / 20


@pytest.mark.parametrize("size", [1, 31, 32, 170])
def test_gram_and_cholesky_in_tiles(size):
    rng = np.random.default_rng(size)
    J, b = rng.normal(size=(300, size)), rng.normal(size=size)
    panels, matrix = gram.new_panels(400, size), gram.new_gram(size)
    panels[:, :300] = np.pad(J, ((0, 0), (0, len(matrix) - size))).reshape(300, -1, gram.TILE).swapaxes(0, 1)
    gram.add_gram(matrix, panels, 300)
    lower = matrix[:size, :size]
    np.testing.assert_allclose(np.tril(lower), np.tril(J.T @ J), atol=1e-10)
    solve = tiled_cholesky([(1.0, lower), (2.0, lower)], 0.5)
    np.testing.assert_allclose(solve(b), np.linalg.solve(3 * J.T @ J + 0.5 * np.eye(size), b), atol=1e-12)
    assert tiled_cholesky([(-1.0, lower)], 0.5) is None


@pytest.mark.parametrize("p", [1, 1.5, 2, 4, 20])
def test_squares_of_a_misfit_meet_the_bound_where_it_does(p):
    r = np.random.default_rng(0).normal(size=30)
    bound = Misfit(p)(r, 30)[0]
    rho = Squares(Term(r[:, None], (), None, Misfit(p), bound), r[:, None])(r)[0]
    assert rho @ rho == pytest.approx(bound)


@pytest.mark.parametrize(
    "basis",
    [
        Wedge((0.0, 0.0), (1 + 0.2j, 0.7j), True, (2 / 3, 4 / 3)),
        Wedge((0.0, 0.0), (1.0, 1j), True, (0.5,), gap=0.3),
        Front((0.6, 0.0), 0, -1.0, (0.1, 0.4)),
        Front((0.0, 0.0), 1, 1.0, (0.3,)),
    ],
)
def test_corner_functions_have_the_derivatives_that_they_claim(basis):
    points = np.random.default_rng(0).uniform(0.2, 1, (20, 2))
    channels = Channels((0, 1), ({(0, 0): 1.0}, {(0, 1): 1.0}, {(1, 1): 1.0}))
    jets = basis.jets(points, channels)
    by_x, by_y = (
        (basis.jets(points + h, channels) - basis.jets(points - h, channels)) / 2e-6 for h in 1e-6 * np.eye(2)
    )
    found = np.stack([by_x[:, 0], by_y[:, 0], by_x[:, 1], by_y[:, 1], by_y[:, 2]], axis=1)
    assert len(jets) == len(basis)
    np.testing.assert_allclose(jets[:, 1:], found, atol=1e-6)

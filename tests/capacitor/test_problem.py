"""The hand-written terms against Eq. (17)-(22), transcribed with finite differences on a plain NumPy network."""

import numpy as np
import pytest
from scipy.special import ndtr

from qpgd_np.capacitor import geometry
from qpgd_np.capacitor.problem import forward_problem, inverse_problem
from qpgd_np.network.options import MLP
from qpgd_np.pinn.model import Model

HIDDEN = (10, 7)
PROBES, READINGS = geometry.FIXED_PROBES, np.array([0.9, 0.3, 0.55, 0.35])


def model_of(sigma=0.1, points=(150, 30, 10), probes=PROBES, readings=READINGS, **options):
    model = Model(
        inverse_problem(probes, readings, sigma, points=points, **options), MLP(HIDDEN, "gelu", "float64"), {}, 0
    )
    return model, model.fields.initial(np.random.default_rng(1))


def phi(theta, x):
    for layer, (m, n) in enumerate(zip((2, *HIDDEN), (*HIDDEN, 1), strict=True)):
        x = (x * ndtr(x) if layer else x) @ theta[: m * n].reshape(m, n) + theta[m * n : m * n + n]
        theta = theta[m * n + n :]
    return x[:, 0]


def paper_losses(theta, points, p):
    h, stencil = 0.02, {-3: 2, -2: -27, -1: 270, 0: -490, 1: 270, 2: -27, 3: 2}
    inside = points["laplace"]
    laplacian = sum(w * phi(theta, inside + k * h * e) for e in np.eye(2) for k, w in stencil.items()) / (180 * h * h)
    misfit = np.abs(phi(theta, PROBES) - READINGS)
    l_data = misfit.max() if p == np.inf else (np.sum(misfit**p) / (len(misfit) - 1)) ** (1 / p)
    return {
        "laplace": np.mean(laplacian**2),
        "ground": np.mean(phi(theta, points["ground"]) ** 2),
        "plate": np.mean((phi(theta, points["plate"]) - theta[-1]) ** 2),
        "probes": l_data**2,
    }


@pytest.mark.parametrize("p", [1, 1.5, 2, 4, 300, np.inf])
def test_losses_and_gradients_are_the_papers(p):
    model, theta = model_of(p=p, z=1.5)
    terms = model.evaluate(theta)
    assert terms.losses == pytest.approx(paper_losses(theta, model.points, p), rel=1e-8)
    assert terms.g == pytest.approx({"probes": terms.losses["probes"] - 1.5**2 * 0.1**2})
    for direction in np.random.default_rng(2).normal(size=(3, len(theta))):
        above, below = (paper_losses(theta + step * direction, model.points, p) for step in (1e-5, -1e-5))
        for name, gradient in terms.gradients.items():
            assert gradient @ direction == pytest.approx((above[name] - below[name]) / 2e-5, rel=1e-5)


@pytest.mark.parametrize("p", [2, 3, np.inf])
def test_equal_sigmas_are_one_sigma(p):
    (one, theta), (each, _) = model_of(0.2, p=p), model_of(np.full((4, 1), 0.2), p=p)
    first, second = one.evaluate(theta), each.evaluate(theta)
    assert first.g == second.g
    assert np.array_equal(first.gradients["probes"], second.gradients["probes"])


def test_unequal_sigmas_weigh_each_probe():
    sigma = np.array([0.05, 0.1, 0.2, 0.4])
    model, theta = model_of(sigma)
    terms = model.evaluate(theta)
    standardised = np.sum(((phi(theta, PROBES) - READINGS) / sigma) ** 2) / 3
    assert terms.losses["probes"] / terms.bounds["probes"] == pytest.approx(standardised)


def test_one_probe_divides_by_one():
    model, theta = model_of(probes=PROBES[:1], readings=READINGS[:1])
    assert model.evaluate(theta).losses["probes"] == pytest.approx((phi(theta, PROBES[:1])[0] - 0.9) ** 2)


@pytest.mark.parametrize("p", [2, 3])
def test_many_chunks_add_up(p):
    probes = geometry.interior(30_011, np.random.default_rng(0))
    model, theta = model_of(points=(9001, 30, 10), probes=probes, readings=np.ones(len(probes)), p=p)

    def losses(theta):
        misfit = (np.sum(np.abs(phi(theta, probes) - 1) ** p) / (len(probes) - 1)) ** (2 / p)
        return paper_losses(theta, model.points, 2) | {"probes": misfit}

    terms, direction = model.evaluate(theta), np.random.default_rng(2).normal(size=len(theta))
    above, below = losses(theta + 1e-5 * direction), losses(theta - 1e-5 * direction)
    assert terms.losses == pytest.approx(losses(theta), rel=1e-8)
    for name, gradient in terms.gradients.items():
        assert gradient @ direction == pytest.approx((above[name] - below[name]) / 2e-5, rel=1e-5)


def test_the_forward_problem_holds_the_plate_at_one_volt():
    model = Model(forward_problem((20, 20, 20)), MLP(HIDDEN, "gelu", "float64"), {}, 0)
    theta = model.fields.initial(np.random.default_rng(0))
    assert model.evaluate(theta).losses["plate"] == pytest.approx(np.mean((phi(theta, model.points["plate"]) - 1) ** 2))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sigma": 0.0}, "above zero"),
        ({"sigma": [0.1, 0.1]}, "one sigma for each"),
        ({"readings": [1, np.nan, 1, 1]}, "finite"),
        ({"probes": PROBES + [0, 2]}, "outside the gap"),
        ({"p": 0.5}, "at least 1"),
        ({"z": -1}, "above zero"),
    ],
)
def test_bad_input(options, words):
    with pytest.raises(ValueError, match=words):
        model_of(**options)

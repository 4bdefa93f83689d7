import tracemalloc

import numpy as np
import pytest

from qpgd_np.capacitor.exact import least_squares, unit_potential
from qpgd_np.capacitor.geometry import FIXED_PROBES, contains, ground, interior, plate

# x, y and φ from a separate solver, which finite elements confirm to 2e-5.
TABLE = np.array(
    [
        [-0.5, 0.5, 0.85690973],
        [-0.5, 0.0, 0.36525318],
        [0.0, -0.4, 0.46432735],
        [0.5, -0.9, 0.41196387],
        [0.9, -0.5, 0.41356812],
        [-0.8, -0.3, 0.04943114],
        [-0.9, 0.3, 0.83632569],
        [0.95, -0.1, 0.52833002],
    ]
)


def test_matches_the_reference_values():
    np.testing.assert_allclose(unit_potential(TABLE[:, :2]), TABLE[:, 2], rtol=0, atol=1e-6)


def test_meets_the_boundary_values_on_fresh_points():
    rng = np.random.default_rng(0)
    assert abs(unit_potential(plate(3000, rng)) - 1).max() < 1e-6
    assert abs(unit_potential(ground(3000, rng))).max() < 1e-6


def test_each_value_is_the_mean_over_a_circle_around_it():
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    circles = interior(50, np.random.default_rng(1))[:, None] + 0.05 * np.c_[np.cos(angles), np.sin(angles)]
    inside = circles[contains(circles).all(axis=1)]
    assert len(inside) > 20
    for circle in inside:
        assert unit_potential(circle).mean() == pytest.approx(unit_potential(circle.mean(axis=0))[0], abs=1e-7)


def test_memory_does_not_grow_with_points_times_functions():
    points = interior(20_000, np.random.default_rng(2))
    unit_potential(points[:1])
    tracemalloc.start()
    unit_potential(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


@pytest.mark.parametrize("sigma", [0.1, np.array([0.1, 0.2, 0.05, 0.4])])
def test_least_squares_agrees_with_a_general_solver(sigma):
    readings = np.array([1.9, 0.6, 1.0, 0.7])
    design = (TABLE[:4, 2] / sigma)[:, None]
    expected = np.linalg.lstsq(design, readings / sigma)[0][0], np.linalg.inv(design.T @ design)[0, 0] ** 0.5
    assert least_squares(FIXED_PROBES, readings, sigma) == pytest.approx(expected, rel=1e-5)
    assert least_squares(FIXED_PROBES, readings[:, None], sigma) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("points", "readings", "sigma", "message"),
    [
        ([[0.5, 0.5]], [1.0], 0.1, "outside the gap"),
        ([[0.0, 0.0, 0.0]], [1.0], 0.1, "one row"),
        (FIXED_PROBES, [1.0], 0.1, "readings"),
        ([[0.0, 0.0]], [np.nan], 0.1, "readings"),
        ([[0.0, 0.0]], [1.0], 0.0, "sigma"),
        ([[0.0, 0.0]], [1.0], [0.1, 0.1], "sigma"),
        ([[1.0, -0.5]], [0.0], 0.1, "No probe responds"),
    ],
)
def test_bad_input_is_named(points, readings, sigma, message):
    with pytest.raises(ValueError, match=message):
        least_squares(points, readings, sigma)

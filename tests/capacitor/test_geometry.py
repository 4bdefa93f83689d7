import numpy as np
import pytest
from scipy.integrate import quad

from qpgd_np.capacitor import geometry
from qpgd_np.capacitor.geometry import bottom, contains, ground, interior, plate, top

SAMPLERS = [interior, ground, plate]
CORNERS = np.array([[-1, 0.2], [1, 0.2], [-1, -1], [1, -1]])


def test_the_plates_are_the_papers_curves():
    np.testing.assert_allclose(top([-1, -0.5, 0, 0.5, 1]), [0.2, 1.2, 0.2, -0.8, 0.2])
    np.testing.assert_allclose(bottom([-1, -0.5, 0, 1]), [-1, -0.25, np.exp(-1.25) - 1, -1])


def test_the_gap_is_closed():
    assert contains(CORNERS).all() and contains(geometry.FIXED_PROBES).all()
    outside = [[1.000001, 0], [0, 0.200001], [-0.5, -0.250001], [np.nan, 0], [np.inf, 0]]
    assert not contains(outside).any()


@pytest.mark.parametrize("sample", SAMPLERS)
@pytest.mark.parametrize("count", [0, 1, 7, 5000])
def test_samples_are_seeded_in_the_gap_and_never_a_corner(sample, count):
    points = sample(count, np.random.default_rng(0))
    assert points.shape == (count, 2) and points.dtype == np.float64
    assert contains(points).all()
    assert (np.linalg.norm(points[:, None] - CORNERS, axis=2) > 1e-9).all()
    np.testing.assert_array_equal(points, sample(count, np.random.default_rng(0)))


def test_interior_points_are_uniform_and_strictly_inside():
    x, y = interior(100_000, np.random.default_rng(1)).T
    assert ((abs(x) < 1) & (bottom(x) < y) & (y < top(x))).all()
    edges = np.linspace(-1, 1, 9)
    areas = np.array([quad(lambda s: top(s) - bottom(s), a, a + 0.25)[0] for a in edges[:-1]])
    np.testing.assert_allclose(np.histogram(x, edges)[0] / len(x), areas / areas.sum(), atol=0.005)
    assert np.mean((y - bottom(x)) / (top(x) - bottom(x))) == pytest.approx(0.5, abs=0.005)


def test_boundary_points_lie_on_their_own_boundary():
    x, y = plate(100, np.random.default_rng(2)).T
    np.testing.assert_array_equal(y, top(x))
    x, y = ground(300, np.random.default_rng(2)).T
    left, right, floor = x == -1, x == 1, y == bottom(x)
    assert (left ^ right ^ floor).all()
    assert min(left.sum(), right.sum(), floor.sum()) > 60


@pytest.mark.parametrize("sample", [ground, plate])
def test_boundary_points_leave_no_long_gap(sample):
    points = np.vstack([CORNERS[0], sample(200, np.random.default_rng(3)), CORNERS[1]])
    gaps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    assert gaps.max() < 2.02 * gaps.sum() / 200

import numpy as np
import pytest
from matplotlib.figure import Figure

from qpgd_np.pinn.plots import plot_history, plot_quantity
from qpgd_np.pinn.problem import Quantity


@pytest.fixture
def ax():
    return Figure().subplots()


def quantity(contains=None, **ranges):
    return Quantity("u", tuple(ranges), (), None, np.array(list(ranges.values()), dtype=float), contains)


def in_disc(points):
    return np.hypot(*points.T) <= 1


def test_slices_are_labelled_curves(ax):
    assert plot_quantity(quantity(t=(0, 2), x=(0, 1)), lambda p: p[:, 0] + p[:, 1] ** 2, ax, t=[0, 2]) is ax
    for t, line in zip([0, 2], ax.lines, strict=True):
        assert np.allclose(line.get_ydata(), t + line.get_xdata() ** 2)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["t = 0", "t = 2"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "u")


def test_a_map_shows_the_values_inside_the_region_only(ax):
    def evaluate(points):
        assert in_disc(points).all()
        return points[:, 0] + 2 * points[:, 1]

    plot_quantity(quantity(in_disc, x=(-1, 1), y=(-1, 1)), evaluate, ax)
    (mesh,) = ax.collections
    corners = np.asarray(mesh.get_coordinates())
    x, y = np.moveaxis(corners[1:, 1:] + corners[:-1, :-1], 2, 0) / 2
    assert np.array_equal(mesh.get_array().mask, np.hypot(x, y) > 1)
    assert np.ma.allclose(mesh.get_array(), x + 2 * y)
    assert mesh.colorbar.ax.get_ylabel() == "u"


@pytest.mark.parametrize(("shift", "limits"), [(0.25, (-0.75, 0.75)), (0.01, (-0.01, 0.99)), (-1, (1, 2))])
def test_only_signed_values_are_centred_on_zero(ax, shift, limits):
    plot_quantity(quantity(x=(0, 1), y=(0, 1), z=(0, 1)), lambda p: p[:, 0] - shift, ax, z=0.5)
    assert ax.collections[0].get_clim() == pytest.approx(limits)
    assert ax.get_title() == "z = 0.5"


@pytest.mark.parametrize(("other", "aspect"), [({"y": (0, 2)}, 1), ({"t": (0, 1)}, "auto"), ({"y": (0, 50)}, "auto")])
def test_only_geometry_has_equal_aspect(ax, other, aspect):
    assert plot_quantity(quantity(x=(0, 1), **other), lambda p: p[:, 0], ax).get_aspect() == aspect


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        ({}, "Fix 1 of them, for example with t=2"),
        ({"T": 1}, "'T' is not a coordinate"),
        ({"t": 5}, "between 0 and 4"),
        ({"t": "late"}, "a number"),
        ({"t": [1, 2]}, "one slice"),
        ({"x": 0, "y": 0, "t": 0}, "no free coordinate"),
        ({"t": 4}, "no points at t = 4"),
    ],
)
def test_errors_say_what_to_fix(ax, fixed, message):
    cube = quantity(lambda p: p[:, 2] < 3, x=(0, 1), y=(0, 1), t=(0, 4))
    with pytest.raises((ValueError, TypeError), match=message):
        plot_quantity(cube, lambda p: p[:, 0], ax, **fixed)


@pytest.mark.parametrize(("losses", "scale"), [([1, 0.1, 0], "log"), ([1, -2, np.nan], "symlog"), ([0, 0], "linear")])
def test_the_history_has_a_scale_that_shows_it(ax, losses, scale):
    plot_history({"energy": losses}, ax).figure.draw_without_rendering()
    assert ax.get_yscale() == scale and ax.lines[0].get_label() == "energy"
    assert np.array_equal(ax.lines[0].get_ydata(), losses, equal_nan=True)


def test_without_axes_a_new_figure_is_drawn(tmp_path):
    import matplotlib.pyplot as plt

    figure = plot_quantity(quantity(x=(0, 1)), lambda p: p[:, 0]).figure
    figure.savefig(tmp_path / "u.png")
    plt.close(figure)
    assert (tmp_path / "u.png").read_bytes().startswith(b"\x89PNG")

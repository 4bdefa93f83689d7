import json

import numpy as np
import pytest
import sympy as sp

from qpgd_np.symbolic.regions import Ball, Polygon, Region, rebuild

x, y, z, t = sp.symbols("x y z t")
L_SHAPE = [(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)]
ARC = sp.sqrt(1 - x**2)
PI = np.pi


def box(a=0, b=1, c=0, d=1):
    return Region({x: (a, b), y: (c, d)})


def disc(radius=1, a=0, b=0):
    return Ball({x: a, y: b}, radius)


SHAPES = {  # how to make it, its measure, its boundary's measure
    "intervals": (lambda: Region({x: (0, 3)}) - Ball({x: 1.5}, 0.5), 2, 4),
    "triangle": (lambda: Region({x: (0, 1), y: (0, 1 - x)}), 0.5, 2 + 2**0.5),
    "disc by bounds": (lambda: Region({x: (-1, 1), y: (-ARC, ARC)}), PI, 2 * PI),
    "slanted polygon": (lambda: Polygon((x, y), [(0, 0), (0, 3), (4, 0)]), 6, 12),
    "L polygon": (lambda: Polygon((x, y), L_SHAPE), 3, 8),
    "L of touching boxes": (lambda: box(0, 2) | Region({y: (1, 2), x: (0, 1)}), 3, 8),
    "L of overlapping boxes": (lambda: box(0, 2) | box(0, 1, 0, 2), 3, 8),
    "L by a notch": (lambda: box(0, 2, 0, 2) - box(1, 2, 1, 2), 3, 8),
    "thin ring": (lambda: disc() - disc(0.999), PI * (1 - 0.999**2), 2 * PI * 1.999),
    "lens": (lambda: disc() & disc(1, 1), 2 * PI / 3 - 3**0.5 / 2, 4 * PI / 3),
    "hole in time": (lambda: (box(-2, 2, -2, 2) - disc()) * Region({t: (0, 2)}), 32 - 2 * PI, 64 + 2 * PI),
    "bitten cube": (lambda: box() * Region({z: (0, 1)}) - Ball({x: 0, y: 0, z: 0}, 0.5), 1 - PI / 48, 6 - PI / 16),
}


@pytest.mark.parametrize("name", SHAPES)
def test_measures_normals_and_saving(name):
    make, volume, area = SHAPES[name]
    solid = make()
    points, _, weights = solid.quadrature(20_000, 0)
    assert points.shape == (20_000, len(solid.symbols)) and solid.contains(points).all()
    assert weights.sum() == pytest.approx(volume, rel=2e-3)
    on_edge, normals, areas = solid.boundary.quadrature(20_000, 0)
    assert areas.sum() == pytest.approx(area, rel=1e-3)
    assert solid.contains(on_edge).all() and solid.boundary.touches(on_edge).all()
    assert not solid.contains(on_edge + 1e-4 * normals).mean() > 0.01
    # The divergence theorem for the field p³ ties the normals, the weights and the evenness of the points together.
    flux = areas @ (on_edge**3 * normals).sum(axis=1)
    assert flux == pytest.approx(3 * weights @ (points**2).sum(axis=1), rel=0.01)
    again = rebuild(json.loads(json.dumps(solid.boundary.describe())))
    assert np.array_equal(again.sample(50, 1), solid.boundary.sample(50, 1))
    assert [len(piece.sample(n, 0)) for piece in (solid, again) for n in (1, 7)] == [1, 7, 1, 7]
    assert not np.array_equal(solid.sample(50, 1), solid.sample(50, 2))


@pytest.mark.parametrize("a, b", [(1e-6, 1e-6), (1e9, 1e9), (1e-6, 1e9)])
def test_units_change_only_the_scale(a, b):
    def shape(a, b):
        hole = Polygon((x, y), [(0.2 * a, 0.2 * b), (0.5 * a, 0.3 * b), (0.3 * a, 0.6 * b)])
        return Region({x: (0, a), y: (0, b * (1 + (x / a) ** 2))}) - hole

    plain, scaled = shape(1, 1), shape(a, b)
    assert np.allclose(scaled.sample(300, 0) / [a, b], plain.sample(300, 0))
    assert np.allclose(scaled.boundary.sample(300, 0) / [a, b], plain.boundary.sample(300, 0))
    assert scaled.contains([[a / 3, 1.1111112 * b], [a / 3, 1.112 * b]]).tolist() == [True, False]
    assert scaled.boundary.where(sp.Eq(x, a)).measure == pytest.approx(2 * b)
    assert len(scaled.corners()) == 7


@pytest.mark.parametrize("name", [name for name in SHAPES if name.startswith("L ")])
def test_every_l_shape_has_the_same_corners_and_sides(name):
    shape = SHAPES[name][0]()
    positions, directions = map(np.array, zip(*shape.corners(), strict=True))
    assert np.allclose(positions, sorted(L_SHAPE), atol=1e-8)
    assert np.allclose(directions * 2**0.5, [(-1, -1), (-1, 1), (1, 1), (1, 1), (1, -1), (1, 1)])
    assert shape.upper(x).touches(positions).tolist() == [False] * 4 + [True] * 2
    assert shape.lower(x).measure == pytest.approx(2)
    assert shape.contains([(0.5, 1), (1, 1.5), (2, 1.5), (1.5, 2)]).tolist() == [True, True, False, False]
    assert not shape.boundary.touches([(0.5, 1)]).any()


def test_pieces_join_once_and_narrow():
    square = box(0, 0.1 + 0.2)
    assert (square.lower(x) | square.boundary).measure == pytest.approx(2.6)
    assert square.boundary.where(sp.Eq(x, 0.3)).measure == pytest.approx(1)
    assert square.boundary.where(x < 0.3).measure == pytest.approx(1.6)
    left = square.lower(x)
    assert (left.where(y < 0.6) | left.where(y > 0.4)).measure == pytest.approx(1)
    assert left.where(y < 0.6).touches([(0, 0.6), (0, 0.61)]).tolist() == [True, False]
    assert Region({x: (2, 5)}).boundary.points.tolist() == [[2], [5]]


def test_normals_of_products():
    time = Region({t: (0, 5)})
    points, normals = (disc(2).boundary * time).sample_with_normals(50, 0)
    assert np.allclose(normals, points * [0.5, 0.5, 0])
    points, normals = (disc(2) * time).lower(t).sample_with_normals(50, 0)
    assert (points[:, 2] == 0).all() and (normals == [0, 0, -1]).all()


def test_a_tiny_notch_leaves_the_edge():
    notched = box() - disc(1e-5, 0.3, 0)
    assert notched.lower(y).measure == pytest.approx(1 - 2e-5, abs=1e-7)


def test_any_name_and_assumption():
    a, b = sp.Symbol("import os; (", positive=True), sp.Symbol("lambda")
    roof = Region({a: (0, 2), b: (0, 2 - abs(a - 1))})
    points, normals = rebuild(roof.upper(b).describe()).sample_with_normals(20, 0)
    assert np.allclose(normals[:, 0] * 2**0.5, np.sign(points[:, 0] - 1))
    assert len(roof.corners()) == 5


REFUSED = [
    (lambda: Region({x: (0, sp.oo)}), "finite"),
    (lambda: Region({x: (0, 1), y: (0, 1 / x)}), "finite"),
    (lambda: Region({x: (0, 1), y: (0, 1 / (x - 0.3) ** 2)}), "finite"),
    (lambda: Region({x: (-1, 1), y: (0, sp.sqrt(x))}), "real"),
    (lambda: Region({x: (1, 1)}), "empty"),
    (lambda: Region({x: (0, 1), y: (x, x)}), "empty"),
    (lambda: Region({x: (0, 2), y: (x, 1)}), "above the upper"),
    (lambda: Region({x: (0, y), y: (0, 1)}), "before x"),
    (lambda: Region({x: (0, "1")}), "Give a number"),
    (lambda: Region({"x": (0, 1)}), "not a SymPy symbol"),
    (lambda: Region({x: (0, 2), y: (0, sp.Piecewise((2, x < 1), (1, True)))}), "jumps"),
    (lambda: Polygon((x, y), [(0, 0), (1, 1), (1, 0), (0, 1)]), "crosses"),
    (lambda: Polygon((x, y), [(0, 0), (1, 1), (2, 2)]), "doubles back"),
    (lambda: disc(0), "positive"),
    (lambda: box() | Region({x: (0, 1)}), "same coordinates"),
    (lambda: box() * box(), "different coordinates"),
    (lambda: box() - box(), "empty"),
    (lambda: box() & box(1, 2), "empty"),
    (lambda: box().boundary.where(x > 2), "matches nothing"),
    (lambda: disc().boundary.where(sp.Eq(x, 1)), "matches nothing"),
    (lambda: box().boundary.where(x == 0), "sp.Eq"),
    (lambda: box().lower(t), "no coordinate"),
    (lambda: disc().lower(x), "no such side"),
    (lambda: rebuild(["sample", ["Ball"], 3]), "damaged"),
]


@pytest.mark.parametrize("make, cause", REFUSED)
def test_bad_input_is_refused(make, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        make()

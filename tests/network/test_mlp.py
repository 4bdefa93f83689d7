"""The kernels against Cauchy's integral formula on a plain complex network, which uses no chain rule at all."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import erf

from qpgd_np.network.channels import VALUE, Channels, laplacian
from qpgd_np.network.fourier import fourier_layer
from qpgd_np.network.mlp import Network
from qpgd_np.network.options import MLP

SIGMA = {
    "gelu": lambda z: z * (1 + erf(z / np.sqrt(2))) / 2,
    "tanh": np.tanh,
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "sine": np.sin,
}
TOLERANCE = {"float64": 1e-10, "float32": 1e-5}
CIRCLE = np.exp(2j * np.pi * np.arange(16) / 16)


def derivative(function, order, radius):
    return sum(function(radius * point) / point**order for point in CIRCLE) / len(CIRCLE) / radius**order * order


def plain_network(sizes, sigma, theta, x):
    for layer, (m, n) in enumerate(zip(sizes, sizes[1:], strict=False)):
        x = (sigma(x) if layer else x) @ theta[: m * n].reshape(m, n) + theta[m * n : m * n + n]
        theta = theta[m * n + n :]
    return x.T


def exact_jets(u, x, channels):
    def along(direction, order):
        return derivative(lambda step: u(x + step * direction), order, 0.03)

    axis = np.eye(x.shape[1])
    first = [along(axis[i], 1) for i in channels.first]
    second = [
        sum(a * (along(axis[i] + axis[j], 2) - along(axis[i] - axis[j], 2)) / 4 for (i, j), a in row.items())
        for row in channels.second
    ]
    return np.stack([u(x), *first, *second], axis=1)


def error(found, exact):
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def check(options, sigma, inputs, outputs, channels, points, seed, features=lambda x: x):
    rng = np.random.default_rng(seed)
    network = Network(options, inputs, outputs)
    theta = network.initial(rng) + 0.05 * rng.normal(size=network.size)
    x, seeds = rng.uniform(-1, 1, (points, inputs)), rng.normal(size=(outputs, len(channels), points))
    weights, tape = network.pack(theta), network.tape(channels, points)
    jets = network.forward(weights, tape, x)
    gradient, jacobian = np.zeros(network.size), np.zeros((points, network.size + 2))
    network.backward(weights, tape, seeds, gradient)
    network.jacobian(weights, tape, seeds, jacobian, column=2)

    def exact(theta):
        sizes = [features(x).shape[1], *options.hidden, outputs]
        return exact_jets(lambda x: plain_network(sizes, sigma, theta, features(x)), x, channels)

    tolerance = TOLERANCE[options.dtype]
    expected = exact(theta).real
    assert error(jets, expected) < tolerance
    if options.dtype == "float64":  # in float32, one small channel alone may be the difference of large numbers
        assert np.abs(jets - expected).max() < tolerance * np.abs(expected).max()
    # Along the gradient itself, to catch a wrong length, and along a random direction, to catch a missing entry.
    for direction in gradient / np.linalg.norm(gradient), rng.normal(size=network.size) / np.sqrt(network.size):
        by_point = derivative(lambda step, v=direction: (seeds * exact(theta + step * v)).sum((0, 1)), 1, 0.03).real
        assert abs(gradient @ direction - by_point.sum()) < tolerance * np.linalg.norm(gradient)
        assert np.linalg.norm(jacobian[:, 2:] @ direction - by_point) < tolerance * np.linalg.norm(jacobian)
    assert error(jacobian.sum(0)[2:], gradient) < tolerance
    assert not jacobian[:, :2].any()


@st.composite
def channel_sets(draw, inputs):
    first = draw(st.lists(st.integers(0, inputs - 1), unique=True))
    if not first:
        return VALUE
    pair = st.tuples(st.sampled_from(first), st.sampled_from(first))
    row = st.dictionaries(pair, st.sampled_from([1.0, -0.5, 2.25]), min_size=1, max_size=2)
    return Channels(tuple(first), tuple(draw(st.lists(row, max_size=2))))


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("activation", SIGMA)
@settings(max_examples=10, derandomize=True, deadline=None)
@given(
    data=st.data(),
    hidden=st.lists(st.integers(1, 37), min_size=1, max_size=4),
    inputs=st.integers(1, 4),
    outputs=st.integers(1, 3),
    points=st.integers(1, 23),
    seed=st.integers(0, 1000),
)
def test_random_shapes(activation, dtype, data, hidden, inputs, outputs, points, seed):
    channels = data.draw(channel_sets(inputs))
    check(MLP(hidden, activation, dtype), SIGMA[activation], inputs, outputs, channels, points, seed)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(("hidden", "points"), [((64, 64), 53), ((75, 100), 27), ((130, 7, 20), 14), ((3,), 701)])
def test_several_tiles_and_wide_layers(hidden, points, dtype):
    check(MLP(hidden, "tanh", dtype), np.tanh, 2, 2, laplacian(2), points, seed=0)


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_own_activation(dtype):
    check(MLP((9, 5), lambda z: z * sp.tanh(z), dtype), lambda z: z * np.tanh(z), 2, 1, laplacian(2), 11, seed=0)


def test_fourier_features_are_a_fixed_first_layer():
    w, b = fourier_layer(2, 8, periods=0.5)
    options = MLP((7, 5), "tanh", "float64", fourier=0.5)
    check(options, np.tanh, 2, 1, laplacian(2), 11, seed=0, features=lambda x: np.sin(x @ w + b))


def test_a_tape_is_reused_for_fewer_points():
    network, rng = Network(MLP((20, 20), "gelu", "float64"), 2), np.random.default_rng(0)
    weights, x = network.pack(network.initial(rng)), rng.uniform(-1, 1, (300, 2))
    used, new = network.tape(laplacian(2), 300), network.tape(laplacian(2), 7)
    network.backward(weights, used, network.forward(weights, used, x * np.nan), np.zeros(network.size))
    gradients = np.zeros((2, network.size))
    for tape, gradient in zip((used, new), gradients, strict=True):
        network.backward(weights, tape, network.forward(weights, tape, x[:7]), gradient)
    assert error(*gradients) < 1e-13


def test_wrong_shapes_never_reach_a_kernel():
    network = Network(MLP((4,)), 2)
    weights, tape = network.pack(np.zeros(network.size)), network.tape(VALUE, 4)
    for call in (
        lambda: network.pack(np.zeros(3)),
        lambda: network.tape(laplacian(3), 4),
        lambda: network.forward(weights, tape, np.zeros((5, 2))),
        lambda: network.forward(weights, tape, np.zeros((4, 3))),
        lambda: network.backward(weights, tape, np.zeros((1, 2, 4)), np.zeros(network.size)),
        lambda: network.backward(weights, tape, np.zeros((1, 1, 4)), np.zeros(3)),
        lambda: network.jacobian(weights, tape, np.zeros((1, 1, 4)), np.zeros((3, network.size))),
    ):
        with pytest.raises(ValueError):
            call()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"hidden": 64}, "list whole numbers"),
        ({"hidden": ()}, "at least one layer"),
        ({"hidden": (8, 0)}, "at least one unit"),
        ({"activation": "relu"}, "not one of gelu"),
        ({"activation": np.tanh}, "SymPy"),
        ({"activation": lambda z: sp.Max(z, 0)}, "three derivatives"),
        ({"dtype": "float16"}, "float32"),
        ({"fourier": -1}, "above zero"),
        ({"width": 3}, "width"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        MLP(**options)


def test_third_derivatives_are_refused_with_the_rewrite():
    with pytest.raises(ValueError, match="field v of its own"):
        Channels((0,), ({(0, 0, 0): 1.0},))

import numpy as np
import pytest
import sympy as sp

from qpgd_np.network.channels import laplacian
from qpgd_np.network.mlp import Network
from qpgd_np.network.options import MLP

z = sp.Symbol("z")
FORMULAS = {
    "gelu": z * sp.erfc(-z / sp.sqrt(2)) / 2,
    "tanh": sp.tanh(z),
    "sigmoid": (1 + sp.tanh(z / 2)) / 2,
    "sine": sp.sin(z),
}


def derivatives(name, dtype, x):
    """σ to σ‴ from a network of one unit: σ‴ is the derivative of u″ with respect to the bias."""
    network = Network(MLP((1,), name, dtype), 1)
    weights, tape = network.pack(np.array([1.0, 0.0, 1.0, 0.0])), network.tape(laplacian(1), len(x))
    jets = network.forward(weights, tape, x[:, None])
    seeds, jacobian = np.zeros_like(jets), np.zeros((len(x), 4))
    seeds[0, 2] = 1
    network.jacobian(weights, tape, seeds, jacobian)
    return np.vstack([jets[0], jacobian[:, 1]])


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float64", 1e-13)])
@pytest.mark.parametrize("name", FORMULAS)
def test_against_sympy_far_into_the_tails(name, dtype, tolerance):
    x = np.r_[np.linspace(-12, 12, 4001), np.linspace(-200, 200, 401), 1e-20].astype(dtype).astype(float)
    exact = np.array(sp.lambdify(z, [FORMULAS[name].diff(z, order) for order in range(4)])(x))
    assert (np.abs(derivatives(name, dtype, x) - exact) < tolerance * np.maximum(1, np.abs(exact))).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", FORMULAS)
def test_nan_is_not_swallowed(name, dtype):
    assert np.isnan(derivatives(name, dtype, np.full(40, np.nan))).all()

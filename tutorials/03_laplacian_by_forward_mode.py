# %% [markdown]
# # 3. A Laplacian by forward mode
#
# A physics-informed network is a function $\varphi(x, y)$ that we train to obey an equation. For Laplace's equation
# we need $\nabla^2\varphi = \varphi_{xx} + \varphi_{yy}$ at thousands of points, in every step. Here you compute it
# exactly, with the chain rule and ten lines of NumPy: first for one neuron, then for a network.
#
# A network is a chain of layers $z = hW + b$, $h = \sigma(z)$. It starts from $h = (x, y)$, and its last layer has
# no $\sigma$. We take $\sigma = \tanh$.

# %%
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np

rng = np.random.default_rng(0)
sizes = [2, 16, 16, 1]
layers = [(rng.normal(size=(m, n)) * np.sqrt(2 / m), rng.uniform(-1, 1, n)) for m, n in pairwise(sizes)]
points = rng.uniform(-1, 1, (200, 2))


def value(layers, points, sigma=np.tanh):
    h = points
    for W, b in layers[:-1]:
        h = sigma(h @ W + b)
    W, b = layers[-1]
    return (h @ W + b)[:, 0]


# %% [markdown]
# ## The obvious way
#
# Evaluate the network at a point and at four neighbours, a distance $s$ away:
#
# $$\nabla^2\varphi \approx \frac{\varphi(x+s, y) + \varphi(x-s, y) + \varphi(x, y+s) + \varphi(x, y-s)
#   - 4\varphi(x, y)}{s^2}.$$
#
# The error is of order $s^2$, so a smaller $s$ should be better. Networks are usually trained in `float32`.


# %%
def stencil(function, points, s):
    shifts = np.array([[s, 0], [-s, 0], [0, s], [0, -s]], dtype=points.dtype)
    return (sum(function(points + shift) for shift in shifts) - 4 * function(points)) / s**2


def laplacian_by_stencil(points, s, dtype):
    rounded = [(W.astype(dtype), b.astype(dtype)) for W, b in layers]
    return stencil(lambda p: value(rounded, p), points.astype(dtype), s)


for s in 1e-1, 3e-2, 1e-2, 1e-3, 1e-4, 1e-5:
    print(f"s = {s:.0e}   ∇²φ at three points ≈", laplacian_by_stencil(points[:3], s, np.float32))

# %% [markdown]
# The answers begin to settle, and then fall apart. The stencil subtracts nearly equal numbers, each with a rounding
# error of about $10^{-7}$, and divides what is left by $s^2$. We will draw this once we have the exact answer.
#
# **Question.** The total error is about $s^2 + 10^{-7}/s^2$. Which $s$ is best, and how many digits does it give?
#
# ## One neuron
#
# Let $h = \sigma(z)$, where $z$ is any function of $x$ and $y$. Differentiate once, and then again:
#
# $$h_x = \sigma' z_x, \qquad h_{xx} = \sigma' z_{xx} + \sigma'' z_x^2 .$$
#
# Add the same for $y$, and write $h_L$ for $h_{xx} + h_{yy}$:
#
# $$h_L = \sigma' z_L + \sigma''\,(z_x^2 + z_y^2).$$
#
# The right side needs $z_{xx}$ and $z_{yy}$ only as their sum. So four numbers $(z, z_x, z_y, z_L)$ go in and the same
# four come out. We call them a *jet*, and each of them a *channel*. Carrying derivatives along with the value is
# *forward mode*.


# %%
def tanh(z):
    """Return σ, σ′ and σ″."""
    t = np.tanh(z)
    return t, 1 - t**2, -2 * t * (1 - t**2)


def activate(jet, sigma=tanh):
    z, z_x, z_y, z_L = jet
    s0, s1, s2 = sigma(z)
    return np.stack([s0, s1 * z_x, s1 * z_y, s1 * z_L + s2 * (z_x**2 + z_y**2)])


def neuron_input(x, y):
    """Return the jet of z = 2x − y + 0.5. It is linear, so its Laplacian is zero."""
    return np.stack(np.broadcast_arrays(2 * x - y + 0.5, 2.0, -1.0, 0.0))


z = neuron_input(0.3, 0.6)
print("z, z_x, z_y, z_L =", z)
print("σ, σ′, σ″        =", np.round(tanh(z[0]), 4))
print("h, h_x, h_y, h_L =", activate(z).round(4))

# %% [markdown]
# Check the last number by hand: $0.7864 \cdot 0 - 0.7269 \cdot (2^2 + 1^2) = -3.634$. Here is the jet at every point.

# %%
x, y = np.meshgrid(np.linspace(-1, 1, 81), np.linspace(-1, 1, 81))


def draw(fields, titles):
    figure, axes = plt.subplots(1, len(titles), figsize=(3.3 * len(titles), 2.8), layout="constrained")
    for ax, field, title in zip(axes, fields, titles, strict=True):
        limit = max(np.abs(field).max(), 1e-3)
        figure.colorbar(ax.pcolormesh(x, y, field.reshape(x.shape), cmap="RdBu_r", vmin=-limit, vmax=limit))
        ax.set(title=title, xlabel="x", ylabel="y", aspect="equal")
    plt.show()


draw(activate(neuron_input(x, y)), ["$h$", "$h_x$", "$h_y$", "$h_L$"])

# %% [markdown]
# **Question.** Why is there a white line through the middle of $h_L$, just where $h$ is steepest?
#
# ## A network
#
# Differentiation is linear, so every channel goes through $z = hW + b$ by the same matrix. The bias is a constant,
# and only the value gets it:
#
# $$z = hW + b, \qquad z_x = h_x W, \qquad z_y = h_y W, \qquad z_L = h_L W.$$
#
# The chain starts from the jets of the inputs themselves: $(x, 1, 0, 0)$ and $(y, 0, 1, 0)$. From here on, a jet is
# an array with the shape (channels, points, units).


# %%
def seed(points):
    jet = np.zeros((4, len(points), 2))
    jet[0], jet[1, :, 0], jet[2, :, 1] = points, 1, 1
    return jet


def linear(h, W, b):
    z = h @ W
    z[0] += b
    return z


def forward(layers, points, sigma=tanh):
    """Return φ, φ_x, φ_y and ∇²φ, with the shape (4, points)."""
    h = seed(points)
    for W, b in layers[:-1]:
        h = activate(linear(h, W, b), sigma)
    return linear(h, *layers[-1])[:, :, 0]


h = seed(points[:1])
print("The first unit of each layer, at one point:  value, ∂/∂x, ∂/∂y, ∇²")
print("x ", h[:, 0, 0].round(4))
for number, (W, b) in enumerate(layers[:-1], start=1):
    z = linear(h, W, b)
    h = activate(z)
    print(f"z{number}", z[:, 0, 0].round(4))
    print(f"h{number}", h[:, 0, 0].round(4))
print("φ ", forward(layers, points[:1])[:, 0].round(4))

grid = np.column_stack([x.ravel(), y.ravel()])
draw(forward(layers, grid), ["φ", "$φ_x$", "$φ_y$", "∇²φ"])

# %% [markdown]
# **Question.** In the printout $z_L$ is zero in the first layer but not in the second. Which term of which rule
# first makes it so?
#
# Now we can measure the stencil's error, and check our rules against it in the same picture.

# %%
exact = forward(layers, points)[3]
spacings = np.geomspace(1e-6, 0.3, 23).tolist()
errors = {
    dtype: [np.abs(laplacian_by_stencil(points, s, dtype) - exact).mean() / np.abs(exact).mean() for s in spacings]
    for dtype in ("float32", "float64")
}
_, ax = plt.subplots(figsize=(6, 3.8), layout="constrained")
for dtype, error in errors.items():
    ax.loglog(spacings, error, ".-", label=dtype)
    print(f"{dtype}: at best the stencil is off by {min(error):.0e}")
ax.set(xlabel="spacing s", ylabel="relative error of ∇²φ", title="The stencil against forward mode")
ax.legend()
plt.show()
assert min(errors["float64"]) < 1e-6 and min(errors["float32"]) > 1e-4

# %% [markdown]
# Going left, the error falls like $s^2$, which it could not do if our rules were wrong. Then rounding takes over.
# Forward mode has no $s$ to choose, and it sends four rows through each matrix where the stencil sends five.
#
# ## An activation that cannot work
#
# The usual activation in machine learning is ReLU, $\sigma = \max(z, 0)$, with $\sigma' = 0$ or $1$ and
# $\sigma'' = 0$. Try it, with the same random weights.


# %%
def relu(z):
    return np.maximum(z, 0), 1.0 * (z > 0), 0 * z


jets = forward(layers, grid, relu)
print("The largest |∇²φ| of an untrained network:", np.abs(jets[3]).max())
draw(jets, ["φ", "$φ_x$", "$φ_y$", "∇²φ"])
assert not jets[3].any()

# %% [markdown]
# A perfect solution of Laplace's equation with no training at all? No: the function is made of flat pieces, as
# $\varphi_x$ shows. All its curvature is in the creases, and a sampled point never lands on one. The physics loss
# would be zero whatever the weights, so a PINN needs a smooth $\sigma$.
#
# **Question.** The stencil with $s = 0.1$ would not report zero. Why not?
#
# ## Exercises
#
# Try each before you read the cell below it. To check your own answer, put it in place of ours and keep the `assert`.
#
# **Exercise 1.** The paper uses GELU, $\sigma = z\,\Phi(z)$, where $\Phi$ is the standard normal distribution and
# $\Phi' = e^{-z^2/2}/\sqrt{2\pi}$. Write `gelu(z)`, which returns $\sigma$, $\sigma'$ and $\sigma''$.

# %%
from scipy.special import ndtr


def gelu(z):
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return z * ndtr(z), ndtr(z) + z * density, (2 - z**2) * density


by_stencil = stencil(lambda p: value(layers, p, lambda z: z * ndtr(z)), points, 1e-4)
assert np.allclose(forward(layers, points, gelu)[3], by_stencil, atol=1e-4)

# %% [markdown]
# **Exercise 2.** Read $y$ as time. The wave equation needs $\varphi_{xx} - \varphi_{yy}$. Get it by changing one
# character of `activate`. Check it on a network of waves $\sigma(k(x \pm y) + b)$, for which it must be zero.


# %%
def activate_wave(jet):
    z, z_x, z_y, z_L = jet
    s0, s1, s2 = tanh(z)
    return np.stack([s0, s1 * z_x, s1 * z_y, s1 * z_L + s2 * (z_x**2 - z_y**2)])


def wave_operator(layers, points):
    h = seed(points)
    for W, b in layers[:-1]:
        h = activate_wave(linear(h, W, b))
    return linear(h, *layers[-1])[3, :, 0]


waves = [(np.array([[1.0, 3.0], [1.0, -3.0]]), np.array([0.2, -0.4])), (np.ones((2, 1)), np.zeros(1))]
assert np.allclose(wave_operator(waves, points), 0)

dx, dy = 1e-4 * np.eye(2)
by_stencil = sum(sign * value(layers, points + d) for sign, d in [(1, dx), (1, -dx), (-1, dy), (-1, -dy)]) / 1e-8
assert np.allclose(wave_operator(layers, points), by_stencil, atol=1e-4)

# %% [markdown]
# **Exercise 3.** How many channels does a Laplacian in ten dimensions take? How many would all the second derivatives
# take, each on its own?

# %%
from qpgd_np.network.channels import Channels, laplacian

for_laplacian = 1 + 10 + 1
for_all = 1 + 10 + 10 * 11 // 2

each_alone = tuple({(i, j): 1.0} for i in range(10) for j in range(i + 1))
assert for_laplacian == len(laplacian(10))
assert for_all == len(Channels(first=tuple(range(10)), second=each_alone))

# %% [markdown]
# ## The library does the same
#
# `linear` and `activate` in `qpgd_np/network/layers.py` are your two rules, written as loops, and for any sum
# $\sum a_{ij}\varphi_{ij}$ of second derivatives. The library keeps all weights in one vector $\theta$: each layer's
# $W$, row by row, and then its $b$. A *tape* says which channels to carry.

# %%
import qpgd_np as qp
from qpgd_np.network.mlp import Network

theta = np.concatenate([part.ravel() for layer in layers for part in layer])
for name, sigma in ("tanh", tanh), ("gelu", gelu):
    network = Network(qp.MLP(hidden=(16, 16), activation=name, dtype="float64"), inputs=2)
    tape = network.tape(laplacian(2), len(points))
    theirs = network.forward(network.pack(theta), tape, points)[0]
    difference = np.abs(theirs - forward(layers, points, sigma)).max()
    print(f"{name}: the largest difference in any channel is {difference:.0e}")
    assert difference < 1e-10

# %% [markdown]
# To train, we need to know how $\nabla^2\varphi$ changes with each weight. That is tutorial 4.

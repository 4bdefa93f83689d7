# %% [markdown]
# # 4. Its gradient by reverse mode
#
# Training needs the gradient of the physics loss, Eq. (18) of the paper,
#
# $$l(\theta) = \frac1N \sum_\text{points} (\nabla^2\varphi)^2 ,$$
#
# with respect to every weight in $\theta$. Here you get all of it from one sweep backward through the network.
#
# We start from the forward rules of tutorial 3. A jet holds four channels, the value, $\partial_x$, $\partial_y$ and
# the Laplacian $L$, in an array with the shape (channels, points, units). One thing is new: `forward` writes what
# went into each rule on a *tape*.

# %%
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np

SIZES = [2, 8, 8, 1]


def unpack(theta):
    """Cut θ into each layer's W and b."""
    layers = []
    for m, n in pairwise(SIZES):
        W, b, theta = np.split(theta, [m * n, m * n + n])
        layers.append((W.reshape(m, n), b))
    return layers


def tanh(z):
    """Return σ, σ′, σ″ and σ‴."""
    t = np.tanh(z)
    slope = 1 - t**2
    return t, slope, -2 * t * slope, (6 * t**2 - 2) * slope


def linear(h, W, b):
    z = h @ W
    z[0] += b
    return z


def activate(jet):
    z, z_x, z_y, z_L = jet
    s0, s1, s2, _ = tanh(z)
    return np.stack([s0, s1 * z_x, s1 * z_y, s1 * z_L + s2 * (z_x**2 + z_y**2)])


def forward(theta, points):
    """Return φ, φ_x, φ_y and ∇²φ with the shape (4, points), and the tape."""
    h = np.zeros((4, len(points), 2))
    h[0], h[1, :, 0], h[2, :, 1] = points, 1, 1
    tape = []
    for W, b in unpack(theta):
        if tape:
            h = activate(tape[-1][-1])
        tape.append((h, W, linear(h, W, b)))
    return tape[-1][-1][:, :, 0], tape


def loss(theta):
    jets, _ = forward(theta, points)
    return np.mean(jets[3] ** 2)


rng = np.random.default_rng(0)
theta = rng.normal(0, 0.6, sum(m * n + n for m, n in pairwise(SIZES)))
points = rng.uniform(-1, 1, (50, 2))
print(f"{theta.size} weights, l = {loss(theta):.4f}")

# %% [markdown]
# ## The slow way
#
# Nudge one weight at a time:
# $\partial l/\partial\theta_k \approx [\,l(\theta + s\,e_k) - l(\theta - s\,e_k)\,]/2s$.


# %%
def nudged(function, at, s=1e-6):
    return np.array([(function(at + step) - function(at - step)) / (2 * s) for step in s * np.eye(at.size)])


slow = nudged(loss, theta)
print(f"{2 * theta.size} forward sweeps for one gradient. It begins", slow[:4].round(4))

# %% [markdown]
# The paper's network has 12,737 weights and takes 40,000 steps. That would be a billion sweeps. But the slow way is
# hard to get wrong, so we keep it as our judge.
#
# **Question.** Forward mode could carry $\partial/\partial\theta_k$ as more channels. Why is that no cure?
#
# ## Backward through one neuron
#
# There are many weights and only one loss, so start from the loss. Write $\bar v = \partial l/\partial v$ for any
# number $v$ in the computation. The chain rule says that $v$ collects from everything that it went into:
#
# $$\bar v = \sum_{w \text{ computed from } v} \bar w\,\frac{\partial w}{\partial v}.$$
#
# The forward rule of a neuron was
#
# $$h = \sigma, \qquad h_x = \sigma' z_x, \qquad h_y = \sigma' z_y,
#   \qquad h_L = \sigma' z_L + \sigma''(z_x^2 + z_y^2).$$
#
# So $z_L$ went into $h_L$ only, $z_x$ into $h_x$ and $h_L$, and $z$ into $h$. Here is a first attempt:
#
# $$\bar z_L = \sigma' \bar h_L, \qquad \bar z_x = \sigma' \bar h_x + 2\sigma'' z_x \bar h_L,
#   \qquad \bar z \overset{?}{=} \sigma' \bar h .$$
#
# To test it, take one jet, and the loss $l = h + h_x + h_y + h_L$, for which every $\bar h$ is 1.


# %%
def first_attempt(jet, h_bar):
    z, z_x, z_y, _ = jet
    _, s1, s2, _ = tanh(z)
    z_bar = s1 * h_bar
    z_bar[1] += 2 * s2 * z_x * h_bar[3]
    z_bar[2] += 2 * s2 * z_y * h_bar[3]
    return z_bar


jet, h_bar = np.array([0.5, 2.0, -1.0, 0.3]), np.ones(4)
judge = nudged(lambda jet: activate(jet).sum(), jet)
print("z̄, z̄_x, z̄_y, z̄_L by the first attempt:", first_attempt(jet, h_bar).round(4))
print("                 by nudging:          ", judge.round(4))

# %% [markdown]
# Three are right, and $\bar z$ has even the wrong sign. We forgot that $\sigma'$ and $\sigma''$ are functions of $z$
# too. So $z$ went into all four channels:
#
# $$\bar z = \sigma' \bar h + \sigma''(z_x \bar h_x + z_y \bar h_y + z_L \bar h_L)
#   + \sigma'''(z_x^2 + z_y^2)\,\bar h_L .$$
#
# To train on a second derivative takes the activation's *third* derivative.


# %%
def activate_reverse(jet, h_bar):
    z, z_x, z_y, _ = jet
    _, _, s2, s3 = tanh(z)
    z_bar = first_attempt(jet, h_bar)
    z_bar[0] += s2 * np.sum(jet[1:] * h_bar[1:], axis=0) + s3 * (z_x**2 + z_y**2) * h_bar[3]
    return z_bar


print("σ, σ′, σ″, σ‴ =", np.round(tanh(jet[0]), 4))
print("z̄, z̄_x, z̄_y, z̄_L =", activate_reverse(jet, h_bar).round(4))
assert np.allclose(activate_reverse(jet, h_bar), judge)

z = np.linspace(-3, 3, 200)
_, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
ax.plot(z, np.transpose(tanh(z)), label=["σ", "σ′", "σ″", "σ‴"])
ax.set(xlabel="z", ylabel="value", title="tanh and its derivatives")
ax.legend()
plt.show()

# %% [markdown]
# By hand: $\bar z = 0.7864 - 0.7269 \cdot (2 - 1 + 0.3) - 0.5652 \cdot 5 = -2.98$.
#
# **Question.** A neuron has $|z| > 3$ at every point. How fast will the weights that feed it learn?
#
# ## Backward through the network
#
# In $z = hW + b$, every channel of every point used $W$, and only the values used $b$:
#
# $$\bar h = \bar z\,W^\top, \qquad \bar W = \sum_\text{channels} h^\top \bar z,
#   \qquad \bar b = \sum_\text{points} \bar z_\text{value}.$$
#
# The sweep starts from the *seeds*, the derivatives of the loss with respect to the network's output jet. For our loss
# they are $2\,\nabla^2\varphi/N$ in the Laplacian's channel, and zero in the others. Then it reads the tape backward.


# %%
def linear_reverse(h, W, z_bar):
    """Return h̄, W̄ and b̄."""
    return z_bar @ W.T, np.tensordot(h, z_bar, axes=([0, 1], [0, 1])), z_bar[0].sum(axis=0)


def backward(tape, seeds, rule=activate_reverse):
    parts, h_bar = [], None
    for h, W, z in reversed(tape):
        z_bar = seeds[:, :, None] if h_bar is None else rule(z, h_bar)
        h_bar, W_bar, b_bar = linear_reverse(h, W, z_bar)
        parts = [W_bar.ravel(), b_bar, *parts]
    return np.concatenate(parts)


jets, tape = forward(theta, points)
seeds = np.zeros_like(jets)
seeds[3] = 2 * jets[3] / len(points)
gradient, wrong = backward(tape, seeds), backward(tape, seeds, first_attempt)
print("by one sweep:", gradient[:4].round(4))
print("by nudging:  ", slow[:4].round(4))
assert np.allclose(gradient, slow, atol=1e-6)

_, ax = plt.subplots(figsize=(4.8, 4.4), layout="constrained")
ax.axline((0, 0), slope=1, color="grey", linewidth=0.8)
ax.plot(slow, wrong, "x", color="C3", label="first attempt")
ax.plot(slow, gradient, ".", color="C0", label="full rule")
ax.set(xlabel="∂l/∂θ by nudging", ylabel="∂l/∂θ by reverse mode", title="One mark for each weight", aspect="equal")
ax.legend()
plt.show()

# %% [markdown]
# Each layer took one matrix product forward and two backward. So the gradient costs about two more forward sweeps,
# however many weights there are. The price is the memory for the tape.
#
# **Question.** Some of the first attempt's crosses lie exactly on the line. Which layer's weights are they?
#
# ## A test that you can afford on any network
#
# Pick one random direction $v$. If $G$ is the gradient, Taylor's theorem says that
#
# $$|\,l(\theta + s v) - l(\theta) - s\,G \cdot v\,| \propto s^2 .$$
#
# If $G$ is wrong, a part proportional to $s$ remains. This takes a few sweeps, and not two for each weight.

# %%
v = rng.normal(size=theta.size) / np.sqrt(theta.size)
spacings = np.geomspace(1e-6, 1e-1, 11)
rises = np.array([loss(theta + s * v) - loss(theta) for s in spacings])

_, ax = plt.subplots(figsize=(6, 3.8), layout="constrained")
for name, G, colour, expected in ("first attempt", wrong, "C3", 1), ("full rule", gradient, "C0", 2):
    remainder = np.abs(rises - spacings * (G @ v))
    slope = np.log10(remainder[4] / remainder[2])
    ax.loglog(spacings, remainder, ".-", color=colour, label=f"{name}: slope {slope:.2f}")
    assert abs(slope - expected) < 0.2
ax.set(xlabel="step s", ylabel="remainder", title="The Taylor test")
ax.legend()
plt.show()

# %% [markdown]
# **Question.** A wrong gradient often still points downhill, so the loss falls and nobody notices. Why does the
# multiplier $\alpha$ of tutorial 1, which is made of $\nabla f \cdot \nabla g$ and $\|\nabla g\|^2$, forgive less?
#
# ## Exercises
#
# Try each before you read the cell below it. To check your own answer, put it in place of ours and keep the `assert`.
#
# **Exercise 1.** One weight of the network has a gradient of exactly zero, for any $\theta$ and any points. Which?

# %%
index = theta.size - 1  # the last bias adds a constant to φ, and a constant has no Laplacian

assert np.flatnonzero(gradient == 0).tolist() == [index]

# %% [markdown]
# **Exercise 2.** A new equation needs no new rule, only new seeds. Read $y$ as time, and take the residual
# $r = \varphi_y + \varphi\,\varphi_x$ of Burgers' equation with no viscosity. Find the seeds of $l = \text{mean}(r^2)$.


# %%
def burgers(theta):
    (phi, phi_x, phi_y, _), _ = forward(theta, points)
    return phi_y + phi * phi_x


phi, phi_x, _, _ = jets
r_by_jet = np.stack([phi_x, phi, np.ones_like(phi), np.zeros_like(phi)])
burgers_seeds = 2 * burgers(theta) / len(points) * r_by_jet

assert np.allclose(backward(tape, burgers_seeds), nudged(lambda t: np.mean(burgers(t) ** 2), theta), atol=1e-6)

# %% [markdown]
# **Exercise 3.** On the capacitor's plate the loss is $\text{mean}\,(\varphi - V_0)^2$, Eq. (20), and the unknown
# voltage $V_0$ is one more entry at the end of $\theta$. Find the whole gradient at $V_0 = 0.5$.


# %%
def plate_loss(extended):
    return np.mean((forward(extended[:-1], points)[0][0] - extended[-1]) ** 2)


plate_seeds = np.zeros_like(jets)
plate_seeds[0] = 2 * (phi - 0.5) / len(points)
plate_gradient = np.append(backward(tape, plate_seeds), -plate_seeds[0].sum())

assert np.allclose(plate_gradient, nudged(plate_loss, np.append(theta, 0.5)), atol=1e-6)

# %% [markdown]
# ## The library does the same
#
# In `qpgd_np/network/layers.py` each reverse rule stands below its forward rule. There is one difference: `activate`
# there works out the factors of $\bar h$ in $\bar z$ at once, and tapes them as `slope`, so that $\sigma$ is evaluated
# only once. And the partial derivatives `r_by_jet` of exercise 2 are all that a term of
# `qpgd_np/capacitor/problem.py` has to supply.

# %%
import qpgd_np as qp
from qpgd_np.network.channels import laplacian
from qpgd_np.network.mlp import Network

network = Network(qp.MLP(hidden=(8, 8), activation="tanh", dtype="float64"), inputs=2)
weights, their_tape = network.pack(theta), network.tape(laplacian(2), len(points))
network.forward(weights, their_tape, points)
theirs = np.zeros(network.size)
network.backward(weights, their_tape, seeds[None], theirs)

print(f"The largest difference from the library's gradient is {np.abs(theirs - gradient).max():.0e}")
assert np.allclose(theirs, gradient, rtol=0, atol=1e-10)

# %% [markdown]
# You now have all the calculus of a PINN. Tutorial 5 makes it fast.

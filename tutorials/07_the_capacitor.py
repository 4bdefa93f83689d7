# %% [markdown]
# # 7. The capacitor: naive against QPGD
#
# Here is the paper's experiment, built from the parts that you have made. Between two curved plates the potential obeys
# $\nabla^2\varphi = 0$. The bottom and the sides are grounded, and the top is at a voltage $V_0$ that we want to find.
# Four probes read $\varphi$, each with noise of $\delta = 0.1$ V. We simulate them with $V_0 = 1$ V.
#
# To take seconds, we use a far smaller network and run than the paper. `qpgd capacitor --paper` is the full size.

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.animation import FuncAnimation

import qpgd_np as qp
from qpgd_np.capacitor import exact, figures, geometry
from qpgd_np.network.channels import VALUE, laplacian
from qpgd_np.network.mlp import Network

rng = np.random.default_rng(0)
DELTA, probes = 0.1, geometry.FIXED_PROBES
readings = exact.unit_potential(probes) + DELTA * rng.normal(size=4)
points = {
    "laplace": geometry.interior(600, rng),
    "ground": geometry.ground(150, rng),
    "plate": geometry.plate(50, rng),
    "probes": probes,
}
print("true:", exact.unit_potential(probes).round(3), "  read:", readings.round(3))

x, y = figures.mesh()
mesh = np.column_stack([x.ravel(), y.ravel()])
truth = exact.unit_potential(mesh).reshape(x.shape)

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
figures.draw(left, truth, "The answer, by a classical method", "φ (V)")
for (name, where), size in zip(points.items(), [3, 8, 8, 60], strict=True):
    right.scatter(*where.T, s=size, label=name)
right.set(xlabel="x (m)", ylabel="y (m)", aspect="equal", title="Where each term looks")
right.legend()
plt.show()

# %% [markdown]
# **Question.** What happens to $\varphi$ at the two corners where the top plate meets a wall? Can a smooth network do
# that?
#
# ## Four terms
#
# Each term is a sum of squares over its own points, Eq. (17)-(20):
#
# $$l_\text{laplace} = \text{mean}\,(\nabla^2\varphi)^2, \quad l_\text{ground} = \text{mean}\,\varphi^2, \quad
#   l_\text{plate} = \text{mean}\,(\varphi - V_0)^2, \quad
#   l_\text{probes} = \tfrac13\sum(\varphi - \text{reading})^2 .$$
#
# The first three add up to the physics loss $f$. The last divides by $N - 1 = 3$, and we call its root the *misfit*.
# $\theta$ is the network's weights followed by $V_0$. We use the library's `forward` and `backward`, which you know to
# be those of tutorials 3 and 4.

# %%
options = qp.MLP(hidden=(32, 32, 32), activation="gelu", dtype="float32")
network = Network(options, inputs=2)
tapes = {name: network.tape(laplacian(2) if name == "laplace" else VALUE, len(points[name])) for name in points}
PHYSICS = ["laplace", "ground", "plate"]


def evaluate(theta):
    """Return each term's loss and gradient."""
    weights, losses, gradients = network.pack(theta[:-1]), {}, {}
    targets = {"laplace": 0, "ground": 0, "plate": theta[-1], "probes": readings}
    for name, where in points.items():
        jets = network.forward(weights, tapes[name], where)
        r = jets[0, -1] - targets[name]  # the last channel is ∇²φ, or φ if that is the only one
        divisor = len(r) - 1 if name == "probes" else len(r)
        losses[name], gradients[name] = r @ r / divisor, np.zeros(theta.size)
        seeds = np.zeros_like(jets)
        seeds[0, -1] = 2 * r / divisor
        network.backward(weights, tapes[name], seeds, gradients[name])
        if name == "plate":
            gradients[name][-1] = -seeds.sum()
    return losses, gradients


start = np.append(network.initial(rng), 0.5)
losses, gradients = evaluate(start)
print(f"θ has {start.size} entries. Before training:")
for name in points:
    print(f"{name:<8} loss {losses[name]:.4f}   ‖gradient‖ {np.linalg.norm(gradients[name]):.4f}")

# %% [markdown]
# ## The naive PINN
#
# The ordinary way is to give Adam the gradient of $f + w\,l_\text{probes}$. The paper's naive PINN has $w = 1$, but
# nothing says that 1 is right: the terms do not even have the same units. Our loop asks a function for the weight.

# %%
STEPS = 2400


def rate(step):
    return 0.02 * 0.5 ** (step // (STEPS // 6))


def train(weigh, theta=start, steps=STEPS):
    """Return what each step saw. `weigh` gets ∇f, ∇g, g and the step's number."""
    m, v, log = 0, 0, []
    for t in range(1, steps + 1):
        losses, gradients = evaluate(theta)
        a, b, g = sum(gradients[name] for name in PHYSICS), gradients["probes"], losses["probes"] - DELTA**2
        weight = weigh(a, b, g, t)
        log.append((theta, sum(losses[name] for name in PHYSICS), np.sqrt(losses["probes"]), weight, theta[-1]))
        d = a + weight * b
        m, v = 0.9 * m + 0.1 * d, 0.999 * v + 0.001 * d**2
        theta = theta - rate(t - 1) * (m / (1 - 0.9**t)) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    return dict(zip(["theta", "f", "misfit", "weight", "V0"], map(np.array, zip(*log, strict=True)), strict=True))


mesh_tape = network.tape(VALUE, len(mesh))


def field(theta):
    return network.forward(network.pack(theta[:-1]), mesh_tape, mesh).reshape(x.shape)


def report(name, run):
    V0, f, misfit, weight = (run[key][-1] for key in ["V0", "f", "misfit", "weight"])
    print(f"{name:<10} V0 = {V0:.3f} V   f = {f:.4f}   misfit = {misfit:.3f} V   weight = {weight:.2f}")


naive = {w: train(lambda a, b, g, t, w=w: w) for w in (0.01, 1, 100)}
_, axes = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
for ax, (w, run) in zip(axes, naive.items(), strict=True):
    report(f"w = {w}", run)
    figures.draw(ax, field(run["theta"][-1]), f"w = {w}", "φ (V)").collections[0].set_clim(0, 1.1)
plt.show()
assert naive[0.01]["V0"][-1] < 0.3 and naive[100]["misfit"][-1] < DELTA / 2
assert naive[0.01]["f"][-1] < naive[1]["f"][-1] < naive[100]["f"][-1]

# %% [markdown]
# Three weights give three answers. With a small one the field fades away, since $\varphi = V_0 = 0$ obeys the physics
# perfectly. With a large one the network passes closer to the readings than their own noise, and the physics pays.
#
# **Question.** You do not know that $V_0$ is 1. Which column of the printout could still tell you that a weight is
# wrong?
#
# ## QPGD chooses the weight
#
# We know how large the misfit ought to be: about $\delta$. So ask for the best physics within it, Eq. (21)-(22):
#
# $$\min f \quad\text{subject to}\quad g = l_\text{probes} - \delta^2 \le 0 .$$
#
# The only change to the program is that the weight is now $\alpha$. As in tutorial 6 we pretrain with 1, until
# $g \le 0$ or for at most a quarter of the run.


# %%
def multiplier(a, b, g, t=None, c=1.0):
    return max(-a @ b + c * g, 0) / max(b @ b, 1e-12)


pretraining = min([*np.flatnonzero(naive[1]["misfit"] <= DELTA), STEPS // 4])  # so far, the two runs are the same
qpgd = train(lambda a, b, g, t: 1.0 if t <= pretraining else multiplier(a, b, g))

losses, gradients = evaluate(qpgd["theta"][pretraining])
a, b, g = sum(gradients[name] for name in PHYSICS), gradients["probes"], losses["probes"] - DELTA**2
print(f"Step {pretraining + 1} is the law's first: ∇f·∇g = {a @ b:.5f}, g = {g:.5f}, ‖∇g‖² = {b @ b:.5f}")
print(f"α = max({-a @ b:.5f} + {g:.5f}, 0) / {b @ b:.5f} = {multiplier(a, b, g):.3f}\n")

runs = {"naive": naive[1], "QPGD": qpgd}
_, axes = plt.subplots(1, 4, figsize=(13, 3.2), layout="constrained")
for name, run in runs.items():
    report(name, run)
    for ax, key in zip(axes, ["f", "misfit", "weight", "V0"], strict=True):
        ax.plot(run[key], label=name, linewidth=0.8)
axes[0].set(xlabel="step", ylabel="physics loss f", yscale="log")
axes[1].set(xlabel="step", ylabel="misfit (V)", ylim=(0, 3 * DELTA))
axes[1].axhline(DELTA, color="black", linestyle=":", label="δ")
axes[1].legend()
axes[2].set(xlabel="step", ylabel="weight of the probes")
axes[3].set(xlabel="step", ylabel="$V_0$ (V)")
axes[3].axhline(1, color="black", linestyle=":")
plt.show()
assert np.isclose(qpgd["misfit"][-1], DELTA, rtol=0.05)

# %% [markdown]
# QPGD does what it promises: the misfit ends at $\delta$, and nobody chose a weight. The naive misfit ends wherever
# $w = 1$ happens to leave it.
#
# **Question.** If the naive misfit ends below $\delta$, should $\alpha$ end above 1 or below? Which run should then
# have the lower $f$? Check with the printout.
#
# ## Watch it train
#
# The animation plays below the cell in a notebook. It is also written to `training.gif`, which any browser opens.

# %%
figure, axes = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
corners, centres = np.s_[::2, ::2], np.s_[1::2, 1::2]
images = [ax.pcolormesh(x[corners], y[corners], truth[centres], vmin=0, vmax=1.1) for ax in axes]
figure.colorbar(images[0], ax=axes, label="φ (V); the discs show the readings")
for ax in axes:
    ax.scatter(*probes.T, c=readings, s=90, vmin=0, vmax=1.1, edgecolor="white")
    ax.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")


def show_step(step):
    for ax, image, (name, run) in zip(axes, images, runs.items(), strict=True):
        image.set_array(field(run["theta"][step])[centres])
        ax.set_title(f"{name}, step {step}\nV₀ = {run['V0'][step]:.2f} V, misfit {run['misfit'][step]:.3f} V")


show_step(0)
figure.draw_without_rendering()
figure.set_layout_engine("none")  # lay the figure out once, and not in every frame
frames = np.round((STEPS - 1) * np.linspace(0, 1, 24) ** 2).astype(int)  # closer together at first
animation = FuncAnimation(figure, show_step, frames, interval=250)
animation.save("training.gif", writer="pillow", dpi=80)
plt.close(figure)
plt.rcParams["animation.html"] = "jshtml"
animation

# %% [markdown]
# ## Is the answer right?
#
# A constraint that holds is not yet a voltage that is right. Here are the errors, beside the best that these four
# readings allow: least squares on the exact field.

# %%
_, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
errors = {name: field(run["theta"][-1]) - truth for name, run in runs.items()}
for ax, (name, error) in zip(axes, errors.items(), strict=True):
    figures.draw(ax, error, name, "error of φ (V)", signed=True).collections[0].set_clim(-0.5, 0.5)
    print(f"{name:<13} V0 = {runs[name]['V0'][-1]:.3f} V")
plt.show()
print("least squares V0 = {:.3f} ± {:.3f} V".format(*exact.least_squares(probes, readings, DELTA)))

# %% [markdown]
# The largest errors sit where the field is steepest: in the narrow neck, and at the two corners, where no smooth
# network can follow the jump. What is left of $f$ grows with $V_0^2$, so both runs gain by lowering $V_0$. With most
# draws of the noise both end too low. A larger network and a longer run weaken that pull. But QPGD yields to any pull,
# however weak, until the misfit is $\delta$.
#
# Which method comes nearer to 1 V depends on the noise. Change the seed in the first cell, and run again. One draw
# decides nothing, here or in the paper's Table 1: `qpgd study` compares the methods over many.
#
# **Question.** If the naive misfit ends below $\delta$, which of the two should have the lower $V_0$?
#
# ## Exercises
#
# Try each before you read the cell below it. To check your own answer, put it in place of ours and keep the `assert`.
#
# **Exercise 1.** The last 34 entries of $\theta$ are the output layer's 32 weights, its bias, and $V_0$. Multiply them
# all by $k$. What happens to $f$? Which $k$ would the physics choose, if there were no probes?


# %%
def scaled(theta, k):
    return np.r_[theta[:-34], k * theta[-34:]]


def predicted_f(k):
    return k**2 * qpgd["f"][-1]  # every residual is linear in (φ, V0), so the physics would choose k = 0


for k in 0.0, 0.5, 3.0:
    losses, _ = evaluate(scaled(qpgd["theta"][-1], k))
    assert np.isclose(sum(losses[name] for name in PHYSICS), predicted_f(k), rtol=1e-4)

# %% [markdown]
# **Exercise 2.** Where training has come to rest, $f + \alpha g$ does not change with $k$, to first order at $k = 1$.
# Use that to predict the final $\alpha$ from $f$, the readings and the network's values at the probes.

# %%
phi = network.forward(network.pack(qpgd["theta"][-1][:-1]), tapes["probes"], probes)[0, 0]
predicted_alpha = 3 * qpgd["f"][-1] / (phi @ (readings - phi))  # from 2f + α·(2/3)·Σ φ·(φ − reading) = 0

print(f"predicted {predicted_alpha:.3f}, and the last 100 steps used {qpgd['weight'][-100:].mean():.3f}")
assert np.isclose(predicted_alpha, qpgd["weight"][-100:].mean(), rtol=0.15)

# %% [markdown]
# ## The library does the same
#
# `qpgd_np/capacitor/problem.py` is your `evaluate`, and `qpgd_np/pinn/loop.py` your `train`. Give the library our
# points and the $\theta$ at which pretraining ended, and it takes the same steps. We compare only ten, since training
# magnifies differences in rounding.

# %%
from qpgd_np.capacitor.problem import inverse_problem

problem = inverse_problem(probes, readings, DELTA)
problem.terms |= {name: replace(problem.terms[name], points=points[name]) for name in PHYSICS}

pretrained = qpgd["theta"][pretraining]
ours = train(multiplier, pretrained, steps=11)
fit = qp.train(problem, qp.Adam(qp.QPGD(c=1, pretrain=False), rate), options, steps=10, start=pretrained, rng=0)
print("our α:        ", ours["weight"][:10].round(3))
print("the library's:", fit.history.weights["probes"].round(3))
assert np.allclose(fit.history.weights["probes"], ours["weight"][:10], rtol=1e-3, atol=1e-3)
assert np.isclose(fit.unknowns["V0"], ours["V0"][10], atol=1e-4)

# %% [markdown]
# You have rebuilt the paper's method. Tutorial 8 asks what four probes can really tell, and how to get it.

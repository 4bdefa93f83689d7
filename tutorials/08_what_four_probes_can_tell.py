# %% [markdown]
# # 8. What four noisy probes can tell you
#
# In tutorial 7 the voltage came out too low, and with no error bar. Was that the small network, the noise, or the
# method? Here we first take the network away, to see what the readings allow. Then we bring it back with an optimizer
# strong enough to reach that limit.
#
# ## The best possible answer
#
# The field is proportional to $V_0$. So if $u$ holds the four probes' response to one volt, the readings are
# $m = V_0 u + \text{noise}$. Least squares minimises $\|V u - m\|^2$:
#
# $$\hat V = \frac{u \cdot m}{u \cdot u} = V_0 + \frac{u \cdot \text{noise}}{u \cdot u},
#   \qquad \text{std}(\hat V) = \frac\delta{\|u\|}.$$
#
# For normal noise, no unbiased method scatters less. We can afford to repeat the experiment 100,000 times.

# %%
import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

import qpgd_np as qp
from qpgd_np.capacitor import exact, geometry

rng = np.random.default_rng(0)
DELTA, probes = 0.1, geometry.FIXED_PROBES
u = exact.unit_potential(probes)
readings = u + DELTA * rng.normal(size=(100_000, 4))
best, std = readings @ u / (u @ u), DELTA / np.linalg.norm(u)

print(f"u = {u.round(3)}. The first draw reads m = {readings[0].round(3)},")
print(f"so V̂ = {readings[0] @ u:.3f} / {u @ u:.3f} = {best[0]:.3f} ± {std:.3f} V.")
print(f"Over all draws, V̂ has the mean {best.mean():.3f} V and scatters by {best.std():.3f} V.")
print(f"It is within 0.004 V of the truth in {np.mean(np.abs(best - 1) < 0.004):.1%} of them.")
assert np.isclose(best.std(), std, rtol=0.02)
assert np.allclose((best[0], std), exact.least_squares(probes, readings[0], DELTA))

_, ax = plt.subplots(figsize=(6.5, 3.4), layout="constrained")
ax.hist(best, bins=80, density=True, color="0.8", label="least squares")
for voltage, name, colour in (1.035, "naive", "C0"), (0.996, "QPGD, c = 1", "C1"), (0.966, "QPGD, c = 10", "C2"):
    ax.axvline(voltage, color=colour, label=f"the paper: {name}")
ax.set(xlabel="$V_0$ found (V)", ylabel="density (1/V)", title="The scatter that the noise alone causes")
ax.legend(fontsize="small")
plt.show()

# %% [markdown]
# **Question.** The paper's Table 1 has 0.996 V for QPGD and 1.035 V for the naive PINN, from one draw (with probes
# whose places it does not give). What can that tell you about which method is better?
#
# ## What the constraint asks for
#
# The paper asks for something else: any field with a misfit of at most $\delta$. With exact physics that is
# $\|Vu - m\|^2 \le 3\delta^2$. The left side is a parabola in $V$ with its lowest point at $\hat V$, so every $V$ in
#
# $$\hat V \pm \sqrt{\frac{3\delta^2 - \|\hat V u - m\|^2}{u \cdot u}}$$
#
# is allowed. Among those, $f$ decides. A network always leaves some $f$, and that grows with $V_0^2$ (tutorial 7,
# exercise 1). So it prefers the *lowest* allowed voltage.

# %%
least_misfit = np.linalg.norm(best[:, None] * u - readings, axis=1) / np.sqrt(3)
possible = least_misfit <= DELTA
lowest = best - np.sqrt(np.where(possible, 3 * (DELTA**2 - least_misfit**2), np.nan) / (u @ u))
print(f"In {1 - possible.mean():.0%} of the draws no voltage at all is allowed.")
print(f"In the others, the lowest allowed one is {np.nanmean(lowest):.3f} V on average.")
assert np.nanmean(lowest) < 1 - std

examples = {"a calm draw": np.argmax(least_misfit < 0.6 * DELTA), "a rough draw": np.argmax(least_misfit > 1.5 * DELTA)}
voltages = np.linspace(0.6, 1.4, 200)
_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
for name, draw in examples.items():
    left.plot(voltages, np.linalg.norm(voltages[:, None] * u - readings[draw], axis=1) / np.sqrt(3), label=name)
left.axhspan(0, DELTA, color="0.9", label="allowed")
left.set(xlabel="V (V)", ylabel="misfit (V)", ylim=0, title="Two draws")
right.hist(best, bins=80, density=True, color="0.8", label="least squares")
right.hist(lowest[possible], bins=80, density=True, histtype="step", color="C3", label="lowest allowed")
right.set(xlabel="$V_0$ found (V)", ylabel="density (1/V)", title="All draws")
left.legend()
right.legend(fontsize="small")
plt.show()

# %% [markdown]
# So we have two predictions for a well-trained network. On the calm draw it will slide to the left end of the allowed
# range: a *bias*. On the rough draw it can meet the constraint only by breaking the physics. To test them we need
# better training than Adam's.
#
# **Question.** The noise is $\delta$. Why does even the best voltage miss the readings by more than that so often?
#
# ## Gauss-Newton
#
# Every loss here is a sum of squares, $f = \|r(\theta)\|^2$. Adam uses only the gradient, $2J^\top r$. But the Jacobian
# $J = \partial r/\partial\theta$ tells how *each* residual changes. Choose the step that would make the linearised
# residuals smallest:
#
# $$s = \arg\min \|r + Js\|^2 .$$
#
# $\hat V$ above was one such step, with $J = u$. Try it on a small PINN: $\varphi'' + \pi^2\sin\pi x = 0$ with
# $\varphi(\pm 1) = 0$, whose solution is $\sin\pi x$. A row of $J$ is the reverse sweep of tutorial 4 for one point.

# %%
from qpgd_np.network.channels import laplacian
from qpgd_np.network.mlp import Network

network = Network(qp.MLP(hidden=(12,), activation="tanh", dtype="float64"), inputs=1)
xs = np.r_[-1, 1, np.linspace(-1, 1, 60)]
tape = network.tape(laplacian(1), len(xs))
seeds = np.zeros((1, 3, len(xs)))
seeds[0, 0, :2] = seeds[0, 2, 2:] = 1  # φ at the two ends, and φ″ at the other points
sources = np.r_[0, 0, np.pi**2 * np.sin(np.pi * xs[2:])]


def linearise(theta):
    """Return r and J."""
    weights, J = network.pack(theta), np.zeros((len(xs), theta.size))
    r = np.sum(seeds * network.forward(weights, tape, xs[:, None]), axis=(0, 1)) + sources
    network.jacobian(weights, tape, seeds, J)
    return r, J


def loss(theta):
    return np.sum(linearise(theta)[0] ** 2)


start = network.initial(rng, gain=3)
r, J = linearise(start)
s = np.linalg.lstsq(J, -r)[0]
print(f"f = {r @ r:.3g}. The step promises {np.sum((r + J @ s) ** 2):.1g}, and gives {loss(start + s):.1g}.")
print(f"Its length is {np.linalg.norm(s):.1g}.")
assert loss(start + s) > loss(start)

# %% [markdown]
# Many changes of the weights do almost nothing to $r$, so the step goes enormously far along them, far beyond where the
# linearisation holds. Charge for length (Levenberg and Marquardt):
#
# $$s = \arg\min \|r + Js\|^2 + \mu\|s\|^2 = -(J^\top J + \mu I)^{-1} J^\top r .$$
#
# If the step lowers $f$, take it and lower $\mu$. If not, raise $\mu$ and try again.

# %%
theta, mu, ours = start, 1.0, [loss(start)]
for step in range(300):
    r, J = linearise(theta)
    trial = theta - np.linalg.solve(J.T @ J + mu * np.eye(theta.size), J.T @ r)
    if step < 6:
        print(f"μ = {mu:<6.3g} ‖s‖ = {np.linalg.norm(trial - theta):<6.2f} f: {r @ r:.4g} → {loss(trial):.4g}")
    theta, mu = (trial, mu / 3) if loss(trial) < r @ r else (theta, mu * 4)
    ours.append(loss(theta))

# %% [markdown]
# Now the library's Adam and `GaussNewton` on the same residuals. The latter also bends each step to follow the
# curvature of $r$, and treats constraints by the QP of tutorial 1, with $J^\top J + \mu I$ as the measure of length.

# %%
from qpgd_np.law.least_squares import LeastSquares


def library(method, steps):
    model = LeastSquares({"f": linearise})
    states = [method.init(start, model)]
    while len(states) <= steps and not states[-1].converged:
        states.append(method.step(states[-1], model))
    return states[-1].theta, [state.losses["f"] for state in states[1:]]


results = {
    "Adam": library(qp.Adam(qp.Naive(), qp.Halving(0.05, every=500)), 3000),
    "ours": (theta, ours),
    "GaussNewton": library(qp.GaussNewton(), 300),
}
_, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
errors = {}
for name, (theta, history) in results.items():
    ax.loglog(np.arange(1, len(history) + 1), history, label=name)
    errors[name] = np.abs(network.forward(network.pack(theta), tape, xs[:, None])[0, 0] - np.sin(np.pi * xs)).max()
    print(f"{name:<12} f = {history[-1]:.0e}, and φ is within {errors[name]:.0e} of sin πx")
ax.set(xlabel="step", ylabel="f", title="The same network from the same start")
ax.legend()
plt.show()
assert max(errors["ours"], errors["GaussNewton"]) < 1e-3
assert max(ours[-1], results["GaussNewton"][1][-1]) < 0.1 * results["Adam"][1][-1]

# %% [markdown]
# In a tenth of the steps, Gauss-Newton gets much further.
#
# **Question.** A step solves one equation for each weight, at a cost that grows with the cube of their number. Why
# would you not use this on the paper's 12,737 weights?
#
# ## The two predictions
#
# Back to the capacitor, now stated in SymPy (tutorial 9 explains how). `qp.train` uses Gauss-Newton unless told
# otherwise. Given the equations, the library also adds a function that jumps at each of the two corners, which a smooth
# network could not do. So $f$ gets far smaller than in tutorial 7.

# %%
x, y, V0 = sp.symbols("x y V0")
phi = sp.Function("phi")(x, y)
gap = qp.Region({x: (-1, 1), y: (sp.exp(-((x + 0.5) ** 2) / 0.2) * (1 - x**2) - 1, 0.2 - sp.sin(sp.pi * x))})
small = qp.MLP(hidden=(12, 12, 12))


def capacitor(draw):
    terms = {
        "laplace": qp.Equation(phi.diff(x, 2) + phi.diff(y, 2), gap),
        "ground": qp.Equation(phi, gap.lower(x) | gap.upper(x) | gap.lower(y)),
        "plate": qp.Equation(phi - V0, gap.upper(y)),
        "probes": qp.Measurements(phi, {"x": probes[:, 0], "y": probes[:, 1], "value": readings[draw]}, sigma=DELTA),
    }
    return qp.Problem(terms, unknowns={V0: 0.5})


problems = {name: capacitor(draw) for name, draw in examples.items()}
fits = {name: qp.train(problem, network=small, steps=80, rng=rng) for name, problem in problems.items()}
for name, draw in examples.items():
    allowed = f"the lowest allowed is {lowest[draw]:.3f} V" if possible[draw] else "no voltage is allowed"
    print(f"On {name}, least squares gives {best[draw]:.3f} V, and {allowed}.")
    print(fits[name], end="\n\n")

calm, rough = fits.values()
assert abs(calm.unknowns["V0"] - lowest[examples["a calm draw"]]) < 0.03
assert rough.losses["ground"] + rough.losses["plate"] > 10 * (calm.losses["ground"] + calm.losses["plate"])

# %% [markdown]
# Both come true. On the calm draw a small multiplier shows how weak the pull is, and still $V_0$ ends at the bottom of
# the range. On the rough draw the multiplier is large, and the physics is visibly broken. No longer run can mend
# either: this is the answer to the problem that we posed.
#
# **Question.** Would a larger network, with a tenth of the $f$, reduce the bias?
#
# ## Ask the right question
#
# To find a number, turn the problem around. Let the physics decide the field for a given $V_0$, and let only the
# readings move $V_0$. `qp.estimate` alternates between the two. It trains with $V_0$ frozen, and then works out
# $S = \partial(\text{predicted readings})/\partial V_0$ for a field that keeps obeying the physics. That is our $u$,
# with no need of an exact solution. One Gauss-Newton step in $V_0$ follows, and the error bar comes with it:
#
# $$V_0 \leftarrow V_0 + \frac{S \cdot (m - \text{predicted})}{S \cdot S}, \qquad \text{std} = \frac\delta{\|S\|}.$$

# %%
answers = {name: qp.estimate(problem, small, rng=rng) for name, problem in problems.items()}
print(answers["a calm draw"], end="\n\n")

_, axes = plt.subplots(1, 2, figsize=(10, 3.5), sharey=True, layout="constrained")
for ax, (name, draw) in zip(axes, examples.items(), strict=True):
    answer = answers[name]
    print(f"{name}: {answer.unknowns['V0']:.3f} ± {answer.std['V0']:.3f}, least squares {best[draw]:.3f} ± {std:.3f}")
    assert answer.success
    assert abs(answer.unknowns["V0"] - best[draw]) < 0.2 * std and np.isclose(answer.std["V0"], std, rtol=0.25)
    ax.axhspan(best[draw] - std, best[draw] + std, color="0.9", label="least squares ± std")
    ax.axhline(best[draw], color="0.5", linewidth=0.8)
    ax.plot(fits[name].history.unknowns["V0"], label="train")
    ax.plot(answer.history.unknowns["V0"], label="estimate")
    ax.set(xlabel="step", ylabel="$V_0$ (V)", title=name)
axes[0].legend(loc="lower right")
plt.show()

# %% [markdown]
# The network now gives what least squares on the exact field gives. Its error bar can be a little wider, since it
# allows for the network's own error. Use `train` for the best physics within a tolerance, and `estimate` for a number.
#
# **Question.** Neither answer is 1.000. Is that a fault?
#
# ## Exercises
#
# Try each before you read the cell below it. To check your own answer, put it in place of ours and keep the `assert`.
#
# **Exercise 1.** How often must you read all four probes to get a standard deviation of at most 0.01 V?

# %%
repeats = int(np.ceil((std / 0.01) ** 2))  # ‖u‖ grows with the root of the number of readings


def std_after(repeats):
    return exact.least_squares(np.tile(probes, (repeats, 1)), np.tile(u, repeats), DELTA)[1]


print(repeats, "times")
assert std_after(repeats) <= 0.01 < std_after(repeats - 1)

# %% [markdown]
# **Exercise 2.** The constraint can be loosened to a misfit of $z\delta$. At $\hat V$, the sum of squares divided by
# $\delta^2$ follows a $\chi^2$ distribution with 3 degrees of freedom. Which $z$ leaves some voltage allowed in 95% of
# the draws? What does that do to the bias?

# %%
from scipy.special import chdtri

z = np.sqrt(chdtri(3, 0.05) / 3)

allowed = least_misfit <= z * DELTA
looser = best[allowed] - np.sqrt(3 * ((z * DELTA) ** 2 - least_misfit[allowed] ** 2) / (u @ u))
print(f"z = {z:.2f}, and the lowest allowed voltage is then {looser.mean():.3f} V on average")
assert np.isclose(allowed.mean(), 0.95, atol=0.005) and looser.mean() < np.nanmean(lowest)

# %% [markdown]
# **Exercise 3.** The naive PINN is biased too. Suppose that its leftover physics loss is $\rho V^2$, so that it
# minimises $\rho V^2 + \|Vu - m\|^2/3$. What does it find on average, for $\rho = 0.05$?

# %%
rho = 0.05
average = u @ u / (u @ u + 3 * rho)

candidates = np.linspace(0, 2, 401)
naive_losses = rho * candidates**2 + np.sum((candidates[:, None] * u - readings[:2000, None]) ** 2, axis=2) / 3
print(f"{average:.3f} V")
assert np.isclose(candidates[naive_losses.argmin(axis=1)].mean(), average, atol=0.01)

# %% [markdown]
# Tutorial 9 does all this for an equation and a file of your own.

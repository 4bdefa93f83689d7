# %% [markdown]
# # 6. Adam and the mixed gradient
#
# The theorem of tutorial 2 is about plain descent, $\theta \leftarrow \theta - \gamma d$, along the mixed gradient
#
# $$d = \nabla f + \alpha\nabla g, \qquad
#   \alpha = \frac{\max(-\nabla f \cdot \nabla g + c\,g,\; 0)}{\max(\|\nabla g\|^2,\; \epsilon_\alpha)}.$$
#
# But the paper trains its networks by handing $d$ to Adam. Here you see what that gains, three ways in which it goes
# wrong, and the cures. Everything is in two dimensions, where we can watch.
#
# ## Why not plain descent?
#
# A network's loss is steep along some weights and nearly flat along others. So is this one, with no constraint yet:
#
# $$f = \tfrac12\,(x^2 + 1000\,y^2).$$

# %%
import matplotlib.pyplot as plt
import numpy as np

CURVATURES, START = np.array([1.0, 1000.0]), np.array([-2.0, 0.5])


def descend(gamma, steps):
    path = [START]
    for _ in range(steps):
        path.append(path[-1] - gamma * CURVATURES * path[-1])
    return np.array(path)


for gamma in 0.0021, 0.0019:
    x, y = descend(gamma, 200)[-1]
    print(f"γ = {gamma}: after 200 steps x = {x:.3g}, y = {y:.3g}")

# %% [markdown]
# Each step multiplies $y$ by $1 - 1000\gamma$, so any $\gamma$ above 0.002 blows up. Below that, $x$ crawls. Adam
# gives each coordinate a rate of its own. It keeps running averages of $d$ and of $d^2$, and divides one by the root of
# the other:
#
# $$m \leftarrow 0.9\,m + 0.1\,d, \qquad v \leftarrow 0.999\,v + 0.001\,d^2, \qquad
#   \theta \leftarrow \theta - \gamma P \hat m, \qquad P = \frac1{\sqrt{\hat v} + 10^{-8}}.$$
#
# Both averages start from zero, which makes them too small at first. After $t$ steps, $\hat m = m/(1 - 0.9^t)$ and
# $\hat v = v/(1 - 0.999^t)$ correct for that.


# %%
class Moments:
    def __init__(self):
        self.m = self.v = self.t = 0

    def update(self, d):
        """Return m̂ and P."""
        self.m, self.v, self.t = 0.9 * self.m + 0.1 * d, 0.999 * self.v + 0.001 * d**2, self.t + 1
        return self.m / (1 - 0.9**self.t), 1 / (np.sqrt(self.v / (1 - 0.999**self.t)) + 1e-8)


path, moments = [START], Moments()
for step in range(200):
    d = CURVATURES * path[-1]
    m_hat, P = moments.update(d)
    path.append(path[-1] - 0.05 * P * m_hat)
    if step < 2:
        print(f"step {step + 1}: d = {d}, m̂ = {m_hat.round(2)}, P = {P.round(4)}, move = {path[-1] - path[-2]}")
assert np.linalg.norm(path[-1]) < 0.01

_, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
ax.plot(*descend(0.0019, 200).T, ".-", markersize=3, linewidth=0.5, label="descent, γ = 0.0019")
ax.plot(*np.transpose(path), ".-", markersize=3, linewidth=0.5, label="Adam, γ = 0.05")
ax.plot(0, 0, "k*", markersize=10, label="minimum")
ax.set(xlabel="x", ylabel="y", aspect="equal", title="200 steps in a narrow valley")
ax.legend()
plt.show()

# %% [markdown]
# **Question.** The gradient's entries were $-2$ and $500$, yet the first move was $\gamma$ in both. What is Adam's
# first move for any $d$ at all?
#
# ## The paper's recipe
#
# Compute $\alpha$ as always, and give $d$ to Adam. Halve $\gamma$ after each sixth of the run. Our problem is to get as
# near to $(2, 1)$ as the unit disc allows, with a factor $k$ that we will use later:
#
# $$f = \tfrac k2\,\|\theta - (2, 1)\|^2, \qquad g = \|\theta\|^2 - 1, \qquad \theta^* = (2, 1)/\sqrt5 .$$

# %%
GOAL = np.array([2.0, 1.0])
OPTIMUM = GOAL / np.linalg.norm(GOAL)
STEPS = 600


def disc(k=1.0):
    """Return the problem as a function θ → ∇f, ∇g, g."""
    return lambda theta: (k * (theta - GOAL), 2 * theta, theta @ theta - 1)


def rate(step):
    return 0.05 * 0.5 ** (step // (STEPS // 6))


def multiplier(a, b, g, c=1.0):
    return max(-a @ b + c * g, 0) / max(b @ b, 1e-12)


def recipe(problem, start, c=1.0, pretrain=False, alpha_max=np.inf, adam=True):
    """Return the path, and α at each step."""
    path, alphas, moments = [np.array(start)], [], Moments()
    for step in range(STEPS):
        a, b, g = problem(path[-1])
        pretrain = pretrain and g > 0
        alphas.append(1.0 if pretrain else min(multiplier(a, b, g, c), alpha_max))
        d = a + alphas[-1] * b
        m_hat, P = moments.update(d) if adam else (d, 1)
        path.append(path[-1] - rate(step) * P * m_hat)
    return np.array(path), np.array(alphas)


def miss(path):
    return np.linalg.norm(path[-1] - OPTIMUM)


def draw(ax, paths, title):
    ax.add_patch(plt.Circle((0, 0), 1, color="0.9", label="g ≤ 0"))
    for name, path in paths.items():
        (line,) = ax.plot(*path.T, linewidth=1.2, label=name)
        ax.plot(*path[-1], "o", color=line.get_color())
    ax.plot(*OPTIMUM, "k*", markersize=9, label="θ*")
    ax.set(xlabel="x", ylabel="y", aspect="equal", title=title)
    ax.legend(loc="lower left", fontsize="small")


inside = [0.5, -0.5]
paths = {"descent": recipe(disc(), inside, adam=False)[0], "Adam": recipe(disc(), inside)[0]}
largest_g = {name: np.sum(path**2, axis=1).max() - 1 for name, path in paths.items()}
for name, path in paths.items():
    print(f"{name}: ends {miss(path):.0e} from θ*, and the largest g on the way is {largest_g[name]:.3f}")
assert miss(paths["Adam"]) < 1e-3 and largest_g["descent"] < 0.01 < 0.2 < largest_g["Adam"]

_, ax = plt.subplots(figsize=(4.8, 4.2), layout="constrained")
draw(ax, paths, "The mixed gradient, used in two ways")
plt.show()

# %% [markdown]
# Both arrive. But Adam leaves the disc on the way, which the law was built to prevent. Look at one step from a point
# on the edge.

# %%
a, b, g = disc()(np.array([0.96, -0.28]))
d = a + multiplier(a, b, g) * b
m_hat, P = Moments().update(d)
print(f"∇f = {a}, ∇g = {b}, g = {g:z.1f}, α = {multiplier(a, b, g):.2f}")
print(f"descent moves along {-d.round(2)}, and changes g at the rate {-b @ d:z.2f}")
print(f"Adam moves along    {-(P * m_hat).round(2)}, and changes g at the rate {-b @ (P * m_hat):.2f}")

# %% [markdown]
# $\alpha$ made $d$ run exactly along the edge. Then $P$ stretched one coordinate more than the other, which turned the
# step outward. In later steps, momentum adds to that: $\hat m$ remembers where the edge used to point.
#
# **Question.** Adam still ends at $\theta^*$. It can rest only where $d = 0$. Which points are those?
#
# ## A start far away: pretraining and clipping
#
# An untrained network is far from fitting its data, and may sit where $g$ is almost flat. To imitate that, describe the
# same disc by a function that levels off, and start far outside:
#
# $$g = e^{-1} - e^{-\|\theta\|^2}, \qquad k = 0.1 .$$


# %%
def plateau(theta):
    bell = np.exp(-theta @ theta)
    return 0.1 * (theta - GOAL), 2 * bell * theta, np.exp(-1) - bell


far = [-3.0, 1.0]
a, b, g = plateau(np.array(far))
print(f"g = {g:.2f}, ‖∇g‖ = {np.linalg.norm(b):.1e}, α = {multiplier(a, b, g):.1e}")
print(f"It ends {miss(recipe(plateau, far)[0]):.2f} from θ*.")

# %% [markdown]
# It never arrives. To lower $g$ at the rate $c\,g$ on such a flat slope takes an enormous $\alpha$. Adam's first moves
# are still only $\gamma$ long, but the huge $d^2$ goes into $v$, which forgets just a thousandth in each step. So $P$
# is tiny long after $d$ is back to normal, and the run stalls. The paper offers two cures:
#
# - *Pretrain*: use $\alpha = 1$, the ordinary sum of the losses, until $g \le 0$ for the first time.
# - *Clip*: use $\min(\alpha, \alpha_\max)$.

# %%
runs = {
    "as it stands": recipe(plateau, far),
    "pretrained": recipe(plateau, far, pretrain=True),
    "clipped at 10": recipe(plateau, far, alpha_max=10),
    "clipped at 0.05": recipe(plateau, far, alpha_max=0.05),
}
_, (left, right) = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
draw(left, {name: path for name, (path, _) in runs.items()}, "From a plateau")
left.set_ylim(-1.6, 1.6)
for name, (path, alphas) in runs.items():
    right.plot(alphas, label=name)
    print(f"{name:<16} ends {miss(path):.0e} from θ*, with α = {alphas[-1]:.3f}")
right.set_yscale("symlog", linthresh=0.1)
right.set(xlabel="step", ylabel="α", title="The multiplier", ylim=0)
plt.show()
assert [miss(path) < 0.01 for path, _ in runs.values()] == [False, True, True, False]

# %% [markdown]
# Both cures work, and both end with the same $\alpha$: the Lagrange multiplier $\lambda^*$, for which
# $\nabla f + \lambda^*\nabla g = 0$ at $\theta^*$. A clip below $\lambda^*$ cannot hold $\theta$ in the disc.
#
# **Question.** Pretraining has a trap too. What if the minimum of $f + g$ lies outside the disc, and the path to it
# never enters? (The library ends pretraining after a quarter of the run, whatever $g$ is.)
#
# ## A change of units
#
# Go back to the first $g$, and multiply $f$ by $k$, as a change from volts to millivolts would by a million. The
# optimum stays where it is. Adam alone would not even notice, since $k$ cancels in $\hat m/\sqrt{\hat v}$. We try
# twelve starts, on a circle inside the disc.

# %%
angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
starts = 0.7 * np.column_stack([np.cos(angles), np.sin(angles)])
factors = [1, 10, 100, 1000]
misses = np.array([[miss(recipe(disc(k), start)[0]) for start in starts] for k in factors])
for k, row in zip(factors, misses, strict=True):
    print(f"k = {k:<5} {np.sum(row < 0.01):>2} of 12 runs end within 0.01 of θ*")
assert np.median(misses[0]) < 1e-3 and np.median(misses[-1]) > 0.03

# %% [markdown]
# While the constraint pushes, $\nabla g \cdot d = c\,g$. So $d$ has a part along the edge, which grows with $k$, and a
# part that brings $g$ back to zero, which does not. Adam scales $d$ down by $k$, and the second part all but vanishes.
# Once Adam has carried $\theta$ off the edge, nothing brings it back in time.
#
# The cure is to ask the barrier condition of the step $s$ that Adam really takes: $\nabla g \cdot s \le -\kappa g$.
# This removes the share $\kappa$ of a violation in each step, in any units. For $s = -\gamma P(a + \alpha b)$, with
# $a = \nabla f$ and $b = \nabla g$, the least $\alpha$ that does it is Eq. (8) with $P$ in each dot product:
#
# $$\alpha = \frac{\max(-b \cdot Pa + \kappa g/\gamma,\; 0)}{b \cdot Pb}.$$
#
# That has to use the last step's $P$, and momentum lags behind it. So we also correct the finished step, by as little
# as will do:
#
# $$s \leftarrow s - \frac{\max(b \cdot s + \kappa g,\; 0)}{b \cdot Pb}\,Pb .$$


# %%
def projected(problem, start, kappa=0.1):
    path, moments = [np.array(start)], Moments()
    a, b, _ = problem(path[0])
    P = 1 / (np.abs(a + b) + 1e-8)  # there is no last step yet
    for step in range(STEPS):
        a, b, g = problem(path[-1])
        alpha = max(-b @ (P * a) + kappa * g / rate(step), 0) / max(b @ (P * b), 1e-12)
        m_hat, P = moments.update(a + alpha * b)
        s = -rate(step) * P * m_hat
        s -= max(b @ s + kappa * g, 0) / max(b @ (P * b), 1e-12) * P * b
        path.append(path[-1] + s)
    return np.array(path)


cured = np.array([[miss(projected(disc(k), start)) for start in starts] for k in factors])
print(f"Projected: {np.sum(cured < 0.01)} of {cured.size} runs end within 0.01 of θ*")
assert np.all(cured < 0.01)

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
draw(left, {"the recipe": recipe(disc(1000), inside)[0], "projected": projected(disc(1000), inside)}, "k = 1000")
for name, table, shift in ("the recipe", misses, 0.92), ("projected", cured, 1.08):
    right.loglog(shift * np.repeat(factors, 12), np.maximum(table.ravel(), 1e-16), ".", label=name)
right.set(xlabel="factor k on f", ylabel="final distance from θ*", title="Twelve starts for each k")
right.legend()
plt.show()

# %% [markdown]
# **Question.** The condition on $s$ uses only the slope of $g$. Can a projected step from the edge of the disc still
# end outside it?
#
# ## Exercises
#
# Try each before you read the cell below it. To check your own answer, put it in place of ours and keep the `assert`.
#
# **Exercise 1.** The recipe can cope with $k = 1000$ if you change $c$. Which $c$ gives the same path as $k = c = 1$?

# %%
c = 1000  # then α, and so all of d, grows by the factor k, and Adam cancels that

assert np.allclose(recipe(disc(1000), inside, c=c)[0], paths["Adam"], atol=1e-4)

# %% [markdown]
# **Exercise 2.** What is the lowest clip that can hold $\theta^*$ in the plateau problem? Work out $\lambda^*$ by hand.

# %%
lowest_clip = 0.1 * (np.sqrt(5) - 1) / (2 / np.e)  # ‖∇f‖/‖∇g‖ at θ*

assert np.isclose(runs["pretrained"][1][-1], lowest_clip, rtol=1e-3)

# %% [markdown]
# **Exercise 3.** A gradient has been 1 for a long time. For a single step it is $10^4$, and then 1 again. After how
# many steps is Adam's move back to half its usual length?

# %%
wait = np.log(0.001 * 1e8 / 3) / 0.001  # v − 1 falls from 0.001·10⁸ to 3, by a factor of e in each 1,000 steps

moments = Moments()
moves = np.array([np.prod(moments.update(d)) for d in [1.0] * 5000 + [1e4] + [1.0] * 12_000])
assert np.isclose(np.flatnonzero(moves < 0.5)[-1] - 5000, wait, rtol=0.01)
print(f"One spike costs {wait:,.0f} steps.")

# %% [markdown]
# ## The library does the same
#
# `qpgd_np/law/adam.py` is `Moments` and one turn of your loop. It splits the work in three. A *model* gives each
# term's loss and gradient; a term with a bound is the constraint $g = \text{loss} - \text{bound}$. A *rule*, such as
# `QPGD`, turns them into weights. A *method*, such as `Adam`, moves $\theta$.

# %%
import qpgd_np as qp


class Model:
    def __init__(self, problem):
        self.problem = problem

    def evaluate(self, theta):
        a, b, g = self.problem(theta)
        return qp.Terms({"f": np.nan, "g": g}, {"f": a, "g": b}, bounds={"g": 0.0})  # the law never reads f itself


def library(method, problem, start):
    model = Model(problem)
    states = [method.init(start, model)]
    for _ in range(STEPS):
        states.append(method.step(states[-1], model))
    return np.array([state.theta for state in states])


pairs = {
    "pretrained": (runs["pretrained"][0], library(qp.Adam(qp.QPGD(pretrain=True), rate), plateau, far)),
    "clipped": (runs["clipped at 10"][0], library(qp.Adam(qp.QPGD(pretrain=False, alpha_max=10), rate), plateau, far)),
    "projected": (projected(disc(1000), inside), library(qp.ProjectedAdam(lr=rate), disc(1000), inside)),
}
for name, (ours, theirs) in pairs.items():
    print(f"{name}: the paths differ by at most {np.abs(ours - theirs).max():.0e}")
    assert np.allclose(ours, theirs, rtol=0, atol=1e-8)

# %% [markdown]
# You have every part now. Tutorial 7 puts them together.

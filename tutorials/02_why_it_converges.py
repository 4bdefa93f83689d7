# %% [markdown]
# # 2. Why it converges
#
# $f$ alone cannot measure progress: from outside the feasible set, $f$ must rise on the way in. Eq. (10) adds a
# fine for being outside,
#
# $$V_\beta = f - f^* + \beta \max(g, 0),$$
#
# and the proof shows that every step lowers $V_\beta$, if $\beta$ is large and $\gamma$ small. It assumes:
#
# 1. There is one optimum, and $\nabla f$ vanishes at no other feasible point.
# 2. $\nabla f$ and $\nabla g$ change at bounded rates, $L_f$ and $L_g$.
# 3. $g$ grows in every direction, and is negative somewhere.
# 4. $\|\nabla g\| \ge l_g > 0$ wherever $g \ge 0$.
#
# | Symbol | Meaning |
# |---|---|
# | $\theta^*$, $f^*$ | The optimum, and $f$ there |
# | KKT point | A feasible point where $\nabla f + \lambda \nabla g = 0$, with $\lambda \ge 0$ and $\lambda g = 0$ |
# | $\lambda^*$ | The optimum's $\lambda$. The optimum is a KKT point, named for Karush, Kuhn and Tucker. |
# | $\bar g$ | A level of $g$ above the start's, which the path will never cross |
# | $\beta^*$, $\gamma^*$, $\varepsilon_\alpha^*$ | The least fine, longest step and highest floor that are proved |

# %%
import matplotlib.pyplot as plt
import numpy as np

from qpgd_np.theory import certify, check_assumptions, follow, plots, toys

disc = toys.disc(target=(2, 1), start=(1.5, -0.5))
report = check_assumptions(disc)
print(report)

# %% [markdown]
# ## One step of the proof
#
# With $d = \nabla f + \alpha \nabla g$, Assumption 2 limits how far a step can stray from its tangent:
#
# $$\Delta f \le -\gamma\,\nabla f \cdot d + \tfrac12 L_f \gamma^2 \|d\|^2 \quad (24) \qquad
# \Delta g \le -\gamma c\,g + \tfrac12 L_g \gamma^2 \|d\|^2 \quad (25)$$
#
# The gains are of order $\gamma$ and the errors of order $\gamma^2$, so a small step wins.

# %%
k = report.constants
gamma, beta = 0.9 * k.gamma, 1.1 * k.beta


def V(theta):
    return disc.f(theta) - disc.f(disc.optimum) + beta * max(disc.g(theta), 0)


theta = disc.start
a, b, g = disc.grad_f(theta), disc.grad_g(theta), disc.g(theta)
d = a + max(-a @ b + g, 0) / (b @ b) * b
after = theta - gamma * d
print(f"Δf = {disc.f(after) - disc.f(theta):.5f} ≤ {-gamma * a @ d + k.L_f * gamma**2 * d @ d / 2:.5f}")
print(f"Δg = {disc.g(after) - g:.5f} ≤ {-gamma * g + k.L_g * gamma**2 * d @ d / 2:.5f}")
print(f"V goes from {V(theta):.5f} to {V(after):.5f}")

# %% [markdown]
# **Question.** Both bounds are met exactly. What is special about this $f$ and $g$?
#
# `certify` makes this check, and the proof's others, at every step. The proof goes case by case, by the sign of $g$
# before and after a step, so one path need not meet every case.

# %%
run = certify(disc, gamma, beta=beta, steps=300)
print(run)
_, axes = plt.subplots(1, 3, figsize=(11, 3.5), layout="constrained")
plots.paths(disc, {"path": run.path}, axes[0])
plots.lyapunov({"γ < γ*": run}, axes[1])
plots.alpha(disc, {"α": run.path}, axes[2])
plt.show()

# %% [markdown]
# ## The step size
#
# $\gamma^*$ is safe everywhere on $\{g \le \bar g\}$, so it is cautious. Near $\theta^*$ what counts is the curvature
# of $f + \lambda^* g$ along the edge, here $1 + 2\lambda^* = \sqrt5$: the law is stable for
# $\gamma < 2/\sqrt5 = 0.894$.

# %%
plots.effect_of_gamma(disc, [k.gamma, 0.3, 0.8, 1.0])
plt.show()

# %% [markdown]
# **Question.** Why is $\gamma = 0.8$ slower than $0.3$?
#
# ## Five ways to break it, and one that the paper missed
#
# Each path starts at the open circle.

# %%
failures = {
    "1: stops at a saddle": (toys.saddle(), {"gamma": 0.1}),
    "2: hops across a cusp for ever": (toys.cusp(), {"gamma": 0.5}),
    "3: drifts off": (toys.half_plane(), {"gamma": 0.1, "steps": 300}),
    "4: is flung from where ∇g = 0": (toys.island(), {"gamma": 1e-3, "steps": 8000}),
    "ε_α too large: rests outside": (toys.faint_disc(), {"gamma": 0.1, "eps": 1e-6}),
    "All four hold: a second KKT point": (toys.counterexample(), {"gamma": 0.02}),
}
_, axes = plt.subplots(2, 3, figsize=(11, 7), layout="constrained")
for ax, (title, (problem, options)) in zip(axes.flat, failures.items(), strict=True):
    path = follow(problem, **options)
    plots.paths(problem, {"path": path}, ax).set_title(title)
    print(f"{title:<36} ends at {path.theta[-1].round(3)}, largest α {path.alpha.max():.3g}")
plt.show()

# %% [markdown]
# In the last picture $V_\beta$ falls at every step, as proved. But the law rests wherever the KKT conditions hold,
# and Assumption 1 does not rule out a second such point on the edge. Theorem 3.1 needs "$\theta^*$ is the only KKT
# point", which is so for a convex problem with one optimum.

# %%
print(check_assumptions(toys.counterexample()))

# %% [markdown]
# ## Exercises
#
# 1. For $f = |x|^{1.5}$ a step is $x \leftarrow x - 1.5\gamma\,\mathrm{sign}(x)\sqrt{|x|}$. Which $x$ goes to $-x$?
# 2. Move the disc's target to $(4, 0)$. What is the largest stable $\gamma$ near the optimum?
# 3. How large must $\beta$ be for $V_\beta \ge 0$ just outside the optimum of `disc`?

# %%
hop = (0.75 * 0.2) ** 2  # 2x = 1.5γ√x, with γ = 0.2
assert np.isclose(abs(follow(toys.cusp(), 0.2).theta[-1, 0]), hop)

limit = 2 / 4  # λ* = 1.5, so the curvature is 1 + 2λ* = 4
far = toys.disc(target=(4, 0), start=(1, 0.01))
below, above = (np.linalg.norm(follow(far, share * limit).theta[-1] - far.optimum) for share in (0.95, 1.05))
assert below < 1e-9 and above > 1e-2

least_beta = disc.multiplier  # f falls λ* times as fast as g rises
outside = 1.001 * disc.optimum
assert np.isclose((disc.f(disc.optimum) - disc.f(outside)) / disc.g(outside), least_beta, rtol=0.01)

# %% [markdown]
# ## The library does the same

# %%
assert np.allclose(run.path.theta[1], after) and np.allclose(run.V[:2], [V(theta), V(after)])
assert run.holds
print("Our V:", V(after), "  the library's:", run.V[1])

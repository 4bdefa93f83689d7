# %% [markdown]
# # 1. One step of the law
#
# We want the lowest $f(\theta)$ among the points with $g(\theta) \le 0$. Here $f$ is half the squared distance to
# $(2, 1)$, and $g \le 0$ is the unit disc. Gradient descent would walk straight out of the disc. What is the least
# change that keeps it in?
#
# Equation numbers in all tutorials are those of [the paper](https://arxiv.org/abs/2412.13403). You need not read it.

# %%
import matplotlib.pyplot as plt
import numpy as np

import qpgd_np as qp
from qpgd_np.theory import follow, plots, toys

target = np.array([2.0, 1.0])


def look(theta):
    """Return a = ∇f, b = ∇g and g."""
    return theta - target, 2 * theta, theta @ theta - 1


theta, c = np.array([0.8, -0.4]), 1.0
a, b, g = look(theta)
print(f"θ = {theta}   ∇f = {a}   ∇g = {b}   g = {g:.2f}")

# %% [markdown]
# ## The barrier condition
#
# Moving with velocity $u$ changes $g$ at the rate $\dot g = \nabla g \cdot u$. Eq. (4) of the paper asks for
#
# $$\dot g \le -c\,g.$$
#
# Inside, $g$ may rise, but ever more slowly as it nears zero. On the edge it may not rise. Outside it must fall.

# %%
print(f"Plain descent, u = −∇f, gives ġ = {b @ -a:.2f}. The condition allows {-c * g:.2f}.")

# %% [markdown]
# ## The QP
#
# The allowed velocities form a half-plane. Eq. (5) picks the one nearest to $-\nabla f$. Minimising a quadratic under
# linear conditions is called a *quadratic program*, or QP. The shortest way into a half-plane is along its normal, so
# $u = -(\nabla f + \alpha \nabla g)$. Put that into the condition and solve:
#
# $$\alpha = \frac{\max(-\nabla f \cdot \nabla g + c\,g,\ 0)}{\|\nabla g\|^2}.$$
#
# Eq. (8) adds only a floor $\varepsilon_\alpha$ under the denominator.


# %%
def my_alpha(a, b, g, c):
    return max(-a @ b + c * g, 0) / max(b @ b, 1e-12)


alpha = my_alpha(a, b, g, c)
u = -(a + alpha * b)
print(f"α = ({-a @ b:.2f} + {c * g:.2f}) / {b @ b:.2f} = {alpha:.4f}   u = {u}   ġ = {b @ u:.2f}")

# %%
_, ax = plt.subplots(layout="constrained")
u1, u2 = np.meshgrid(np.linspace(-0.5, 2, 50), np.linspace(-0.5, 2, 50))
ax.contourf(u1, u2, b[0] * u1 + b[1] * u2 + c * g, levels=[-99, 0], colors="tab:green", alpha=0.15)
for tail, arrow, label, color in [(0 * a, -a, "−∇f", "C0"), (-a, -alpha * b, "−α∇g", "C3"), (0 * a, u, "u", "k")]:
    ax.quiver(*tail, *arrow, color=color, angles="xy", scale_units="xy", scale=1, label=label)
ax.set(xlabel="u₁", ylabel="u₂", aspect="equal", title="Velocities: the shaded ones obey ġ ≤ −c·g")
ax.legend()
plt.show()

# %% [markdown]
# **Question.** Which way does the edge of the shaded region move as $c$ grows? When does the red arrow vanish?
#
# ## Many steps
#
# Eq. (7) follows $u$ for a time $\gamma$, and looks again: $\theta \leftarrow \theta - \gamma(\nabla f + \alpha
# \nabla g)$.


# %%
def my_run(theta, gamma, c, steps):
    for _ in range(steps):
        a, b, g = look(theta)
        theta = theta - gamma * (a + my_alpha(a, b, g, c) * b)
    return theta


print("After one step:", my_run(theta, 0.1, c, 1), "  after 300:", my_run(theta, 0.1, c, 300))
plots.effect_of_c(toys.disc(target, start=(-0.6, -0.6)))
plt.show()

# %% [markdown]
# **Question.** All three paths end at the same point. Why does $c$ not matter there?
#
# ## Exercises
#
# Work each out on paper. The next cell checks the answers.
#
# 1. At $\theta = (0.8, -0.4)$, what is the smallest $c$ for which $\alpha = 0$?
# 2. Multiply $g$ by 100. What happens to $\alpha$, and to the step?
# 3. At the optimum $\nabla f + \lambda^* \nabla g = 0$. Find $\lambda^*$, and compare it with $\alpha$ there.

# %%
smallest_c = 4.0  # 0.8 + c·(−0.2) = 0
assert my_alpha(a, b, g, smallest_c + 1e-6) == 0 < my_alpha(a, b, g, smallest_c - 1e-6)

assert np.isclose(my_alpha(a, 100 * b, 100 * g, c), alpha / 100)  # so α∇g, and with it the step, is unchanged

lagrange_multiplier = (np.sqrt(5) - 1) / 2  # θ* = (2, 1)/√5
assert np.isclose(my_alpha(*look(my_run(theta, 0.1, c, 300)), c), lagrange_multiplier)

# %% [markdown]
# ## The library does the same

# %%
assert np.isclose(qp.multiplier(a, b, g, c), alpha)
path = follow(toys.disc(target, start=theta), gamma=0.1, c=c, steps=20)
assert np.allclose(path.theta[-1], my_run(theta, 0.1, c, 20))
print("Ours:", my_run(theta, 0.1, c, 20), "  the library's:", path.theta[-1])

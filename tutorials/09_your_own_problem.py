# %% [markdown]
# # 9. Your own equation and file, and your own update rule
#
# A metal rod, 0.3 m long, has one end in boiling water and loses heat to a room at 20 °C. Its temperature obeys
#
# $$T'' = k^2\,(T - 20), \qquad T(0) = 100, \qquad T'(0.3) = 0 .$$
#
# We want $k$, which tells how well the air cools the rod. Somebody has read a thermometer at ten places, to about
# 0.5 °C, and left us a file. (We simulate it, so that we can check the answer at the end.)

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

import qpgd_np as qp

LENGTH, SIGMA = 0.3, 0.5


def closed_form(x, k, base):
    return 20 + (base - 20) * np.cosh(k * (LENGTH - x)) / np.cosh(k * LENGTH)


rng = np.random.default_rng(0)
centimetres = np.arange(2, 30, 3)
temperatures = (closed_form(centimetres / 100, 9.0, 90.0) + SIGMA * rng.normal(size=10)).round(2)
rows = [f"{cm},{temperature}" for cm, temperature in zip(centimetres, temperatures, strict=True)]
Path("rod.csv").write_text("\n".join(["position,temperature", *rows]))
print(*Path("rod.csv").read_text().splitlines()[:4], "...", sep="\n")

# %% [markdown]
# ## From equations to terms
#
# An undefined SymPy function is a *field*, and gets a network. An `Equation` says that an expression is zero on a
# region or on a piece of its boundary. `Measurements` ties an expression to a table. From these the library writes what
# you wrote by hand in tutorials 4 and 7: each residual, its partial derivatives, and the channels that it needs. It
# also scales everything to a size near 1, so use whatever units you like, as long as they agree.

# %%
x, k = sp.Symbol("x"), sp.Symbol("k", positive=True)
T = sp.Function("T")(x)
rod = qp.Region({x: (0, LENGTH)})


def rod_terms(path, base, k=k, z=1):
    return {
        "heat": qp.Equation(T.diff(x, 2) - k**2 * (T - 20), rod),
        "base": qp.Equation(T - base, rod.lower(x)),
        "tip": qp.Equation(T.diff(x), rod.upper(x)),
        "thermometer": qp.Measurements(T, path, sigma=SIGMA, z=z, columns={x: "position", "value": "temperature"}),
    }


try:
    qp.Problem(rod_terms("rod.csv", 100), unknowns={k: 5})
except ValueError as error:
    print(error)
else:
    raise AssertionError("The positions are in centimetres, and should have been refused.")

# %% [markdown]
# They do not agree: the file is in centimetres. Convert it, and ask for $k$, with 5 per metre as a first guess.

# %%
table = np.loadtxt("rod.csv", delimiter=",", skiprows=1) / [100, 1]
np.savetxt("rod_in_metres.csv", table, fmt="%g", delimiter=",", header="position,temperature")

first = qp.estimate(qp.Problem(rod_terms("rod_in_metres.csv", 100), unknowns={k: 5}), rng=rng)
print(first)
assert not first.success and first.p_value < 1e-6


def draw(answer):
    _, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
    answer.plot(T, ax=left)
    left.plot(*table.T, "k.")
    left.set(xlabel="x (m)", ylabel="T (°C)", title="The fit and the readings")
    right.errorbar(table[:, 0], answer.residuals["thermometer"], SIGMA, fmt="k.")
    right.axhline(0, color="grey", linewidth=0.8)
    right.set(xlabel="x (m)", ylabel="reading − fit (°C)", ylim=(-8, 8), title="The residuals")
    plt.show()


draw(first)

# %% [markdown]
# There is a number and an error bar, and the curve looks fair. But the run is no success, and its message says why.
# Always read `.success`, and always plot the residuals.
#
# **Question.** The residuals are not noise: they have a shape. Which of our three equations does it point to?
#
# ## A better model
#
# The rod's end is not as hot as the water: heat has to cross a film to reach it. So let the base temperature be a
# second unknown, $T(0) = T_b$.

# %%
T_b = sp.Symbol("T_b")
answer = qp.estimate(qp.Problem(rod_terms("rod_in_metres.csv", T_b), unknowns={k: 5, T_b: 100}), rng=rng)
print(answer)
assert answer.success
draw(answer)

# %% [markdown]
# The file was made with $k = 9$ and $T_b = 90$. This equation has a closed form, so we can also check against ordinary
# curve fitting. Yours need not have one. The error bars agree too, unless the residuals are suspiciously large or
# patterned: then `estimate` widens its own, and says so.

# %%
from scipy.optimize import curve_fit

values, covariance = curve_fit(closed_form, *table.T, p0=[5, 100], sigma=np.full(10, SIGMA), absolute_sigma=True)
for name, value, std in zip(["k", "T_b"], values, np.sqrt(covariance.diagonal()), strict=True):
    print(f"{name}: network {answer.unknowns[name]:.3f} ± {answer.std[name]:.3f}, curve_fit {value:.3f} ± {std:.3f}")
    assert abs(answer.unknowns[name] - value) < 0.2 * std
    assert np.isclose(answer.std[name], std, rtol=0.2) or "widened" in answer.message

answer.save("rod.qpgd")
print(f"From the saved fit, the slope at the base is {qp.load('rod.qpgd').predict(T.diff(x), x=0):.0f} °C/m.")

# %% [markdown]
# **Question.** The first model's $k$ missed the truth by more than its error bar. What does an error bar assume?
#
# ## Your own rule
#
# A *rule* is a function that gets each term's loss and gradient, and returns each term's weight. To try one, we need a
# problem in which physics and data pull against each other. The model with the base at 100 °C is just that: ask `train`
# for its best physics within a misfit of $3\sigma$.
#
# Here is the first rule that anybody would think of: push hard while the constraint is broken, and else not at all.
#
# $$\alpha = 100 \text{ if } g > 0, \qquad \alpha = 0 \text{ otherwise.}$$
#
# `qp.steps` is `qp.train` one step at a time. The numbers that a rule sees are in the library's scaled units.


# %%
def switch(terms, state):
    return dict.fromkeys(terms.objective, 1.0) | {name: 100.0 * (g > 0) for name, g in terms.g.items()}


conflict = qp.Problem(rod_terms("rod_in_metres.csv", 100, z=3), unknowns={k: 5})
options = {"network": qp.MLP(hidden=(12, 12), activation="tanh", dtype="float64"), "rng": int(rng.integers(1000))}
for state in qp.steps(conflict, qp.Adam(switch), steps=1, **options):
    for name, loss in state.losses.items():
        size = np.linalg.norm(state.gradients[name])
        print(f"{name:<12} loss {loss:<9.3g} ‖gradient‖ {size:<9.3g} weight {state.weights[name]}")


# %%
def compare(**rules):
    """Train with each rule. Return the α of its last 200 steps."""
    _, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
    endings = []
    for name, rule in rules.items():
        history = qp.train(conflict, qp.Adam(rule, qp.Halving(0.01)), steps=2400, **options).history
        misfit = 3 * SIGMA * np.sqrt(history["thermometer"] / conflict.terms["thermometer"].bound)
        alpha = history.weights["thermometer"]
        left.plot(misfit, linewidth=0.8, label=name)
        right.plot(alpha, ".", markersize=1.5)
        endings.append(alpha[-200:])
        print(f"{name}: at the end the misfit is {misfit[-1]:.2f} °C,", end=" ")
        print(f"and α stays between {endings[-1].min():.2f} and {endings[-1].max():.2f}")
    left.axhline(3 * SIGMA, color="black", linestyle=":", label="3σ")
    left.set(xlabel="step", ylabel="misfit (°C)", ylim=(0, 5))
    left.legend()
    right.set(xlabel="step", ylabel="α", ylim=(-5, 105))
    plt.show()
    return endings


(switched,) = compare(switch=switch)
assert np.ptp(switched) == 100

# %% [markdown]
# The misfit hovers at its bound, but $\alpha$ never comes to rest. At the optimum, $\nabla f + \lambda^*\nabla g = 0$
# needs one particular weight, and the switch can only miss it on both sides. A rule with a memory can find it: raise
# $\alpha$ a little while $g > 0$, and lower it while $g < 0$.
#
# $$\alpha \leftarrow \alpha\,\exp\bigl(0.02\,\tanh(g/\text{bound})\bigr).$$
#
# What a rule must remember goes into `state.memory`, so that a saved run can go on. The method keeps its own numbers
# there too, so choose keys of your own.


# %%
def thermostat(terms, state):
    weights = dict.fromkeys(terms.objective, 1.0)
    for name, g in terms.g.items():
        key = f"thermostat {name}"
        weights[name] = state.memory[key] = state.memory.get(key, 1.0) * np.exp(0.02 * np.tanh(g / terms.bounds[name]))
    return weights


ours, theirs = compare(thermostat=thermostat, QPGD=qp.QPGD())
assert np.isclose(ours.mean(), theirs.mean(), rtol=0.2)

# %% [markdown]
# QPGD spends the first quarter pretraining. Then two rules with nothing in common settle at about the same $\alpha$.
#
# **Question.** Why must they? And what does QPGD look at that lets it do without a memory?
#
# ## Your own method
#
# A *method* decides how $\theta$ moves. It has `init`, which returns the first state, and `step`, which returns the
# next. This one moves every weight by the same distance: $\theta \leftarrow \theta - \gamma\,\text{sign}(d)$. That is
# Adam with no memory, $\beta_1 = \beta_2 = 0$, so we can check it against the library.


# %%
class SignDescent:
    def __init__(self, rule, gamma):
        self.rule, self.gamma = rule, gamma

    def init(self, theta, model):
        return qp.State(theta)

    def step(self, state, model):
        terms = model.evaluate(state.theta)
        new = state.successor(terms)
        new.weights = self.rule(terms, new)
        new.theta = state.theta - self.gamma * np.sign(terms.mix(new.weights))
        return new


fit = qp.train(conflict, SignDescent(thermostat, 0.002), steps=300, **options)
forgetful = qp.train(conflict, qp.Adam(thermostat, 0.002, beta1=0, beta2=0, eps=1e-30), steps=300, **options)
assert np.allclose(fit.theta, forgetful.theta)

_, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
fit.plot_history(ax).set_title("Sign descent")
plt.show()

# %% [markdown]
# **Question.** With a constant $\gamma$ this method can never come to rest. Why not, and what would you change?
#
# ## Exercises
#
# Try each before you read the cell below it. To check your own answer, put it in place of ours and keep the `assert`.
#
# **Exercise 1.** Write the paper's law as a rule for one constraint, with $c = 1$ and no pretraining. You need
# `terms.grad_f`, `terms.gradients` and `terms.g`.


# %%
def law(terms, state):
    ((name, g),) = terms.g.items()
    a, b = terms.grad_f, terms.gradients[name]
    return dict.fromkeys(terms.objective, 1.0) | {name: max(-a @ b + g, 0) / max(b @ b, 1e-12)}


ours, theirs = (qp.train(conflict, qp.Adam(rule), steps=30, **options) for rule in (law, qp.QPGD(pretrain=False)))
assert np.allclose(ours.theta, theirs.theta)

# %% [markdown]
# **Exercise 2.** All the heat that enters at the base must leave to the air. Integrate the equation along the rod to
# say that in a formula, and test it with `answer.predict`, which takes any expression in the fields and unknowns.

# %%
xs = np.linspace(0, LENGTH, 500)
heat_in = answer.predict(-T.diff(x), x=0)
heat_out = np.trapezoid(answer.predict(k**2 * (T - 20), x=xs), xs)

assert np.isclose(heat_in, heat_out, rtol=0.01)

# %% [markdown]
# **Exercise 3.** In fact $k^2 = 4h/(\kappa D)$, with $h$ the air's heat transfer coefficient, $\kappa$ the metal's
# conductivity and $D = 0.01$ m the rod's diameter. Make $h$ and $\kappa$ the unknowns. What error bars do you expect?

# %%
expected_std = np.inf  # the readings depend on h/κ alone, so neither can be found

h, kappa = sp.symbols("h kappa", positive=True)
split = rod_terms("rod_in_metres.csv", T_b, k=sp.sqrt(4 * h / (kappa * 0.01)))
both = qp.estimate(qp.Problem(split, unknowns={h: 10, kappa: 100, T_b: 100}), rng=rng)
print(both.message)
assert both.std["h"] == both.std["kappa"] == expected_std

# %% [markdown]
# That is the whole method. `docs/problems.md` has the other kinds of term and region, and `docs/files.md` the file
# formats.

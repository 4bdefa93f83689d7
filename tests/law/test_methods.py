"""For each method and rule: a step by hand, convergence, and resuming."""

import json
import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest

import qpgd_np as qp
from qpgd_np.law.qp import CONFLICT
from qpgd_np.theory import Quadratic, Toy, toys


@dataclass
class Model:
    functions: dict
    bounds: dict
    equalities: frozenset = frozenset()

    def evaluate(self, theta):
        losses = {name: fun(theta) for name, fun in self.functions.items()}
        gradients = {name: fun.gradient(theta) for name, fun in self.functions.items()}
        return qp.Terms(losses, gradients, self.bounds, self.equalities)


def ball(*centre):
    return Quadratic(2 * np.eye(len(centre)), centre)


DISC = Model({"f": Quadratic(np.eye(2), [2, 1]), "g": ball(0, 0)}, {"g": 1.0})


def run(method, model, start, steps):
    state = method.init(start, model)
    state.budget = steps
    return carry_on(method, model, state, steps)


def carry_on(method, model, state, steps):
    for _ in range(steps):
        state = method.step(state, model)
    return state


def weigh(rule, *steps, bounds=None, equalities=frozenset()):
    """Feed a rule one (losses, gradients) pair for each step, and return its weights at each."""
    state, seen = qp.State(np.zeros(2)), []
    for losses, gradients in steps:
        named = [dict(zip("ab", values, strict=True)) for values in (losses, np.array(gradients, dtype=float))]
        terms = qp.Terms(*named, bounds or {}, equalities)
        state = state.successor(terms)
        seen.append(list(rule(terms, state).values()))
    return np.array(seen)


# At θ = (1, 0.5): ∇f = (−1, −0.5), ∇g = (2, 1), g = 0.25, so α = 2.75/5 and d = (0.1, 0.05).
def test_descent_by_hand():
    state = run(qp.Descent(qp.QPGD(pretrain=False), 0.1), DISC, [1, 0.5], 1)
    assert state.weights == pytest.approx({"f": 1, "g": 0.55})
    assert state.theta == pytest.approx([0.99, 0.495])


def test_adam_by_hand():
    # d is 2 and then 1.8, so m = 0.36 and v = 0.003996 + 0.00324.
    state = run(qp.Adam(qp.Naive(), 0.1), Model({"f": ball(0)}, {}), [1.0], 2)
    assert state.theta == pytest.approx([0.9 - 0.1 * (0.36 / 0.19) / (0.007236 / 0.001999) ** 0.5])


def test_projected_adam_by_hand():
    # The naive gradient is (1, 0.5), so P = (1, 2), bᵀPa = −3, bᵀPb = 6 and α = (2.5 + 3)/6. Then d = (5/6, 5/12)
    # and s = (−0.01, −0.01), with b·s = −0.03 below −κg = −0.025: no correction.
    state = run(qp.ProjectedAdam(lr=0.01), DISC, [1, 0.5], 1)
    assert state.weights["g"] == pytest.approx(5.5 / 6)
    assert state.theta == pytest.approx([0.99, 0.49])
    # With a tenth of the rate, b·s = −0.003 falls short by 0.022. P ∝ (1, 2), so the correction is along (1, 1).
    assert run(qp.ProjectedAdam(lr=0.001), DISC, [1, 0.5], 1).theta == pytest.approx(np.array([1, 0.5]) - 0.025 / 3)


def test_annealing_by_hand():
    step = ([1, 1], [[6, -8], [1, -3]])  # λ̂ = 8/2
    assert weigh(qp.Annealing(every=2), step, step, step)[:, 1] == pytest.approx([3.7, 3.7, 0.37 + 0.9 * 4 / 3.7])
    assert weigh(qp.Annealing(every=1, weighted=False), step, step)[:, 1] == pytest.approx([3.7, 3.97])
    assert weigh(qp.Annealing(reference="b"), step)[0] == pytest.approx([0.1 + 0.9 * 3 / 7, 1])
    assert weigh(qp.Annealing(), ([1, 1], [[6, -8], [0, 0]]))[0] == pytest.approx([1, 1])


def test_gradnorm_by_hand():
    # G = (5, 4) against the target 4.5, and Adam's first step is lr·sign.
    first, lagging = ([2, 2], [[3, 4], [0, 4]]), ([2, 1], [[3, 4], [0, 4]])
    seen = weigh(qp.GradNorm(lr=0.1), first, lagging, lagging)
    assert seen[:2] == pytest.approx(np.array([[1, 1], [0.9, 1.1]]))
    # Now r = (4/3, 2/3) turns both signs round: m̂ = ∓0.01/0.19 of the slope, and √v̂ is the slope.
    assert seen[2] == pytest.approx([0.9 + 0.1 / 19, 1.1 - 0.1 / 19])


@pytest.mark.parametrize("rho", [0, 1])
def test_relobralo_by_hand(rho):
    def balance(x, y):
        return 2 * np.exp([x / 0.5, y / 0.5]) / (np.exp(x / 0.5) + np.exp(y / 0.5))

    seen = weigh(qp.ReLoBRaLo(0.9, 0.5, rho), *((losses, np.eye(2)) for losses in ([4, 2], [2, 2], [2, 0.5])))
    second = 0.9 * (np.ones(2) if rho else balance(0.5, 1)) + 0.1 * balance(0.5, 1)
    third = 0.9 * (second if rho else balance(0.5, 0.25)) + 0.1 * balance(1, 0.25)
    assert seen == pytest.approx(np.array([[1, 1], second, third]))


def test_lagrangian_by_hand():
    steps = [([0, 1 + g], np.eye(2)) for g in (0.5, 0.4, 0.1, -1.0)]
    rule = qp.Lagrangian(mu=2, every=1, growth=3)  # μ triples after the second step, whose g has not halved
    assert weigh(rule, *steps, bounds={"b": 1})[:, 1] == pytest.approx([1, 1.8, 2.4, 0])
    assert weigh(rule, *steps, bounds={"b": 1}, equalities={"b"})[3, 1] == pytest.approx(-3.6)


CONSTRAINED = [qp.Descent(lr=0.05), qp.Adam(lr=qp.Halving(0.05)), qp.ProjectedAdam(), qp.Adam(qp.Lagrangian(), 0.01)]
BALANCING = [
    qp.Adam(rule, qp.Halving(0.05)) for rule in (qp.Naive(), qp.Annealing(), qp.GradNorm(), qp.ReLoBRaLo(rho=0.5))
]


@pytest.mark.parametrize("method", CONSTRAINED)
def test_converges_with_two_inequalities_and_an_equality(method):
    # Two unit spheres meet in a circle in the plane x = 1/2, and the target lies inside the equality's sphere.
    functions = {"f": ball(0.9, 0.3, 0.4), "on": ball(1, 0, 0), "in": ball(0, 0, 0), "loose": ball(0, 0, 1)}
    model = Model(functions, {"on": 1.0, "in": 1.0, "loose": 9.0}, frozenset({"on"}))
    state = run(method, model, [0.3, 0.5, 0.3], 1500)
    assert state.theta == pytest.approx([0.5, 0.6 * 0.75**0.5, 0.8 * 0.75**0.5], abs=5e-3)
    assert state.weights["on"] < 0 < state.weights["in"]
    assert state.weights["loose"] == 0


@pytest.mark.parametrize("method", BALANCING)
def test_balancing_converges_where_the_terms_agree(method):
    model = Model({"a": Quadratic(np.diag([1, 0.1]), [1, 2]), "b": Quadratic(np.diag([0.1, 5]), [1, 2])}, {"b": 0.1})
    assert run(method, model, [0, 0], 800).theta == pytest.approx([1, 2], abs=5e-3)


@pytest.mark.parametrize("method", [*CONSTRAINED, *BALANCING, qp.ProjectedAdam(pretrain=True)])
def test_resumes_bit_for_bit_from_plain_data(method):
    middle = run(method, DISC, [1.5, 0.3], 115)
    text = json.dumps(middle.memory, default=np.ndarray.tolist)
    unbroken = carry_on(method, DISC, middle, 115)
    assert json.dumps(middle.memory, default=np.ndarray.tolist) == text
    memory = {key: np.array(value) if isinstance(value, list) else value for key, value in json.loads(text).items()}
    resumed = carry_on(replace(method), DISC, qp.State(middle.theta.copy(), 115, 115, memory=memory), 115)
    assert np.array_equal(resumed.theta, unbroken.theta)


def test_pretraining_ends_at_feasibility_or_after_a_quarter_of_the_run():
    reached = run(qp.Descent(lr=0.05), DISC, [2, 2], 200)
    assert 0 < reached.memory["pretraining_steps"] < 50 and not reached.notes
    never = run(qp.Descent(lr=0.05), replace(DISC, bounds={"g": 0.1}), [2, 2], 200)
    assert never.memory["pretraining_steps"] == 50 and "quarter" in never.notes[0]


def test_a_clip_below_the_multiplier_leaves_the_run_infeasible():
    state = run(qp.Descent(qp.QPGD(pretrain=False, alpha_max=0.25), 0.1), DISC, [0, 0], 300)
    assert state.theta == pytest.approx(np.array([2, 1]) / 1.5)


@pytest.mark.parametrize("method", [qp.Descent(qp.QPGD(pretrain=False)), qp.ProjectedAdam()])
def test_conflicting_constraints_are_noted_once(method):
    model = Model({"f": ball(0), "left": ball(-2), "right": ball(2)}, {"left": 1.0, "right": 1.0})
    assert run(method, model, [0.5], 3).notes == (CONFLICT,)


@pytest.mark.parametrize("scaled", ["objective", "coordinates"])
def test_projected_adam_solves_badly_scaled_problems_that_the_papers_recipe_does_not(scaled):
    errors = []
    for seed in range(3):
        toy = toys.ellipsoid(5, rng=seed)
        k, S = (1e3, np.ones(5)) if scaled == "objective" else (1.0, np.geomspace(1, 100, 5))
        f, g = (Quadratic(w * q.matrix * S * S[:, None], q.centre / S, q.offset) for w, q in ((k, toy.f), (1, toy.g)))
        for method in (qp.ProjectedAdam(lr=qp.Halving(0.02, 200)), qp.Adam(lr=qp.Halving(0.02, 200))):
            theta = run(method, Toy(f, g, toy.start / S), toy.start / S, 2000).theta
            errors.append(np.linalg.norm(theta * S - toy.optimum))
    assert max(errors[::2]) < 1e-2 < min(errors[1::2])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: qp.Adam(qp.QPGD), r"instance of it: QPGD\(\)"),
        (lambda: qp.Descent(0.01), "lr=0.01"),
        (lambda: qp.Adam(lr=qp.Halving), r"Halving\(\)"),
        (lambda: qp.Adam(beta1=1), "beta1"),
        (lambda: qp.ProjectedAdam(beta2=-0.1), "beta2"),
        (lambda: qp.ProjectedAdam(qp.QPGD()), "kappa"),
        (lambda: qp.QPGD(pretrain="no"), "pretrain"),
        (lambda: qp.ReLoBRaLo(rho=2), "rho"),
        (lambda: qp.Lagrangian(growth=0.5), "growth"),
        (lambda: run(qp.Adam(qp.Annealing(reference="pde")), DISC, [0, 0], 1), "'pde'"),
        (lambda: run(qp.Adam(lambda terms, state: {"h": 1}), DISC, [0, 0], 1), r"'h'.*\['f', 'g'\]"),
        (lambda: run(qp.Adam(lambda terms, state: [1, 1]), DISC, [0, 0], 1), "dict of weights"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()


def test_the_law_loads_nothing_heavy():
    code = "import sys, qpgd_np as q; q.multiplier, q.Adam(q.GradNorm()), q.ProjectedAdam(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy", "numba", "sympy", "matplotlib"} & set(loaded)

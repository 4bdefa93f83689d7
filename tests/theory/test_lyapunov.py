"""The theorem on random convex problems, and each way for it to fail."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

from qpgd_np.theory import Quadratic, Toy, certify, check_assumptions, follow, plots, toys


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.integers(1, 8), st.integers(0, 10**6), st.sampled_from([0.3, 1, 10]), st.floats(0.3, 0.999))
def test_below_gamma_star_the_proof_holds_at_every_step(n, seed, c, share):
    toy = toys.ellipsoid(n, rng=seed)
    k = check_assumptions(toy, c).constants
    run = certify(toy, share * k.gamma, c, steps=300)
    assert run.holds, str(run)
    assert np.all(np.diff(run.V) <= 1e-12) and run.V[-1] < run.V[0] + 1e-12
    assert run.path.g.max() <= k.g_bar


@pytest.mark.parametrize("seed", range(5))
def test_below_gamma_star_the_iterates_reach_the_optimum(seed):
    toy = toys.ellipsoid(2 + seed, rng=seed)
    run = certify(toy, c=3, steps=4000, g_bar=max(toy.g(toy.start), -toy.g.offset))
    assert run.holds and run.distance < 1e-4
    assert run.path.alpha[-1] == pytest.approx(toy.multiplier, abs=1e-3)


def test_every_case_of_the_proof_is_met():
    starts = [(-1, 0.8), (-1, 0.01), (0, 0), (0, 1), (0, 0.99999), (0.2, -0.9)]
    runs = [certify(toys.disc(start=start), c=c, steps=150) for start in starts for c in (1, 10)]
    runs.append(certify(toys.disc(target=(1.001, 0), start=(1, 0)), steps=5))  # rests on the edge: case (30)
    assert all(run.holds for run in runs)
    met = {claim for run in runs for claim, margin in run.margins.items() if not np.isnan(margin).all()}
    assert met >= {f"({number})" for number in (24, 25, 27, 28, 29, 30, 31, 32)} | {
        f"Proposition 5.{i}" for i in (1, 2, 3)
    }


@pytest.mark.parametrize("wrong", [lambda K, r: r / K, lambda K, r: -max(r, 0) / K, lambda K, r: max(-r, 0) / K])
def test_a_dropped_max_or_a_flipped_sign_is_caught(monkeypatch, wrong):
    monkeypatch.setattr("qpgd_np.law.rules.multiplier", lambda a, b, g, c, eps: wrong(b @ b, c * g - a @ b))
    assert certify(toys.disc(), steps=200).failures


def test_the_theorem_as_printed_is_false():
    toy = toys.counterexample()
    run = certify(toy)
    assert run.holds and run.path.theta[-1] == pytest.approx([0.7863, -0.6179], abs=1e-4)
    assert (run.path.f[-1], toy.f(toy.optimum)) == pytest.approx((-1.0002, -1.5160), abs=1e-4)
    assert check_assumptions(toy).only_kkt_point.witness == pytest.approx(run.path.theta[-1], abs=1e-4)


def test_inequality_31_needs_gamma_c_of_at_most_a_half():
    toy = Toy(toys.TO_THE_RIGHT, Quadratic(np.eye(2), [0, 0], -0.5), (0.9, 0))
    run = certify(toy, gamma=1 / 4.56, c=10, steps=1, beta=3.56, g_bar=0.01)
    assert run.beta > run.constants.beta
    assert run.V[1] - run.V[0] == pytest.approx(0.271, abs=1e-3) and "(31)" in run.failures


def test_each_broken_assumption_has_its_failure():
    assert follow(toys.saddle(), 0.1, steps=300).theta[-1] == pytest.approx([0, 0.2])
    assert sorted(follow(toys.cusp(), 0.1, steps=300).theta[-2:, 0]) == pytest.approx([-(0.075**2), 0.075**2])
    assert np.all(np.diff(follow(toys.half_plane(), 0.1, steps=300).theta[:, 0]) > 0)
    assert follow(toys.single_point(), 1e-2).alpha.max() > 30
    assert follow(toys.island(), 1e-3, steps=3000).alpha.max() > 1e3


def test_too_high_a_floor_gives_an_infeasible_fixed_point():
    run = certify(toys.faint_disc(), eps=1e-6, steps=1500)
    assert run.path.theta[-1] == pytest.approx([1.887, 0], abs=1e-3)
    assert {"Proposition 5.2", "Proposition 5.3"} <= set(run.failures)


def test_a_diverging_run_stops_and_says_so():
    run = certify(toys.disc(), gamma=10.0)
    assert run.path.diverged and not run.holds and "diverged" in str(run)


def test_no_certificate_without_the_assumptions():
    with pytest.raises(ValueError, match="Assumption 2: violated"):
        certify(toys.cusp())


def test_a_users_problem_with_no_gradients_and_no_known_optimum():
    run = certify(Toy(lambda t: np.hypot(1, t[0] - 3) + t[1] ** 2, lambda t: t @ t - 1, [0, 0.5]), steps=600)
    assert run.holds and run.distance < 1e-4


def test_plots_draw_the_run():
    toy, axes = toys.disc(), Figure().subplots(5)
    run = certify(toy, steps=20)
    assert np.array_equal(plots.paths(toy, {"run": run.path}, axes[0]).lines[0].get_xydata(), run.path.theta)
    assert np.array_equal(plots.lyapunov({"run": run}, axes[1]).lines[0].get_ydata(), run.V)
    assert np.array_equal(plots.alpha(toy, {"run": run.path}, axes[2]).lines[0].get_ydata(), run.path.alpha)
    assert plots.effect_of_c(toy, [2], steps=5, ax=axes[3]).lines[0].get_label() == "c = 2"
    assert plots.effect_of_gamma(toy, [0.5], steps=5, ax=axes[4]).lines[0].get_label() == "γ = 0.5"

import numpy as np
import pytest

from qpgd_np import multiplier
from qpgd_np.theory import Toy, check_assumptions, toys


@pytest.mark.parametrize(
    "name",
    [
        "disc",
        "inactive",
        "ellipsoid",
        "log_cosh",
        "counterexample",
        "saddle",
        "cusp",
        "half_plane",
        "island",
        "faint_disc",
    ],
)
def test_each_toys_optimum_and_multiplier_meet_the_kkt_conditions(name):
    toy = getattr(toys, name)()
    theta, lam = toy.optimum, toy.multiplier
    by_differences = Toy(toy.f, toy.g, toy.start)
    assert toy.grad_f(toy.start) == pytest.approx(by_differences.grad_f(toy.start), abs=1e-7)
    assert toy.grad_g(toy.start) == pytest.approx(by_differences.grad_g(toy.start), abs=1e-7)
    assert toy.grad_f(theta) + lam * toy.grad_g(theta) == pytest.approx(0, abs=1e-10)
    assert lam >= 0 and toy.g(theta) <= 1e-12 and abs(lam * toy.g(theta)) <= 1e-12


@pytest.mark.parametrize(
    ("name", "violated", "is_witness"),
    [
        ("log_cosh", [], None),
        ("counterexample", [], None),
        ("saddle", [1], lambda t: np.allclose(t, [0, 0.2])),
        ("cusp", [2], lambda t: abs(t[0]) < 1e-6),
        ("half_plane", [3], lambda t: t[1] > 1e3),
        ("single_point", [3, 4], lambda t: np.allclose(t, 0, atol=1e-6)),
        ("island", [4], lambda t: np.allclose(toys.island().grad_g(t), 0) and toys.island().g(t) > 0),
    ],
)
def test_sampling_finds_each_violation_and_never_claims_proof(name, violated, is_witness):
    report = check_assumptions(getattr(toys, name)())
    assert [number for number, finding in report.assumptions.items() if finding.status == "violated"] == violated
    assert all(is_witness(report.assumptions[number].witness) for number in violated)
    assert "proved" not in str(report)


def test_a_quartic_and_a_slab_without_gradients():
    report = check_assumptions(Toy(lambda t: t[0] ** 4 + t[1] ** 2, lambda t: (t[0] - t[1]) ** 2 - 1, [0.2, 0.3]))
    assert [report.assumptions[number].status for number in (2, 3, 4)] == ["violated", "violated", "no violation found"]


def test_two_equal_minima_violate_assumption_1():
    report = check_assumptions(Toy(lambda t: t[1] - t[0] ** 2, toys.UNIT_DISC, [0.2, 0.3]))
    assert "second minimiser" in report.assumptions[1].reason


def test_samples_come_close_to_the_closed_form_from_the_optimistic_side():
    toy = toys.disc()
    proved = check_assumptions(toy)
    assert {finding.status for finding in proved.assumptions.values()} == {"proved"}
    exact, sampled = (
        proved.constants,
        check_assumptions(Toy(lambda t: toy.f(t), lambda t: toy.g(t), toy.start)).constants,
    )
    assert (exact.L_f, exact.L_g, exact.l_g, exact.F) == pytest.approx((1, 2, 2, 5**0.5 + 1.64**0.5))
    assert exact.proved and not sampled.proved
    for name in ("L_f", "L_g", "l_g", "F", "beta"):
        assert getattr(sampled, name) == pytest.approx(getattr(exact, name), rel=0.01)
    assert sampled.gamma >= exact.gamma and exact.eps_alpha <= sampled.eps_alpha <= 1.5 * exact.eps_alpha


@pytest.mark.parametrize("c", [0.1, 1, 10])
@pytest.mark.parametrize("seed", range(4))
def test_no_sample_beats_a_closed_form_bound(seed, c):
    toy = toys.ellipsoid(2, rng=seed)
    k = check_assumptions(toy, c).constants
    for theta in toy.g.centre + np.random.default_rng(0).normal(size=(500, 2)):
        a, b, g = toy.grad_f(theta), toy.grad_g(theta), toy.g(theta)
        alpha = multiplier(a, b, g, c)
        assert alpha == 0 or b @ b >= k.eps_alpha
        assert g < 0 or np.linalg.norm(b) >= k.l_g
        assert g > k.g_bar or (np.linalg.norm(a) <= k.F and np.linalg.norm(a + alpha * b) <= k.D)

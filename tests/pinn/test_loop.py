"""The loop on a hand-written problem: u′ = −k·u with u(0) = 1, whose solution is exp(−k·t)."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import sympy as sp

import qpgd_np as qp
from qpgd_np.network.channels import Channels
from qpgd_np.pinn.fit import load_fit
from qpgd_np.pinn.problem import Field, NumericProblem, Unknown
from qpgd_np.pinn.readings import readings_term
from qpgd_np.pinn.run import Diverged
from qpgd_np.pinn.term import Read, Residual, Term

NETWORK = qp.MLP((12, 12), "tanh", "float64")
TIMES = np.linspace(0.2, 1, 6)[:, None]


def decay(k=2.0, sigma=0.002, count=64):
    def equation(t, jets, unknowns):
        u, slope = jets[0]
        return Residual(slope + unknowns["k"] * u, [{0: unknowns["k"], 1: 1.0}], {"k": u})

    def value(target):
        return lambda t, jets, unknowns: Residual(jets[0][0] - target, [{0: 1.0}])

    terms = {
        "ode": Term(lambda n, rng: rng.random((n, 1)), (Read("u", Channels((0,))),), equation, count=count),
        "start": Term(np.zeros((1, 1)), (Read("u"),), value(1.0), kind="boundary"),
        "data": readings_term(TIMES, np.exp(-k * TIMES), (Read("u"),), value(0.0), sigma),
    }
    return NumericProblem(terms, {"u": Field(("t",))}, {"k": Unknown(1.0, positive=True)})


def train(method=None, problem=None, network=NETWORK, **options):
    return qp.train(problem or decay(), method or qp.Adam(), network, **{"steps": 40, "rng": 0} | options)


def interrupt_at(step):
    def callback(state):
        if state.step == step:
            raise KeyboardInterrupt

    return callback


def same(fit, other):
    tables = zip(fit.history.columns().values(), other.history.columns().values(), strict=True)
    histories = all(np.array_equal(a[name], b[name]) for a, b in tables for name in a)
    return np.array_equal(fit.theta, other.theta) and histories and fit.message == other.message


def test_adam_finds_the_solution_and_the_unknown():
    fit = train(qp.Adam(lr=qp.Halving(0.02)), steps=3000)
    t = np.linspace(0, 1, 9)
    assert fit.success, fit.message
    assert fit.unknowns["k"] == pytest.approx(2, abs=0.05)
    assert fit.predict("u", t=t) == pytest.approx(np.exp(-2 * t), abs=0.01)
    assert fit.predict("u", t=0.5).shape == () and fit.predict("u", t=np.empty((0, 3))).shape == (0, 3)
    assert fit.history.unknowns["k"][-1] == fit.unknowns["k"] and len(fit.history["ode"]) == 3000
    assert "0.002" in str(fit).splitlines()[3]


def test_steps_shows_eq_7_and_8():
    method = qp.Descent(qp.QPGD(c=3, pretrain=False), lr=1e-3)
    before, after = islice(qp.steps(decay(), method, NETWORK, rng=0), 2)
    a, b = after.gradients["ode"] + after.gradients["start"], after.gradients["data"]
    alpha = max(3 * (after.losses["data"] - 0.002**2) - a @ b, 0) / (b @ b)
    assert after.weights == pytest.approx({"ode": 1, "start": 1, "data": alpha})
    assert after.theta == pytest.approx(before.theta - 1e-3 * (a + alpha * b))


def test_a_seed_fixes_the_start_and_points_for_every_method():
    naive, qpgd, other = (
        next(qp.steps(decay(), method, NETWORK, rng=rng)).losses
        for method, rng in [(qp.Adam(qp.Naive()), 5), (qp.Descent(), 5), (qp.Descent(), 6)]
    )
    assert naive == qpgd != other
    assert same(train(rng=np.random.default_rng(3)), train(rng=np.random.default_rng(3)))


def test_pretraining_that_cannot_reach_the_bound_says_so():
    fit = train(problem=decay(sigma=1e-9))
    assert "Pretraining ended after 10 steps" in fit.message and not fit.success


@pytest.mark.parametrize("name", ["QPGD", "Annealing", "GradNorm", "ReLoBRaLo", "Lagrangian", "ProjectedAdam"])
def test_ctrl_c_keeps_the_work_and_resuming_changes_no_bit(name, tmp_path):
    method = qp.ProjectedAdam() if name == "ProjectedAdam" else qp.Adam(getattr(qp, name)())
    path, whole = tmp_path / "run", train(method)
    part = train(method, checkpoint=path, callback=interrupt_at(17))
    assert part.interrupted and not part.success and len(part.history["ode"]) == 17
    assert same(train(method, start=part), whole)
    seen = []
    assert same(train(method, checkpoint=path, rng=None, steps=None, callback=seen.append), whole)
    assert seen[0].step == 18


def test_a_checkpoint_is_written_along_the_way(tmp_path, monkeypatch):
    monkeypatch.setattr("qpgd_np.pinn.watchers.CHECKPOINT_SECONDS", 0)
    path, kept = tmp_path / "run", []
    train(steps=3, checkpoint=path, callback=lambda state: kept.append(load_fit(path, lambda _: decay())))
    assert [fit.run.state.step for fit in kept] == [1, 2, 3]
    assert "unfinished" in kept[0].message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"method": qp.Adam(qp.QPGD(c=2))}, "method"),
        ({"rng": 1}, "rng"),
        ({"network": qp.MLP((12, 12), "sine")}, "network"),
        ({"problem": decay(k=2.1)}, "'data' had other"),
        ({"problem": decay(sigma=0.1)}, "'data' had other"),
        ({"problem": decay(count=65)}, "'ode' had other"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_kept(change, words, tmp_path):
    path = tmp_path / "run"
    train(steps=2, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=words):
        train(checkpoint=path, **change)
    assert path.read_bytes() == before


def test_a_foreign_file_is_not_overwritten(tmp_path):
    (path := tmp_path / "notes.txt").write_text("precious")
    with pytest.raises(ValueError):
        train(checkpoint=path)
    assert path.read_text() == "precious"


@pytest.mark.parametrize("network", [NETWORK, qp.MLP((6, 6), lambda z: z * sp.tanh(z), fourier=0.5)])
def test_a_saved_fit_is_whole(network, tmp_path):
    fit = train(network=network)
    fit.save(tmp_path / "fit")
    loaded = load_fit(tmp_path / "fit", lambda _: decay())
    assert same(loaded, fit) and str(loaded) == str(fit)
    assert (loaded.unknowns, loaded.multipliers) == (fit.unknowns, fit.multipliers)
    assert np.array_equal(loaded.predict("u", t=TIMES), fit.predict("u", t=TIMES))


def test_a_finished_fit_is_a_warm_start():
    first = train()
    second = train(qp.Descent(), network=None, start=first, steps=1)
    assert second.history["start"][0] == pytest.approx(first.losses["start"])


def test_a_warm_start_keeps_the_unknowns_under_another_scale():
    first, rescaled = train(), replace(decay(), unknowns={"k": Unknown(5.0, scale=7.0)})
    assert train(problem=rescaled, start=first, steps=0).unknowns == pytest.approx(first.unknowns)


@pytest.mark.parametrize("method", [qp.Descent(lr=1e4), qp.Adam(lr=30.0)])
def test_divergence_is_no_success(method):
    fit = train(method, network=qp.MLP((12, 12), "gelu", "float32"), steps=12)
    assert not fit.success and "diverged" in fit.message and np.isfinite(fit.theta).all()


def test_steps_raises_on_divergence():
    with pytest.raises(Diverged, match="step"):
        list(qp.steps(decay(), qp.Descent(lr=1e4), NETWORK, rng=0))


def test_a_callback_can_stop_the_run():
    fit = train(callback=lambda state: state.losses["ode"] < np.inf and state.step == 3)
    assert len(fit.history["ode"]) == 3 and "callback" in fit.message and not fit.success


def not_a_number(problem):
    broken = replace(problem.terms["start"], residual=lambda t, jets, _: Residual(np.log(-1 - t[:, 0]), [{}]))
    return NumericProblem({**problem.terms, "start": broken}, problem.fields, problem.unknowns)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": qp.QPGD()}, "init"),
        ({"method": qp.Adam}, "init"),
        ({"network": (8, 8)}, "MLP"),
        ({"steps": -1}, "steps"),
        ({"steps": 1e3}, "whole number"),
        ({"rng": -1}, "rng"),
        ({"start": [1.0, 2.0]}, "start"),
        ({"callback": 3}, "callback"),
        ({"epochs": 3}, "epochs"),
        ({"checkpoint": "no/such/folder/run"}, "folder"),
        ({"problem": decay(sigma=None)}, "'data' has no sigma"),
        ({"problem": not_a_number(decay())}, "'start' is nan"),
        ({"problem": decay(count=10**13)}, "GB"),
        ({"network": qp.MLP((10**6, 10**6))}, "GB"),
    ],
)
def test_bad_input_fails_before_the_first_step(options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        qp.steps(**{"problem": decay(), "method": qp.Adam(), "network": NETWORK} | options)


def test_predict_names_a_missing_or_misspelt_coordinate():
    fit = train(steps=1)
    for coordinates in {}, {"t": 0, "tt": 1}:
        with pytest.raises(TypeError, match=r"\(t\)"):
            fit.predict("u", **coordinates)

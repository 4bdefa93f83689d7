import csv
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_info

import qpgd_np as qp
from qpgd_np.capacitor import comparison, exact, geometry, probes, scores
from qpgd_np.capacitor.comparison import Size
from qpgd_np.capacitor.study import Plan, report, run_study, runner, store, trial
from qpgd_np.capacitor.study import plan as plans
from qpgd_np.capacitor.study.figure import differences
from qpgd_np.capacitor.study.methods import ADAM_BASED, NAMES
from qpgd_np.capacitor.study.pool import local_pool
from qpgd_np.capacitor.study.trial import Outcome
from qpgd_np.cli import main
from qpgd_np.pinn.watchers import Watchers

SIZE = Size((40, 20, 10), qp.MLP((8, 8), "gelu", "float32"), 30)
TINY = Plan(
    ["qpgd c=1"], [4], draws=3, rates=[0.01, 0.03], tuning_draws=1, size=SIZE, newton_size=replace(SIZE, steps=3)
)


@pytest.fixture(scope="module")
def serial():
    return run_study(TINY)


@pytest.fixture
def performed(monkeypatch):
    """The trials that are done from now on. Their outcomes are real."""
    seen = []
    monkeypatch.setattr(runner, "perform", lambda one: seen.append(one) or trial.perform(one))
    return seen


def test_a_run_is_the_capacitor_commands_run_with_that_seed():
    size = replace(SIZE, steps=20)
    found = run_study(replace(TINY, rates=[4e-3], size=size, probes=[4, 7], draws=2, seed=5))
    assert found.tuning == {}
    for name, count in product(["naive", "qpgd c=1"], [4, 7]):
        fit = comparison.train_model(name, probes.simulate(None if count == 4 else count, rng=6), size, rng=6)
        expected, outcome = scores.score(fit, 1.0), found.outcomes(name, count)[1]
        assert (outcome.V0, outcome.V0_error) == pytest.approx((expected.V0, abs(expected.V0 - 1)))
        assert outcome.mean_abs_error == pytest.approx(expected.mean_abs_error)
        assert outcome.mean_abs_laplacian == pytest.approx(expected.mean_abs_laplacian)


def test_every_method_runs_and_no_two_are_the_same():
    plan = replace(TINY, methods=NAMES, size=replace(SIZE, steps=120))
    entrants = [(name, 0.01 if name in ADAM_BASED else None) for name in NAMES]
    found = {one.method: trial.perform(one) for one in runner.trials(plan, entrants, range(1))}
    assert len({outcome.V0 for outcome in found.values()}) == len(NAMES)
    assert all(outcome.status != "failed" for outcome in found.values())
    u, readings = exact.unit_potential(geometry.FIXED_PROBES), probes.simulate(rng=0).readings
    best = u @ readings / (u @ u)
    assert abs(found["least squares"].V0 - best) < 1e-9 and abs(found["estimate"].V0 - best) < 0.01


def test_all_get_the_same_draws_and_tuning_on_other_draws(monkeypatch):
    def made_up(one):
        if (one.method, one.rate, one.probes) == ("tanh", 0.1, 43):
            return Outcome("failed")
        return Outcome("ok", mean_abs_error=one.rate if one.method == "naive" else 1 - (one.rate or 0))

    monkeypatch.setattr(runner, "perform", made_up)
    found = run_study(Plan(rates=[0.1, 0.001, 0.01], draws=3))
    assert found.rates == dict.fromkeys(ADAM_BASED, 0.1) | {"naive": 0.001, "tanh": 0.01}
    assert all(one.rate == found.rates.get(one.method) for one in found.runs)

    def draws(runs, name):
        return [(one.probes, one.data.readings.tobytes()) for one in runs if one.method == name]

    assert all(draws(found.runs, name) == draws(found.runs, "naive") for name in NAMES)
    assert all(draws(found.tuning, name) == draws(found.tuning, "naive") for name in ADAM_BASED)
    assert len({*draws(found.runs, "naive"), *draws(found.tuning, "naive")}) == 2 * (3 + 2)


def test_runs_that_blow_up_are_counted_and_shown(tmp_path, performed):
    wild = run_study(replace(TINY, rates=[1e30]), tmp_path)
    assert [outcome.status for outcome in wild.outcomes("naive", 4)] == ["failed"] * 3
    assert "3 failed" in report.means_table(wild, 4) and "too few finished runs, 3-0" in report.markdown(wild)
    assert report.runs_csv(wild).count("Training diverged") == 6
    assert "qpgd c=1 − naive (3 failed)" in [label.get_text() for label in differences(wild).axes[0].get_yticklabels()]
    performed.clear()
    assert report.runs_csv(run_study(wild.plan, tmp_path)) == report.runs_csv(wild) and not performed

    rough = run_study(replace(TINY, rates=[30.0], size=replace(SIZE, steps=2)))
    assert "3 diverged" in report.means_table(rough, 4) and rough.difference("qpgd c=1", 4, "physics_loss").pairs == 3


def test_only_missing_and_damaged_runs_are_repeated(serial, tmp_path, performed):
    run_study(replace(TINY, draws=2), tmp_path)
    damaged = next(tmp_path.iterdir())
    damaged.write_bytes(damaged.read_bytes()[:100])
    performed.clear()
    assert run_study(TINY, tmp_path) == serial
    assert len(performed) == 1 + len(TINY.methods)


def test_a_run_is_kept_under_all_that_it_depends_on(tmp_path, monkeypatch):
    kept, (one,) = store.Store(tmp_path / "runs"), runner.trials(TINY, [("naive", 0.01)], range(1))
    kept.put(one, Outcome("ok", 1, 2, 3, 4, 5))
    assert kept.get(one) == Outcome("ok", 1, 2, 3, 4, 5)
    sizes = [replace(SIZE, steps=31), replace(SIZE, points=(40, 20, 11)), replace(SIZE, network=qp.MLP((8, 9)))]
    for change in {"method": "tanh"}, {"probes": 5}, {"seed": 1}, {"rate": 0.011}, *({"size": size} for size in sizes):
        assert kept.get(replace(one, **change)) is None

    assert all(any(store.PACKAGE.glob(pattern)) for pattern in store.SOURCES)
    monkeypatch.setattr(store, "PACKAGE", tmp_path)
    monkeypatch.setattr(store, "code_version", store.code_version.__wrapped__)
    (tmp_path / "law").mkdir()
    (tmp_path / "law" / "adam.py").write_text("beta1 = 0.9")
    kept.put(one, Outcome("ok"))
    assert kept.get(one)
    (tmp_path / "law" / "adam.py").write_text("beta1 = 0.8")
    assert kept.get(one) is None


def test_an_interrupted_run_is_not_kept(tmp_path, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(Watchers, "notify", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_study(TINY, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_run_has_one_thread(monkeypatch):
    before, seen = numba.get_num_threads(), set()

    def count(self):
        seen.update([numba.get_num_threads()], (p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"))

    monkeypatch.setattr(Watchers, "notify", count)
    trial.perform(*runner.trials(replace(TINY, size=replace(SIZE, steps=1)), [("naive", 0.01)], range(1)))
    assert seen == {1} and numba.get_num_threads() == before


@pytest.mark.parametrize("pool", [local_pool, ThreadPoolExecutor])
def test_a_pool_changes_no_bit(serial, pool):
    with pool(2) as executor:
        assert report.runs_csv(run_study(TINY, executor=executor)) == report.runs_csv(serial)


def test_dask_changes_no_bit(serial):
    distributed = pytest.importorskip("distributed")
    quiet = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **quiet) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert report.runs_csv(run_study(TINY, executor=client.get_executor())) == report.runs_csv(serial)


@pytest.mark.skipif(os.name != "posix", reason="uses signals")
def test_the_command_resumes_after_a_kill_and_leaves_no_worker(tmp_path, performed, capsys):
    options = ["study", "--methods", "naive", "--probes", "4", "--rates", "0.01", "--steps", "100", "--draws", "12"]
    options += ["--out", str(tmp_path)]
    command = [sys.executable, "-m", "qpgd_np", *options, "--workers", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while len(list(tmp_path.glob("runs/*.qpgd"))) < 2 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
        process.communicate(timeout=600)  # this returns only once the workers, who share the pipe, have left too
    assert process.returncode == -signal.SIGKILL
    kept = len(list(tmp_path.glob("runs/*.qpgd")))

    assert main([*options, "--workers", "1"]) == 0
    assert 2 <= kept < 24 and len(performed) == 24 - kept
    assert (tmp_path / "report.md").read_text("utf-8") in capsys.readouterr().out
    assert (tmp_path / "differences.png").read_bytes().startswith(b"\x89PNG")
    with (tmp_path / "runs.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 24
    unbroken = run_study(Plan(["naive"], [4], draws=2, rates=[0.01], size=replace(plans.REDUCED.size, steps=100)))
    assert [float(row["V0"]) for row in rows[:4]] == [outcome.V0 for outcome in unbroken.runs.values()]


def test_paper_selects_the_papers_size(monkeypatch, tmp_path):
    sizes = set()
    monkeypatch.setattr(runner, "perform", lambda one: sizes.add(one.size) or Outcome("ok", *np.ones(5)))
    options = "--paper --methods tanh --probes 4 --draws 2 --workers 1 --out"
    assert main(["study", *options.split(), str(tmp_path)]) == 0
    assert sizes == {None, Size((20_000, 300, 100), qp.MLP((64,) * 4, "gelu", "float32"), 40_000)}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--draws 1", "draws must be at least 2"),
        ("--draws 1000000", "at most 1,000"),
        ("--seed -1", "seed must be at least 0"),
        ("--seed 4294967290", "seed must be at most"),
        ("--probes 4 0", "number of probes"),
        ("--methods sgd", "no method 'sgd'. Choose from 'naive'"),
        ("--rates nan", "learning rate"),
        ("--steps 0", "steps must be at least 1"),
        ("--workers 0", "--workers"),
        ("--out file", "cannot use file"),
    ],
)
def test_bad_options_stop_the_command_before_any_run(options, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert main(["study", *options.split()]) == 2
    assert words in capsys.readouterr().err and os.listdir() == ["file"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Plan(methods="naive"), "must be a list"),
        (lambda: Plan(probes=4), "must be a list"),
        (lambda: Plan(rates=[]), "rates is empty"),
        (lambda: Plan(size=5000), "A size is"),
        (lambda: run_study("folder"), "must be a Plan"),
        (lambda: run_study(executor=2), "must be an Executor"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


def test_asking_for_what_was_not_measured(serial):
    with pytest.raises(ValueError, match="no runs of 'tanh'"):
        serial.difference("tanh", 4, "V0_error")
    with pytest.raises(ValueError, match="no metric 'speed'"):
        serial.scores("naive", 4, "speed")

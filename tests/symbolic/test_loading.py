import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

import qpgd_np as qp
from qpgd_np.capacitor.problem import forward_problem

x, t, b = sp.symbols("x t b")
D = sp.Symbol("D", positive=True)
T, k = sp.Function("T")(x, t), sp.Function("k", positive=True)(x)
ROD = qp.Region({x: (0, 2), t: (0, 0.1 + 0.2)})
NETWORK = qp.MLP(hidden=(5,), dtype="float64")
SAVED = Path(__file__).parent / "saved"  # written by version 0.1.0, and never to be written again


def heater(s):
    return np.cos(s)


def everything(table):
    inlet = qp.known({"t": [0, 0.1, 0.3], "value": [1, 3, 2]}, t)
    terms = {
        "heat": qp.Equation(sp.Eq(T.diff(t), D * (k * T.diff(x)).diff(x) + qp.known(heater, x)), ROD, points=50),
        "inlet": qp.Equation(qp.normal_derivative(T) - inlet.diff(t) / 3.0, ROD.lower(x), weight=2),
        "warm": qp.Equation(T.diff(x).subs(x, 2) >= inlet, ROD, points=[[0.5, 0.1]], within=0.01),
        "cycle": qp.Periodic(T, ROD, t),
        "mean": qp.Integral(k, qp.Region({x: (0, 2)}), equals=2 + b),
        "data": qp.Measurements(T + b, table, [0.1, 0.2], p=3, columns={x: 1, t: "Time", "value": "Sensor"}),
    }
    return qp.Problem(terms, {D: 0.3, b: 0, k: 2})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    (folder / "log.csv").write_text("Time,Sensor\n0.1,30\n0.2,40\n")
    fit = qp.train(everything(folder / "log.csv"), qp.ProjectedAdam(), NETWORK, steps=5, rng=0)
    fit.save(folder / "fit.qpgd")
    (folder / "log.csv").unlink()
    return fit, folder / "fit.qpgd"


def test_everything_comes_back(saved):
    fit, path = saved
    again = qp.load(path, functions={"heater": heater})
    assert again.unknowns == fit.unknowns != {"D": 0.3, "b": 0}
    assert again.multipliers == fit.multipliers and max(fit.multipliers.values()) > 0
    assert again.losses == fit.losses and str(again) == str(fit)
    assert again.predict(k * T.diff(x), x=0.7, t=0.2) == fit.predict(k * T.diff(x), x=0.7, t=0.2)


def test_functions_are_asked_for_by_name(saved):
    with pytest.raises(ValueError, match=r"Term 'heat' .* functions=\{'heater': \.\.\.\}"):
        qp.load(saved[1])
    with pytest.raises(ValueError, match="no function called 'cooler'"):
        qp.load(saved[1], functions={"heater": heater, "cooler": heater})


def test_two_lambdas_get_two_names(tmp_path):
    one, two = (lambda s: s), (lambda s: s**2)
    terms = {"a": qp.Equation(T - qp.known(one, x), ROD), "b": qp.Equation(T - qp.known(two, x), ROD)}
    fit = qp.train(qp.Problem(terms), qp.Adam(), NETWORK, steps=1, rng=0)
    fit.save(tmp_path / "fit")
    assert qp.load(tmp_path / "fit", {"function": one, "function_2": two}).losses == fit.losses


def test_problem_can_be_sent_to_another_process():
    problem = qp.Problem({"it": qp.Equation(T.diff(t) - b * qp.known(np.cos, x), ROD)}, {b: 2})
    copy = pickle.loads(pickle.dumps(problem))
    first, second = (qp.train(p, qp.Adam(), NETWORK, steps=2, rng=0).theta for p in (problem, copy))
    assert np.array_equal(first, second)


def test_truncated_foreign_and_hand_written_files_are_refused(saved, tmp_path):
    (tmp_path / "cut").write_bytes(saved[1].read_bytes()[:-100])
    np.savez(tmp_path / "other.npz", a=np.zeros(3))
    qp.train(forward_problem((9, 9, 9)), qp.Adam(), NETWORK, steps=1, rng=0).save(tmp_path / "by hand")
    for name, message in [("cut", "truncated"), ("other.npz", "not saved by"), ("by hand", "written by hand")]:
        with pytest.raises(ValueError, match=message):
            qp.load(tmp_path / name)


@pytest.mark.parametrize("name", ["T", "b", "x", "heat", "heater", "table", "Mul", "Equation"])
def test_a_name_in_a_file_is_never_run(saved, tmp_path, name):
    mark = tmp_path / "mark"
    code = f"open({str(mark)!r}, 'w')"
    with zipfile.ZipFile(saved[1]) as source, zipfile.ZipFile(tmp_path / "edited", "w") as target:
        for member in source.namelist():
            content = source.read(member)
            if member.endswith(".json"):
                assert json.dumps(name).encode() in content
                content = content.replace(json.dumps(name).encode(), json.dumps(code).encode())
            target.writestr(member, content)
    try:
        loaded = qp.load(tmp_path / "edited", {code if name == "heater" else "heater": heater})
    except ValueError:
        pass
    else:
        assert list(loaded.losses.values()) == pytest.approx(list(saved[0].losses.values()))
    assert not mark.exists()


def test_a_fit_in_format_1_opens_whole():
    fit = qp.load(SAVED / "format-1-fit.qpgd", {"heater": heater})
    assert fit.unknowns == pytest.approx({"D": 0.297680882, "b": -0.224766803})
    assert fit.multipliers == pytest.approx({"warm": 834998.053, "data": 1319751.58})
    assert [fit.predict(T, x=0.7, t=0.2), fit.predict(k, x=0.7)] == pytest.approx([36.1475277, 1.83295804])
    assert [len(losses) for losses in fit.history.values()] == [5] * len(fit.problem.terms)


def test_an_estimate_in_format_1_opens_whole():
    """A square's lid is at V, so its centre is at V/4. Two readings there, with σ = 0.02, average 0.5."""
    answer = qp.load(SAVED / "format-1-estimate.qpgd")
    assert answer.success
    assert [answer.unknowns["V"], answer.std["V"]] == pytest.approx([2, 4 * 0.02 / 2**0.5], rel=2e-3)

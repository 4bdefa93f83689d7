import json
from dataclasses import replace

import numpy as np
import pytest

import qpgd_np as qp
from qpgd_np.capacitor import comparison, exact, geometry
from qpgd_np.cli import main
from qpgd_np.pinn.watchers import Watchers

GOOD = "x,y,value\n-0.5,0.5,1.7\n-0.5,0,0.8\n0,-0.4,0.9\n"


@pytest.fixture(autouse=True)
def tiny(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in "REDUCED", "PAPER":
        monkeypatch.setattr(comparison, name, replace(comparison.REDUCED, points=(60, 30, 10), steps=30))


def rows(capsys, *arguments):
    assert main(["capacitor", "--json", *arguments]) == 0
    return json.loads(capsys.readouterr().out)


def test_table_and_figures(capsys, tmp_path):
    assert main(["capacitor", "--paper", "--probes", "43", "--out", "a/b"]) == 0
    out, printed = tmp_path / "a" / "b", capsys.readouterr()
    table, reading, *notes = (out / "table.md").read_text("utf-8").strip().split("\n\n")
    assert "forward pinn" in table and table in printed.out and reading in printed.out
    assert len(notes) >= 4 and all(note in printed.err for note in notes)  # 30 steps resolve none of the four models
    for name in "training", "potential", "laplacian":
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_a_users_file_is_scored_against_least_squares(capsys, tmp_path):
    (tmp_path / "mine.csv").write_text(GOOD)
    found = rows(capsys, "--probes", "mine.csv", "--sigma", "0.05")
    u = exact.unit_potential(geometry.FIXED_PROBES[:3])
    voltage, std = u @ [1.7, 0.8, 0.9] / (u @ u), 0.05 / np.linalg.norm(u)
    assert list(found) == ["naive", "qpgd c=1", "qpgd c=10", "estimate", "least squares"]
    assert set(found["naive"]) == {"V0", "mean_abs_error", "mean_abs_laplacian"}
    assert found["least squares"] == pytest.approx(
        {"V0": voltage, "std": std, "mean_abs_error": 0, "mean_abs_laplacian": 0}
    )
    assert found["estimate"]["V0"] == pytest.approx(voltage, abs=0.1 * std)
    assert found["estimate"]["std"] == pytest.approx(std, rel=0.05)


def test_ctrl_c_and_the_same_command_give_the_unbroken_table(capsys, monkeypatch):
    whole, notify, count = rows(capsys, "--out", "whole"), Watchers.notify, iter(range(10**6))

    def interrupted(self):
        if next(count) == 45:
            raise KeyboardInterrupt
        notify(self)

    monkeypatch.setattr(Watchers, "notify", interrupted)
    assert main(["capacitor"]) == 130
    assert "same command" in capsys.readouterr().err
    assert rows(capsys) == whole


def test_divergence_stops_the_command(capsys, monkeypatch, tmp_path):
    monkeypatch.setitem(comparison.METHODS, "naive", qp.Descent(lr=1e6))
    assert main(["capacitor", "--json"]) == 1
    printed = capsys.readouterr()
    assert "diverged" in printed.err and not printed.out and not list(tmp_path.rglob("table.md"))


@pytest.mark.parametrize(
    ("text", "arguments", "words"),
    [
        (None, ["--probes", "mine.csv"], "mine.csv"),
        ("", ["--probes", "mine.csv"], "mine.csv"),
        ("x,value\n0,1\n", ["--probes", "mine.csv"], "y"),
        (GOOD + "0,0,abc\n", ["--probes", "mine.csv"], "row 5"),
        (GOOD + "0,0,nan\n", ["--probes", "mine.csv"], "row 5"),
        (GOOD + "0.5,0.5,1\n", ["--probes", "mine.csv"], "row 5: (x=0.5, y=0.5) is outside"),
        ("x,y,value,sigma\n0,0,1,0\n", ["--probes", "mine.csv"], "sigma"),
        ("x,y,value,sigma\n0,0,1,1\n", ["--probes", "mine.csv", "--sigma", "1"], "Keep one"),
        ("x,y,value\n-1,-0.5,0\n", ["--probes", "mine.csv"], "grounded"),
        (None, ["--sigma", "0"], "sigma"),
        (None, ["--sigma", "nan"], "sigma"),
        (None, ["--probes", "0"], "probes"),
        (None, ["--probes", "99999999999"], "At most"),
        (None, ["--seed", "-1"], "seed"),
        ("a file", ["--out", "mine.csv/out"], "mine.csv"),
    ],
)
def test_bad_input_gets_one_line_before_training(text, arguments, words, capsys, tmp_path):
    if text is not None:
        (tmp_path / "mine.csv").write_text(text)
    assert main(["capacitor", *arguments]) == 2
    printed = capsys.readouterr()
    assert words in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert not list(tmp_path.rglob("*.qpgd"))

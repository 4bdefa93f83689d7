"""What only a fresh interpreter can show: threads, forks, the compile cache, the debugger mode and imports."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from numba.core.codegen import get_host_cpu_features

import qpgd_np

TRAIN = """
import hashlib
import qpgd_np as qp
from qpgd_np.capacitor import probes, problem

def train(points=3001, hidden=(64, 64, 64, 64), method=qp.Adam()):
    data = probes.simulate()
    capacitor = problem.inverse_problem(data.points, data.readings, points=(points, 5, 3))
    return qp.train(capacitor, method, qp.MLP(hidden), steps=3, rng=0).theta

def bits(_=None):
    thetas = train(method=qp.Adam(qp.QPGD(pretrain=False))), train(1500, (16, 16), qp.GaussNewton())
    return hashlib.sha256(b"".join(theta.tobytes() for theta in thetas)).hexdigest()
"""


def python(*code, cwd=None, **environment):
    script = "\n".join(map(textwrap.dedent, code))
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | environment,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_the_number_of_threads_changes_no_bit():
    found = {python(TRAIN, "print(bits())", NUMBA_NUM_THREADS=n, OPENBLAS_NUM_THREADS=n).stdout for n in "123"}
    assert len(found) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_training_from_threads_and_from_forked_children():
    code = """
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

    found = [bits()]
    for pool in ThreadPoolExecutor(2), ProcessPoolExecutor(2, multiprocessing.get_context("fork")):
        with pool:
            found += pool.map(bits, range(2))
    print(len(found), len(set(found)))
    """
    assert python(TRAIN, code, NUMBA_NUM_THREADS="2").stdout == "5 1\n"


def test_plain_python_takes_the_same_steps():
    code = """
    import sympy
    print(*train(5, (5, 3)))
    own = qp.MLP((3,), lambda z: z * sympy.tanh(z), "float64")
    print(*qp.train(problem.forward_problem((3, 3, 3)), qp.Adam(), own, steps=2, rng=0).theta)
    """
    plain, jitted = (np.array(python(TRAIN, code, NUMBA_DISABLE_JIT=off).stdout.split(), float) for off in "10")
    assert plain == pytest.approx(jitted, abs=1e-5)


@pytest.mark.skipif("+avx2" not in get_host_cpu_features(), reason="needs x86-64 with AVX2")
@pytest.mark.parametrize(("features", "register"), [("+64bit,+sse4.2,+avx,+avx2,+fma", 32), ("+64bit,+sse2", 16)])
def test_narrower_vectors_take_the_same_steps(features, register):
    code = """
    from qpgd_np.network.vectors import REGISTER_BYTES
    print(REGISTER_BYTES, *train(53, (37, 20), qp.Descent(lr=0.1)))
    """
    narrow, own = (
        np.array(python(TRAIN, code, **variables).stdout.split(), float)
        for variables in ({"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}, {})
    )
    assert narrow[0] == register
    assert narrow[1:] == pytest.approx(own[1:], abs=1e-5)


SINE = """
import numpy as np
from qpgd_np.network.channels import VALUE
from qpgd_np.network.mlp import Network
from qpgd_np.network.options import MLP

network = Network(MLP((1,), "sine"), 1)
print(network.forward(network.pack(np.array([1.0, 0, 1, 0])), network.tape(VALUE, 1), np.ones((1, 1))).item())
"""


@pytest.fixture
def copy(tmp_path):
    source = Path(qpgd_np.__file__).parent
    return shutil.copytree(source, tmp_path / "qpgd_np", ignore=shutil.ignore_patterns("__pycache__"))


def test_the_cache_is_used_until_any_kernel_file_changes(copy):
    cold, warm = python(SINE, cwd=copy.parent), python(SINE, cwd=copy.parent)
    assert "Compiling" in cold.stderr and not warm.stderr
    callee = copy / "network" / "activations.py"
    callee.write_text(callee.read_text("utf-8").replace("return s, c, -s, -c", "return c, -s, -c, s  "), "utf-8")
    edited = python(SINE, cwd=copy.parent)
    assert [float(run.stdout) for run in (warm, edited)] == pytest.approx([np.sin(1), np.cos(1)], abs=1e-6)


def test_it_runs_with_no_writable_cache(copy):
    (blocked := copy / "network" / "__pycache__").touch()  # a file in the way stops even an administrator
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert float(python(SINE, cwd=copy.parent, **places).stdout) == pytest.approx(np.sin(1), abs=1e-6)
    assert not list(copy.parent.rglob("*.nbi"))


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import qpgd_np.cli; qpgd_np.cli.parser()", {"numpy"}),
        ("import qpgd_np as qp; qp.multiplier, qp.Adam(qp.QPGD())", {"numba", "sympy", "scipy"}),
        (TRAIN + "train(5, (3,))", {"sympy", "matplotlib"}),
    ],
    ids=["help", "law", "capacitor"],
)
def test_only_what_is_needed_is_imported(code, absent):
    assert not absent & set(python(code, "import sys; print(*sys.modules)").stdout.split())

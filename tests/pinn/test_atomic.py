import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from qpgd_np.pinn import atomic
from qpgd_np.pinn.archive import read_archive, require_writable, write_archive

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "fit", {"step": 1})
    return tmp_path / "fit"


def save_in_a_process(path, preparation):
    code = f"""
import os, resource, signal, sys, numpy as np
from qpgd_np.pinn.archive import write_archive
die = lambda *args, **options: os.kill(os.getpid(), signal.SIGKILL)
{preparation}
write_archive(sys.argv[1], {{"step": 2, "theta": np.ones(100_000)}})
"""
    return subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)


@linux
@pytest.mark.parametrize(
    ("moment", "step"),
    [("np.lib.format.write_array", 1), ("os.fsync", 1), ("os.replace", 1), ("after the rename", 2)],
)
def test_kill_leaves_a_whole_file(path, moment, step):
    if moment == "after the rename":
        preparation = "replace = os.replace; os.replace = lambda *args: (replace(*args), die())"
    else:
        preparation = f"{moment} = die"
    assert save_in_a_process(path, preparation).returncode == -signal.SIGKILL
    assert read_archive(path)["step"] == step
    if moment != "os.replace" and (nameless := atomic._open_nameless(path.parent)):
        nameless.close()
        assert os.listdir(path.parent) == ["fit"]


@linux
def test_a_write_that_runs_out_of_room_keeps_the_earlier_file(path):
    result = save_in_a_process(path, "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))")
    assert "fit was not written: File too large" in result.stderr.splitlines()[-1]
    assert read_archive(path) == {"step": 1} and os.listdir(path.parent) == ["fit"]


@pytest.mark.parametrize("nameless", [True, False])
@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_full_disk_or_an_interrupt_leaves_no_litter(path, monkeypatch, nameless, failure):
    def fail(descriptor):
        raise failure

    if not nameless:
        monkeypatch.setattr(atomic, "_open_nameless", lambda folder: None)
    write_archive(path, {"step": 2})
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        write_archive(path, {"step": np.ones(9)})
    assert read_archive(path) == {"step": 2} and os.listdir(path.parent) == ["fit"]


@linux
def test_links_and_permissions_are_kept(path):
    path.chmod(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    write_archive(link, {"step": 2})
    assert link.is_symlink() and read_archive(path) == {"step": 2} and path.stat().st_mode & 0o777 == 0o600


def test_the_check_before_long_work(path):
    folder = path.parent
    require_writable(folder / "new")
    require_writable(path)
    assert os.listdir(folder) == ["fit"] and read_archive(path) == {"step": 1}
    for bad in (folder, f"{folder}/new/", folder / "none" / "fit", path / "fit", folder / ("a" * 300)):
        with pytest.raises(ValueError, match="folder|cannot be written"):
            require_writable(bad)


def test_a_read_only_folder_is_refused(tmp_path):
    tmp_path.chmod(0o500)
    try:
        if os.access(tmp_path, os.W_OK):
            pytest.skip("this user may write anywhere")
        with pytest.raises(ValueError, match="Permission denied"):
            require_writable(tmp_path / "fit")
    finally:
        tmp_path.chmod(0o700)

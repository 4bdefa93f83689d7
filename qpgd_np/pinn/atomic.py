"""Replacing a file so that a crash or a full disk leaves the previous one whole."""

import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


def require_writable(path: PathLike) -> Path:
    """Raise ValueError unless a file can be written at the path. Return the path with its links followed."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    try:
        mode = None
        with suppress(FileNotFoundError, NotADirectoryError):  # `exists` would also hide a name that is too long
            mode = target.stat().st_mode
        if os.fspath(path).endswith(("/", os.sep)) or (mode is not None and not stat.S_ISREG(mode)):
            raise ValueError(f"{path} is a folder or a device. Give the path of a file.")
        if not target.parent.is_dir():
            raise ValueError(f"{path} cannot be written: there is no folder {target.parent}. Create it first.")
        if mode is not None and not os.access(target, os.W_OK):
            raise ValueError(f"{path} cannot be written: it is read-only. Choose another path.")
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise ValueError(f"{path} cannot be written: {error.strerror}. Choose another path.") from None
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a new file that takes the path's place once it is complete and on the disk."""
    target = require_writable(path)
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        nameless = _open_nameless(target.parent)
        with nameless or draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless:
                # Only with a directory descriptor does Python follow the link. An absolute path ignores its value.
                os.link(f"/proc/self/fd/{file.fileno()}", draft, src_dir_fd=file.fileno())
        with suppress(OSError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        advice = "Any earlier file there is unchanged. Free some space, or choose another path."
        raise OSError(error.errno, f"{path} was not written: {error.strerror}. {advice}") from None
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(target.parent)


def _open_nameless(folder: Path) -> BinaryIO | None:
    """Open a file that has no name yet, so that a killed process leaves nothing behind. Only Linux has them."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _sync_folder(folder: Path) -> None:
    """Make the rename survive a power cut, on the systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

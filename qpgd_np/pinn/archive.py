"""The saved format: a ZIP file of one JSON tree and its arrays as .npy files. Nothing in it is ever run."""

import io
import json
import math
import os
import struct
import zipfile
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from qpgd_np.pinn.atomic import PathLike, replacing, require_writable

__all__ = ["FORMAT", "read_archive", "require_writable", "write_archive"]

FORMAT = 1
_INDEX = "qpgd_np.json"
_NUMERIC = "biufc"


def write_archive(path: PathLike, content: dict[str, Any]) -> None:
    """Save the content at exactly this path. If that fails, an earlier file there stays whole.

    The content nests dicts with string keys, lists, tuples, str, bool, None, int, float, and NumPy's numeric scalars
    and arrays. Each comes back with its type and its bits.
    """
    if not isinstance(content, Mapping):
        raise TypeError(f"The content to save must be a dict, not a {type(content).__name__}.")
    arrays: list[np.ndarray] = []
    index = json.dumps({"format": FORMAT, "content": _encode(content, arrays, "content")})
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal contents give equal files.
        archive.writestr(zipfile.ZipInfo(_INDEX), index)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def read_archive(path: PathLike) -> dict[str, Any]:
    """Return the content that `write_archive` saved, or raise ValueError."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            version, content = _read(file)
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    if version is not None and version > FORMAT:
        raise ValueError(f"{path} has format {version}, and this qpgd_np reads format {FORMAT}. Upgrade qpgd_np.")
    if not isinstance(content, dict):
        raise ValueError(f"{path} is truncated or damaged, or was not saved by qpgd_np. Use another copy.")
    return content


def _read(file: BinaryIO) -> tuple[int | None, Any]:
    """Return the file's format and its content, each None if it cannot be read."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            # With nothing compressed and no member read twice, the content is no larger than the file.
            if any(member.compress_type != zipfile.ZIP_STORED for member in members):
                return None, None
            if sum(max(m.file_size, m.compress_size) for m in members) > os.fstat(file.fileno()).st_size:
                return None, None
            index = json.loads(archive.read(_INDEX))
            version = int(index["format"])
            if version != FORMAT:
                return version, None
            arrays = {m.filename: _array(archive.read(m)) for m in members if m.filename != _INDEX}
            return version, _decode(index["content"], arrays)
    except MemoryError:
        raise
    except Exception:  # zipfile, json and NumPy answer damage with a dozen kinds of exception
        return None, None


def _array(data: bytes) -> np.ndarray:
    """Read a .npy file. Unlike `numpy.load`, this allocates nothing on the header's word."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in _NUMERIC:
        raise ValueError(dtype)
    return np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape, order="F" if fortran else "C").copy("K")


def _encode(value: Any, arrays: list[np.ndarray], place: str) -> Any:
    """Return the value as JSON. What JSON lacks becomes {kind: body}, and arrays are set aside."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _NUMERIC and not np.ma.isMaskedArray(value):
        arrays.append(np.asarray(value))
        return {"array" if isinstance(value, np.ndarray) else "scalar": f"{len(arrays) - 1}.npy"}
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": struct.pack(">d", value).hex()}
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays, f"{place}[{i}]") for i, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise TypeError(f"{place} cannot be saved: its keys must be strings.")
        return {"dict": {key: _encode(item, arrays, f"{place}[{key!r}]") for key, item in value.items()}}
    raise TypeError(
        f"{place} cannot be saved: it is a {type(value).__name__}. "
        "Use numbers, strings, numeric arrays, and lists, tuples or dicts of them."
    )


def _decode(node: Any, arrays: dict[str, np.ndarray]) -> Any:
    match node:
        case list():
            return [_decode(item, arrays) for item in node]
        case {"tuple": list(items)}:
            return tuple(_decode(items, arrays))
        case {"dict": dict(items)}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"float": str(bits)}:
            return struct.unpack(">d", bytes.fromhex(bits))[0]
        case {"array": str(name)}:
            return arrays[name]
        case {"scalar": str(name)}:
            return arrays[name].reshape(())[()]
        case dict():
            raise ValueError(node)
    return node

import io
import json
import pickle
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from qpgd_np.pinn.archive import read_archive, write_archive

examples = settings(derandomize=True, deadline=None, database=None, max_examples=150)
CONTENT = {
    "theta": np.linspace(0, 1, 7, dtype=np.float32),
    "transposed": np.arange(6).reshape(2, 3).T,
    "strided": np.arange(9.0)[::2],
    "rng": np.random.default_rng(0).bit_generator.state,
    "dict": {"array": "0.npy", "tuple": (1, [True, None, -0.0, -np.inf, float("nan"), np.float64(2)])},
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("archives") / "fit"


@pytest.fixture(scope="module")
def saved(path):
    write_archive(path, CONTENT)
    return path.read_bytes()


def bits(value):
    """Return something that is equal only for equal types and bits."""
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    if isinstance(value, dict):
        return dict, [(key, bits(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [bits(item) for item in value]
    return type(value), struct.pack("d", value) if isinstance(value, float) else value


dtypes = st.sampled_from(["?", "u1", "i8", "f4", "f8", ">f8", "c16"]).map(np.dtype)
leaves = (
    st.none()
    | st.booleans()
    | st.integers(-(2**130), 2**130)
    | st.floats()
    | st.text()
    | dtypes.flatmap(hnp.from_dtype)
    | hnp.arrays(dtypes, hnp.array_shapes(min_dims=0, min_side=0, max_side=3))
)
trees = st.recursive(leaves, lambda x: st.lists(x) | st.tuples(x, x) | st.dictionaries(st.text(), x), max_leaves=8)


@examples
@given(trees)
def test_content_comes_back_bit_for_bit(path, tree):
    write_archive(path, {"tree": tree})
    assert bits(read_archive(path)) == bits({"tree": tree})


def test_one_file_at_the_path_which_numpy_can_open(tmp_path):
    write_archive(tmp_path / "fit", CONTENT)
    assert [file.name for file in tmp_path.iterdir()] == ["fit"]
    content = read_archive(tmp_path / "fit")
    assert bits(content) == bits(CONTENT) and content["theta"].flags.writeable
    with np.load(tmp_path / "fit") as arrays:
        assert np.array_equal(arrays["0"], CONTENT["theta"])


@pytest.mark.parametrize("value", [print, {1: 2}, {3}, np.array([None]), np.array(["a"]), np.ma.array([1])])
def test_other_content_is_refused_before_anything_is_written(tmp_path, value):
    with pytest.raises(TypeError, match=r"content\['state'\]\[0\] cannot be saved"):
        write_archive(tmp_path / "fit", {"state": [value]})
    assert not any(tmp_path.iterdir())


def test_every_truncation_is_refused(path, saved):
    for length in range(len(saved)):
        path.write_bytes(saved[:length])
        with pytest.raises(ValueError, match="truncated"):
            read_archive(path)


@settings(examples, max_examples=1000)
@given(st.data(), st.integers(0, 8), st.binary(max_size=8), st.booleans())
def test_damage_gives_an_error_or_the_right_content(path, saved, data, cut, junk, in_place):
    at = data.draw(st.sampled_from(range(len(saved))))
    path.write_bytes(saved[:at] + junk + saved[at + (len(junk) if in_place else cut) :])
    try:
        content = read_archive(path)
    except ValueError as error:
        assert str(error).startswith(f"{path} is truncated or damaged")
    else:
        assert bits(content) == bits(CONTENT)


def forged(content, array=b"", version=1, compression=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        archive.writestr("qpgd_np.json", json.dumps({"format": version, "content": {"dict": {"a": content}}}))
        if array:
            archive.writestr("0.npy", array)
    return stream.getvalue()


def npy(descr, shape, body):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": descr, "fortran_order": False, "shape": shape})
    return stream.getvalue() + body


def test_a_file_written_from_the_description_of_the_format(path):
    path.write_bytes(forged({"array": "0.npy"}, npy("<f8", (1,), struct.pack("<d", 2.5))))
    assert read_archive(path)["a"].tolist() == [2.5]


FOREIGN = {
    "text": b"x,y,value\n",
    "pickle": pickle.dumps({"a": 1}),
    "pickled array": forged({"array": "0.npy"}, npy("|O", (1,), pickle.dumps(np.array([None])))),
    "absurd shape": forged({"array": "0.npy"}, npy("<f8", (10**15,), bytes(8))),
    "compressed": forged("a" * 10**6, compression=zipfile.ZIP_DEFLATED),
    "unknown kind": forged({"call": "print"}),
    "missing array": forged({"array": "0.npy"}),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_foreign_files_are_refused(path, kind):
    path.write_bytes(FOREIGN[kind])
    with pytest.raises(ValueError, match="not saved by qpgd_np"):
        read_archive(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    path.write_bytes(forged(1, version=2))
    with pytest.raises(ValueError, match="format 2.*Upgrade"):
        read_archive(path)


def test_paths_that_are_no_file(tmp_path):
    for path in (tmp_path, tmp_path / "none"):
        with pytest.raises(ValueError, match="cannot be read"):
            read_archive(path)

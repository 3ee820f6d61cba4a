import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

from trainer import DataError
from trainer_data.readers.arrays.idx_files import read_array

CODES = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}
PIXELS = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)
LABELS = np.array([1, 0, 0, 1], np.uint8)


def idx(array):
    header = struct.pack(f">HBB{array.ndim}I", 0, CODES[array.dtype.name], array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


@settings(max_examples=40)
@given(
    arrays(st.sampled_from(list(CODES)), array_shapes()), st.sampled_from([bytes, gzip.compress])
)
def test_every_type_comes_back(tmp_path_factory, array, pack):
    path = tmp_path_factory.getbasetemp() / "array.idx"
    path.write_bytes(pack(idx(array)))
    assert_array_equal(read_array(path), array)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n1,2\n", "not an IDX file"),
        (idx(PIXELS)[:9], "cut short"),
        (gzip.compress(idx(PIXELS), mtime=0)[:-12], "cut short"),
        (idx(PIXELS)[:-1], r"shorter than its header says, which is \[4, 2, 3\]"),
        (idx(PIXELS) + b"\0", "longer"),
        (b"\0\0\x08\x03" + b"\xff" * 12, "does not fit in memory"),
    ],
)
def test_damage_is_a_data_error(content, message):
    Path("d.idx").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_array(Path("d.idx"))


@pytest.mark.parametrize("shape", ["1:2:3", "6"])
@pytest.mark.parametrize("keys", [{"type": "idx", "images": "a"}, {"type": "npz", "path": "a"}])
def test_labels_are_found_by_their_name(linear, shape, keys):
    model = linear(shape, 2, **keys)
    Path("t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(PIXELS)))
    with pytest.raises(DataError, match="found no labels beside"):
        model.evaluate("t10k-images-idx3-ubyte.gz")
    Path("t10k-labels-idx1-ubyte").write_bytes(idx(LABELS))
    expected = model.evaluate(PIXELS.reshape(4, *map(int, shape.split(":"))), LABELS)
    assert model.evaluate("t10k-images-idx3-ubyte.gz") == expected

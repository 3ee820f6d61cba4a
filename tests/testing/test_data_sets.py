import struct
from itertools import count

import numpy as np
import pytest
from PIL import Image

from trainer.api import DataSet, Samples, Stream
from trainer.testing import check_data_set, isolated_registry

LANGUAGE_MODEL = """
[text] | type = text | length = 4 | vocabulary_size = 260
[embed] | type = embedding | in_dim = 260 | out_dim = 260
[next] | type = cross_softmax
[train_set]
"""
CONFIG = """
[model]
loss = cross
[pixels]
type = input
input_shape = 1:2:2
flatten = true
[kind]
type = fully_connected
unit = 2
activation = softmax
[train_set]
"""
X = np.arange(24, dtype=np.uint8).reshape(6, 1, 2, 2)
Y = np.arange(6, dtype=np.uint8) % 2
NUMBERS = count()


def check(function, learning=True):
    class Subject(DataSet):
        name = "subject"
        learns = learning

        def read(self, request):
            return function(request)

    check_data_set(Subject, CONFIG + "type = subject")


def one_pass_only(request):
    pieces = iter([Samples(X, Y)])
    return Stream(lambda number: pieces)


@pytest.mark.parametrize(
    ("read", "complaint"),
    [
        (lambda request: Samples(X[..., :1], Y), "pixels"),
        (lambda request: Samples(X, Y + 5), "kind"),
        (lambda request: Samples(X + float(next(NUMBERS)), Y), "opened a second time"),
        (lambda request: Samples(X, Y, fitted={"mean": X.mean(0)}), "JSON"),
        (lambda request: Samples(X * (request.fitted is None), Y), "what it has fitted"),
        (lambda request: Samples(X * request.needs_labels, Y), "needs no labels"),
        (one_pass_only, "pass are read a second time"),
        (lambda request: Stream(lambda number: []), "no samples"),
    ],
)
def test_a_broken_data_set_is_caught(read, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check(read)


def test_one_that_learns_must_say_so():
    with pytest.raises(AssertionError, match="learns = True"):
        check(lambda request: Samples(X, Y, classes=["a", "b"]), learning=False)


def test_an_endless_stream_passes():
    check(lambda request: Stream(lambda number: (Samples(X + float(n), Y) for n in count(number))))


@pytest.fixture
def keys(tmp_path):
    """By type, the keys for a file with the same samples."""
    rows = X.reshape(6, 4)
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", Y)
    np.savez(tmp_path / "data.npz", pixels=X, kind=Y)
    np.hstack([rows, np.eye(2)[Y]]).astype("<f4").tofile(tmp_path / "data.dat")
    lines = [",".join([*map(str, row), "ab"[y]]) for row, y in zip(rows, Y, strict=True)]
    (tmp_path / "data.csv").write_text("\n".join(["p,q,r,s,kind", *lines]))
    (tmp_path / "x.idx").write_bytes(struct.pack(">4I", 0x803, 6, 2, 2) + X.tobytes())
    (tmp_path / "y.idx").write_bytes(struct.pack(">2I", 0x801, 6) + Y.tobytes())
    for index, (image, y) in enumerate(zip(X, Y, strict=True)):
        (folder := tmp_path / "images" / "ab"[y]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0]).save(folder / f"{index}.png")
    return {
        "npz": "path = data.npz",
        "file": "path = data.dat",
        "csv": "path = data.csv | label = kind",
        "npy": "path = x.npy | labels = y.npy",
        "idx": "images = x.idx | labels = y.idx",
        "dir": "path = images",
        "corpus": "path = data.csv",
    }


@pytest.mark.parametrize(
    "data_set", [k for k in isolated_registry().components(DataSet) if not k.internal]
)
def test_ours_pass(data_set, keys, write):
    config = LANGUAGE_MODEL if data_set.name == "corpus" else CONFIG
    check_data_set(data_set, write(f"{config}type = {data_set.name} | {keys[data_set.name]}"))

import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

import trainer
from trainer import DataError, TrainerWarning
from trainer_data.images.decoding import decode, upright_size
from trainer_data.images.pixels import as_floats
from trainer_data.sets.files import decoding, storage
from trainer_data.sets.files.finding import find_classes

COLOURS = np.arange(18, dtype=np.uint8).reshape(2, 3, 3) * 10


def save(name, image, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    image.save(name, **options)


def pixels_of(model, name):
    return model.data.read_file(Path(name), labelled=False).inputs


def all_of(column):
    return column[np.arange(column.shape[0])]


@pytest.fixture
def pets():
    save("pets/dog/10.png", Image.new("L", (9, 5), 30))
    save("pets/dog/2.JPG", Image.new("RGB", (40, 50), (20, 20, 20)))
    save("pets/cat/young/a.bmp", Image.new("L", (2, 2), 10))


def test_subfolders_are_classes_and_stray_files_are_skipped(linear, rows_of, pets):
    for stray in ("pets/dog/Thumbs.db", "pets/dog/._2.JPG", "pets/notes.txt"):
        Path(stray).write_text("not an image")
    save("pets/.ipynb_checkpoints/a.png", Image.new("L", (2, 2)))
    save("pets/cover.png", Image.new("L", (2, 2)))
    Path("pets/cat/loop").symlink_to("..")
    model = linear("1:4:4", 2, type="dir", path="pets")
    with pytest.warns(TrainerWarning, match="in no class's folder: cover.png"):
        inputs, labels = rows_of(model.data.for_training()[0])
    assert_allclose(inputs.mean((1, 2, 3)), [10, 20, 30], atol=1)
    assert (labels.ravel().tolist(), model.classes) == ([0, 1, 1], ["cat", "dog"])


@pytest.mark.filterwarnings("ignore:going on without")
@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (Image.new("L", (5, 5), 7), [7, 7, 7]),
        (Image.new("RGBA", (5, 5), (1, 2, 3, 255)), [1, 2, 3]),
        (Image.new("RGBA", (5, 5), (1, 2, 3, 0)), [255, 255, 255]),
        (Image.new("LA", (5, 5), (0, 51)), [204, 204, 204]),
        (Image.new("RGB", (5, 5), (255, 0, 51)).convert("P"), [255, 0, 51]),
        (Image.new("1", (5, 5), 1), [255, 255, 255]),
        (Image.new("I;16", (5, 5), 100 * 257), [100, 100, 100]),
    ],
    ids=lambda value: getattr(value, "mode", ""),
)
def test_every_mode_becomes_the_inputs_channels(linear, image, expected):
    save("a.png", image)
    pixels = pixels_of(linear("3:2:2", 2, type="dir", path="absent"), "a.png")
    assert pixels[0, :, 0, 0].tolist() == expected


@pytest.mark.parametrize(("layout", "axes"), [("NCHW", (2, 0, 1)), ("NHWC", (0, 1, 2))])
def test_exif_rotation_and_the_tensor_format_are_followed(linear, layout, axes):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # To be turned clockwise.
    save("a.png", Image.fromarray(np.rot90(COLOURS)), exif=exif)
    model = linear("3:2:3", 2, model=f"tensor_format = {layout}", type="npz", path="absent")
    assert_array_equal(pixels_of(model, "a.png")[0], COLOURS.transpose(axes))


@pytest.mark.parametrize(
    ("name", "dtype", "step"),
    [
        ("a.png", "u2", 257),
        ("a.tif", ">u2", 257),
        ("a.pgm", "i4", 257),
        ("a.tif", "i4", 257),
        ("a.tif", "f4", 1),
    ],
)
def test_a_deep_image_keeps_its_levels_through_resizing(linear, pets, name, dtype, step):
    levels = np.arange(4096).reshape(64, 64)
    save(name, Image.fromarray(levels.astype(dtype)))
    whole = pixels_of(linear("3:64:64", 2, type="dir", path="pets"), name)[0]
    assert_allclose(whole * step, [levels] * 3, rtol=1e-6)
    halved = pixels_of(linear("1:32:32", 2, type="dir", path="pets"), name)[0, 0]
    means = levels.reshape(32, 2, 32, 2).mean((1, 3))
    assert_allclose(halved[1:-1, 1:-1] * step, means[1:-1, 1:-1], rtol=1e-6)


@pytest.mark.parametrize("resident", [0, 10**9])
def test_an_image_is_read_alike_whatever_its_folder_holds(linear, pets, monkeypatch, resident):
    monkeypatch.setattr(storage, "RESIDENT_BYTES", resident)
    model = linear("1:4:4", 2, type="dir", path="pets")
    shallow = all_of(pixels_of(model, "pets"))
    assert shallow.dtype == np.uint8
    save("pets/dog/99.tif", Image.new("I", (4, 4), -514))
    assert_array_equal(all_of(pixels_of(model, "pets")), [*shallow, np.full((1, 4, 4), -2)])


@pytest.mark.parametrize(("channels", "expected"), [(1, [[255, 2]]), (2, [[1, 2], [0, 255]])])
def test_a_deep_image_may_have_a_transparent_level(channels, expected):
    image = Image.fromarray(np.array([[257, 514]], "u2"))
    image.info["transparency"] = 257
    assert as_floats(image, channels, (2, 1), "stretch")[0].T.tolist() == expected


def test_pixels_that_are_no_numbers_are_refused(linear, pets):
    save("a.tif", Image.new("F", (2, 2), np.nan))
    with pytest.raises(DataError, match=r"a\.tif: it holds NaN"):
        linear("1:2:2", 2, type="dir", path="pets").predict("a.tif")


def test_a_run_reads_images_with_the_levels_that_it_was_trained_on(linear, pets):
    save("pets/cat/deep.png", Image.new("I;16", (4, 4), 700))
    linear("1:4:4", 2, type="dir", path="pets").fit(out="run", quiet=True)
    assert_allclose(pixels_of(trainer.load("run"), "pets/cat/deep.png"), 700 / 257)
    stored = Path("run/preprocessing.json")
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"fitted": {}}))
    assert_array_equal(pixels_of(trainer.load("run"), "pets/cat/deep.png"), 700 >> 8)


def test_a_large_folder_is_decoded_into_a_file(linear, pets, monkeypatch):
    model = linear("3:4:4", 2, type="dir", path="pets")
    in_memory = pixels_of(model, "pets")
    monkeypatch.setattr(storage, "RESIDENT_BYTES", 0)
    on_disk = pixels_of(model, "pets")
    assert not isinstance(on_disk, np.ndarray)
    assert_array_equal(on_disk[np.array([2, 0])], in_memory[[2, 0]])


@pytest.mark.parametrize("length", [0, 45])
def test_a_broken_image_is_named(linear, pets, length):
    Path("pets/dog/3.png").write_bytes(Path("pets/dog/10.png").read_bytes()[:length])
    with pytest.raises(DataError, match=r"dog/3\.png"):
        linear("1:4:4", 2, type="dir", path="pets").fit()


def test_another_folder_keeps_the_training_classes(linear, pets):
    model = linear("1:4:4", 2, type="dir", path="pets")
    save("more/dog/a.png", Image.new("L", (2, 2)))
    assert model.data.read_file(Path("more"), labelled=True).labels.tolist() == [1]
    save("more/fox/a.png", Image.new("L", (2, 2)))
    with pytest.raises(DataError, match="fox is not one of the model's classes: cat, dog"):
        model.evaluate("more")


def test_skip_broken_leaves_a_file_out_with_its_label(linear, rows_of, pets):
    Path("pets/cat/0.png").write_text("not an image")
    model = linear("1:4:4", 2, type="dir", path="pets", skip_broken="true")
    with pytest.warns(TrainerWarning, match=r"(?s)1 of 4 samples.*cat/0\.png"):
        inputs, labels = rows_of(model.data.for_training()[0])
    assert_allclose(inputs.mean((1, 2, 3)), [10, 20, 30], atol=1)
    assert labels.ravel().tolist() == [0, 1, 1]


def test_each_file_is_decoded_once_in_a_run(linear, pets):
    model = linear("1:4:4", 2, model="epochs = 3", type="dir", path="pets", validation_split=0.4)
    with mock.patch.object(Image, "open", wraps=Image.open) as opened:
        model.fit(out="run", quiet=True)
    assert opened.call_count == 3


def test_a_log_gets_lines_of_progress(linear, pets, monkeypatch, capsys):
    monkeypatch.setattr(decoding, "_SECONDS_BETWEEN_LINES", -1)
    pixels_of(linear("1:4:4", 2, type="dir", path="pets"), "pets")
    assert "decoding  2/3 files" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("resize", "row"),
    [("stretch", [100, 200, 200, 100]), ("crop", [200] * 4), ("pad", [0] * 4)],
)
def test_resizing_can_keep_the_aspect(load, pets, resize, row):
    wide = np.repeat([[100] * 20 + [200] * 40 + [100] * 20], 20, 0)
    save("a.png", Image.fromarray(wide.astype(np.uint8)))
    model = load(f"[image] | type = image | input_shape = 1:4:4 | resize = {resize}")
    pixels = pixels_of(model, "a.png")[0, 0]
    assert_allclose(pixels[0], row, atol=15)
    assert resize != "pad" or (pixels.any(1).tolist() == [False, True, False, False])


def test_a_class_in_a_format_that_is_not_read_is_named(pets):
    Path("pets/bird").mkdir()
    Path("pets/bird/1.HEIC").write_text("")
    with pytest.warns(TrainerWarning, match=r"left out: bird/1\.HEIC"):
        find_classes(Path("pets"), [".png"])


def test_a_turned_tiff_is_upright(tmp_path):
    pixels, exif = np.arange(24, dtype=np.uint8).reshape(4, 6), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(file := tmp_path / "turned.tif", exif=exif)
    assert upright_size(file) == (4, 6)
    assert decode(file, (1, 6, 4), "stretch", True)[0].tolist() == np.rot90(pixels, -1).tolist()

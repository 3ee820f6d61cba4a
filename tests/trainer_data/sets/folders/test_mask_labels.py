import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from trainer import DataError, TrainerWarning

MODEL = """
[model] | loss = cross | epochs = 40 | batch_size = 4 | metrics = iou | {model}
[optimizer] | type = adam | learning_rate = 0.3
[train_set] | type = dir | path = set/images | masks = set/masks | standardize = true | {keys}
[image] | type = image | input_shape = 1:{size} | {image}
[pixels] | type = conv2d | kernel_size = 1 | {head}
"""
THREE = "filters = 3 | activation = softmax | softmax_axis = 1"
ONE = "filters = 1 | activation = sigmoid"
#: Four masks of 4 x 8, whose class the image's brightness tells.
CLASSES = np.random.default_rng(0).integers(3, size=(4, 2, 4)).repeat(2, 1).repeat(2, 2)
PALETTE = np.array([[0, 0, 0], [200, 0, 0], [0, 90, 0]], np.uint8)


def with_palette(numbers, order=(0, 1, 2)):
    image = Image.fromarray(np.argsort(order)[numbers].astype(np.uint8))
    image.putpalette(PALETTE[list(order)].tobytes())
    return image


def grey(numbers):
    return Image.fromarray(numbers.astype(np.uint8))


@pytest.fixture
def segmenter(load):
    def make(as_mask=grey, head=THREE, size="4:8", model="", keys="", image="", name="{}.png"):
        for folder in ("set/images", "set/masks"):
            Path(folder).mkdir(parents=True, exist_ok=True)
        for number, classes in enumerate(CLASSES):
            grey(100 * classes + 20).save(f"set/images/{number}.bmp")
            as_mask(classes).save(Path("set/masks", name.format(number)))
        return load(MODEL.format(head=head, size=size, model=model, keys=keys, image=image))

    return make


def labels_of(model):
    return model.data.for_training()[0][:].labels["pixels"].numpy().squeeze()


@pytest.mark.parametrize(
    ("as_mask", "names"),
    [
        (grey, ["0", "1", "2"]),
        (lambda classes: grey(classes * 127), ["0", "127", "254"]),
        (lambda classes: Image.fromarray(classes.astype(np.uint16)), ["0", "1", "2"]),
        (with_palette, ["0", "1", "2"]),
        (
            lambda classes: Image.fromarray(PALETTE[[0, 2, 1]][classes]),
            ["#000000", "#005a00", "#c80000"],
        ),
    ],
)
def test_predicted_masks_are_written_as_the_true_ones_were(segmenter, run, as_mask, names):
    model = segmenter(as_mask, name="{}_Mask.png")
    assert_array_equal(labels_of(model), CLASSES)
    model.fit(out="run", quiet=True)
    run("predict", "run", "set/images", "--output", "found")
    assert model.classes == names
    assert model.evaluate("set")["iou"] == 1
    for number in range(4):
        found, true = Image.open(f"found/{number}.png"), Image.open(f"set/masks/{number}_Mask.png")
        assert_array_equal(found.convert("RGB"), true.convert("RGB"))


def test_palettes_in_different_orders_go_by_their_colours(segmenter):
    orders = iter([(0, 1, 2), (2, 0, 1), (1, 2, 0), (0, 2, 1)])
    labels = labels_of(segmenter(lambda classes: with_palette(classes, next(orders))))
    assert_array_equal(labels, np.array([0, 2, 1])[CLASSES])


@pytest.mark.parametrize(("size", "image"), [("2:4", ""), ("8:8", "resize = pad")])
def test_a_mask_comes_back_at_the_size_of_its_image(segmenter, run, size, image):
    segmenter(lambda c: grey(255 * (c > 0)), ONE, size, image=image).fit(out="run", quiet=True)
    run("predict", "run", "set/images/1.bmp", "--output", "one.png")
    assert (np.asarray(Image.open("one.png")) == 255 * (CLASSES[1] > 0)).mean() > 0.85


def test_blurred_edges_are_cut_at_half(segmenter):
    noise = np.arange(32).reshape(4, 8)
    model = segmenter(lambda classes: grey(np.where(classes > 0, 255 - noise, noise)), ONE)
    with pytest.warns(TrainerWarning, match="levels of grey"):
        assert_array_equal(labels_of(model), CLASSES > 0)


def test_a_value_beyond_the_classes_is_named_or_ignored(segmenter):
    def with_void(classes):
        return grey(np.where(np.arange(8) == 0, 255, classes))

    with pytest.raises(DataError, match=r"0, 1, 2, 255.*masks/0\.png.*ignore_label"):
        segmenter(with_void).fit()
    batch = segmenter(with_void, model="ignore_label = 255").data.for_training()[0][:]
    assert batch.weights["pixels"][0, 0, :2, 0].tolist() == [0, 1]


def test_an_image_without_a_fitting_mask_is_named(segmenter):
    model = segmenter()
    grey(CLASSES[0].T).save("set/masks/1.png")
    with pytest.raises(DataError, match=r"1\.png is 4 x 8, and its image 8 x 4"):
        model.fit()
    model = segmenter(keys="skip_broken = true")
    Path("set/masks/2.png").unlink()
    with pytest.warns(TrainerWarning, match=r"2\.bmp has no mask"):
        assert_array_equal(labels_of(model), CLASSES[[0, 1, 3]])


def test_other_images_never_get_the_training_masks_and_those_are_never_replaced(segmenter, run):
    segmenter().fit(out="run", quiet=True)
    Path("set/images").rename("set/new")
    assert "has no masks" in run("eval", "run", "set/new", status=2)
    for output in ("set/masks", "set/new"):
        assert "another --output" in run("predict", "run", "set/new", "--output", output, status=2)


def test_predictions_replace_only_their_like(segmenter, run):
    segmenter().fit(out="run", quiet=True)
    shutil.copytree("set", "new")
    assert "would be lost" in run("predict", "run", "new", "--output", "new/masks", status=2)
    for _ in range(2):
        run("predict", "run", "new", "--output", "found")
    assert len(list(Path("found").iterdir())) == 4


def test_an_ignored_value_never_takes_a_class_with_it(segmenter):
    with pytest.raises(DataError, match="the value 1 too"):
        segmenter(head=THREE.replace("3", "2"), model="ignore_label = 0").fit()
    model = segmenter(lambda classes: grey(100 * classes), model="ignore_label = 0")
    assert_array_equal(labels_of(model), CLASSES)


def test_places_in_a_palette_stand_for_the_levels_that_were_learnt(segmenter):
    (model := segmenter()).fit(quiet=True)
    segmenter(with_palette)
    assert model.evaluate("set")["iou"] == 1


STRIPES = np.arange(96)[None].repeat(96, 0)


@pytest.mark.parametrize(
    ("mask", "suffix", "said"),
    [
        (lambda n: grey(STRIPES // 5 * 12), "png", "20 classes"),
        (lambda n: grey(255 * (STRIPES[::4, ::4] > 40)).resize((96, 96), 2), "png", "2 classes"),
        (lambda n: grey((STRIPES > 40) * (255 if n % 2 else 1)), "png", "3 classes"),
        (lambda n: grey(STRIPES // 35 * 127), "jpg", "Save the masks as PNG"),
    ],
)
def test_init_finds_the_classes_and_keeps_a_split(cli, mask, suffix, said):
    for number, part in enumerate(["train"] * 4 + ["val"]):
        for folder, kind in (("images", "png"), ("masks", suffix)):
            Path("set", folder, part).mkdir(parents=True, exist_ok=True)
            mask(number).save(f"set/{folder}/{part}/{number}.{kind}")
    result = cli("init", "set", "--output", "m.ini")
    assert said in result.out + result.err
    assert result.status or "set/masks/val" in Path("m.ini").read_text()

import numpy as np
import pytest
import torch
from PIL import Image

from trainer.api import Batch

MODEL = """
[model] | loss = cross | {model}
[augment.{name}] | {keys}
[image] | type = input | input_shape = 3:12:20
[pixels] | type = conv2d | kernel_size = 1 | {head}
"""
CLASSES = "filters = 4 | activation = softmax | softmax_axis = 1"
MASKS = torch.randint(4, (6, 3, 5), generator=torch.Generator().manual_seed(0))
MASKS = MASKS.repeat_interleave(4, 1).repeat_interleave(4, 2)
IMAGES = MASKS[:, None].expand(-1, 3, -1, -1) * 50.0


@pytest.fixture
def augment(blueprint):
    def apply(name, batch, keys="", model="", head=CLASSES, seed=0):
        made = blueprint(MODEL.format(name=name, keys=keys, model=model, head=head))
        function = made.settings.transforms[0].prepare(made.inputs, made.labels, [])
        torch.manual_seed(seed)
        return function(batch)

    return apply


@pytest.mark.parametrize("name", ["crop", "rotate", "flip"])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_a_mask_and_its_weights_move_with_their_image(augment, name, layout):
    images = IMAGES if layout == "NCHW" else IMAGES.movedim(1, -1)
    batch = Batch({"image": images}, {"pixels": MASKS}, {"pixels": (MASKS > 0).float()[..., None]})
    moved = augment(name, batch, model=f"tensor_format = {layout}")
    levels = moved.inputs["image"].mean(1 if layout == "NCHW" else -1) / 50
    masks, is_unblended = moved.labels["pixels"], (levels - levels.round()).abs() < 1e-4
    assert not torch.equal(masks, MASKS)
    assert is_unblended.float().mean() > 0.5
    assert (masks == levels.round())[is_unblended].float().mean() > 0.99
    assert torch.equal(moved.weights["pixels"][..., 0] > 0, masks > 0)


def test_flags_and_one_hot_masks_move_as_class_numbers_do(augment):
    def moved(labels, **keys):
        return augment("crop", Batch({"image": IMAGES}, {"pixels": labels}), **keys).labels[
            "pixels"
        ]

    flags = moved((MASKS > 1).float()[:, None], head="filters = 1 | activation = sigmoid")
    assert torch.equal(flags[:, 0] > 0, moved(MASKS) > 1)
    assert torch.equal(moved(torch.eye(4)[MASKS]), torch.eye(4)[moved(MASKS)])


def test_a_turn_is_pillows_on_an_image_that_is_not_square(augment):
    torch.manual_seed(0)
    degrees = float(2 * torch.rand(6)[0] - 1) * 60
    turned = augment("rotate", Batch({"image": IMAGES}, {"pixels": MASKS}), "degrees = 60")
    expected = Image.fromarray(IMAGES[0, 0].numpy()).rotate(degrees, Image.Resampling.BILINEAR)
    centre = np.s_[3:9, 7:13]
    found = turned.inputs["image"][0, 0].numpy()
    np.testing.assert_allclose(found[centre], np.asarray(expected)[centre], atol=0.01)


def test_colour_without_any_spread_changes_nothing_and_erase_only_its_box(augment):
    batch = Batch({"image": torch.rand(50, 3, 12, 20) * 255})
    same = augment("colour", batch, "brightness = 0 | contrast = 0 | saturation = 0")
    torch.testing.assert_close(same.inputs, batch.inputs, atol=1e-3, rtol=0)
    ratios = augment("colour", batch, "contrast = 0 | saturation = 0").inputs["image"]
    ratios = (ratios / batch.inputs["image"]).flatten(1).median(1).values
    assert 0.8 <= ratios.min() < 0.9 < 1.1 < ratios.max() <= 1.2
    erased = augment("erase", batch, "probability = 1 | most_area = 0.2").inputs["image"]
    shares = (erased != batch.inputs["image"]).float().mean((1, 2, 3))
    assert 0.05 < shares.mean() < shares.max() < 0.27


def test_a_resumed_run_draws_the_same_changes(load, tmp_path):
    text = MODEL.format(name="crop", keys="[augment.erase]", model="batch_size = 2", head=CLASSES)
    text += "[optimizer] | type = adam"
    whole, parted = (load(text, overrides={"model.epochs": n}) for n in (2, 1))
    whole.fit(IMAGES, MASKS, quiet=True)
    parted.fit(IMAGES, MASKS, out=tmp_path / "run", quiet=True)
    resumed = load(text, overrides={"model.epochs": 2})
    resumed.fit(IMAGES, MASKS, out=tmp_path / "run", resume=True, quiet=True)
    torch.testing.assert_close(resumed.weights, whole.weights, atol=0, rtol=0)


def test_a_model_without_images_is_refused(mistakes):
    text = "[augment.rotate]\n[a] | type = fully_connected | input_shape = 9 | unit = 2"
    assert "rotate needs an input of images" in mistakes(text)

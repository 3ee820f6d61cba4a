from dataclasses import replace

import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot

from trainer.api import Batch, TrainerWarning
from trainer_augment.mixing import MixUp

IMAGE = "[x] | type = input | input_shape = 2:6:8"
CLASSIFIER = """
    [flat] | type = flatten | [net] | type = fully_connected | unit = 5
    [y] | type = cross_softmax
"""
CLASSES = torch.arange(5).view(5, 1, 1)


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.fixture
def prepare(blueprint):
    def function_of(config):
        model = blueprint(config)
        return model.settings.transforms[0].prepare(model.inputs, model.labels, [])

    return function_of


def numbered(*shape):
    """Five samples, each filled with its number."""
    return torch.arange(5.0).view(5, 1, 1, 1).expand(5, *shape)


@pytest.mark.parametrize("name", ["mixup", "cutmix"])
@pytest.mark.parametrize(("layout", "shape"), [("NCHW", (2, 6, 8)), ("NHWC", (6, 8, 2))])
def test_a_label_has_the_shares_of_its_image(prepare, name, layout, shape):
    mix = prepare(f"[Model] | tensor_format = {layout} | [augment.{name}] | {IMAGE} {CLASSIFIER}")
    batches = [mix(Batch({"x": numbered(*shape)}, {"y": CLASSES})) for _ in range(10)]
    images = torch.cat([batch.inputs["x"] for batch in batches])
    labels = torch.cat([batch.labels["y"] for batch in batches]).flatten(1)

    torch.testing.assert_close(labels @ torch.arange(5.0), images.mean((1, 2, 3)))
    torch.testing.assert_close(labels.sum(1), torch.ones(50))
    assert labels.amax(1).min() < 0.9
    assert torch.equal(*images.unbind(1 if layout == "NCHW" else 3))


def test_cutmix_pastes_one_box_into_images_and_maps(prepare):
    mix = prepare(f"""
        [augment.cutmix] | alpha = 100 | {IMAGE}
        [mask] | type = mse
        [turned] | type = permute | input_layers = x | direction = 2, 3, 1
        [classes] | type = cross_softmax
    """)
    x = numbered(2, 6, 8)
    mixed = mix(Batch({"x": x}, {"mask": x, "classes": x[:, 0].long() % 2}))

    box = mixed.inputs["x"][1, 0] == 0
    assert 0 < box.sum() == box.any(0).sum() * box.any(1).sum() < 48
    assert torch.equal(mixed.labels["mask"], mixed.inputs["x"])
    assert torch.equal(mixed.labels["classes"], one_hot(mixed.inputs["x"][:, 0].long() % 2).float())


def test_each_label_keeps_its_weight(prepare):
    mix = prepare(f"[augment.mixup] | alpha = 5 | {IMAGE} {CLASSIFIER}")
    weights, logits = torch.tensor([0, 0, 1, 2, 5.0]), torch.randn(5, 5)
    batch = Batch({"x": numbered(2, 6, 8)}, {"y": CLASSES}, {"y": weights.view(5, 1, 1, 1)})

    mixed = mix(batch)

    share = 1 - mixed.inputs["x"][1].mean()
    own, other = (
        cross_entropy(logits, CLASSES.flatten().roll(shift), reduction="none") * weights.roll(shift)
        for shift in (0, 1)
    )
    losses = cross_entropy(logits, mixed.labels["y"].flatten(1), reduction="none")
    torch.testing.assert_close(losses * mixed.weights["y"].flatten(), own.lerp(other, share))


def test_probability_and_alpha(prepare):
    mix = prepare(f"[augment.mixup] | probability = 0.5 | alpha = 1 | {IMAGE} {CLASSIFIER}")
    batch = Batch({"x": numbered(2, 6, 8)}, {"y": CLASSES})
    shares = torch.stack([1 - mix(batch).inputs["x"][1].mean() for _ in range(1000)])

    assert (shares == 0).float().mean() == pytest.approx(0.5, abs=0.05)
    assert shares[shares > 0].var() == pytest.approx(1 / 12, abs=0.01)


def test_a_resumed_run_draws_the_same(load, tmp_path):
    x, y = torch.randn(10, 2, 6, 8), torch.arange(10) % 5

    def weights(epochs, sections="[augment.mixup] | [augment.cutmix]", **options):
        model = load(f"""
            [Model] | epochs = {epochs} | batch_size = 3 | class_weight = balanced
            [Optimizer] | type = adam | {sections} | {IMAGE} {CLASSIFIER}
        """)
        model.fit(x, y, quiet=True, **options)
        return model.weights["net.weight"]

    weights(1, out=tmp_path / "run")
    assert torch.equal(weights(3, out=tmp_path / "run", resume=True), weights(3))
    assert not torch.equal(weights(3, ""), weights(3))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("[augment.cutmix] | [x] | type = input | input_shape = 9", '"x" is 1:1:9, and no image'),
        (
            f"[augment.cutmix] | {IMAGE} | [z] | type = input | input_shape = 2:4:4",
            '"x" and "z" differ',
        ),
        (
            f"[augment.cutmix] | {IMAGE} | [net] | type = fully_connected | unit = 2"
            " | [y] | type = mse",
            "neither one row nor a map",
        ),
        (
            "[augment.mixup] | [x] | type = input | input_shape = 4:3 | [y] | type = ctc",
            'the label of "y" is int64',
        ),
    ],
)
def test_check_refuses_what_cannot_be_mixed(mistakes, config, message):
    found = mistakes(config)
    assert message in found
    assert "model.ini:1" in found


@pytest.mark.parametrize(
    ("change", "what"), [({"dtype": "int64"}, "int64"), ({"padding": 0}, "padded")]
)
def test_integer_and_padded_inputs_are_named(blueprint, change, what):
    port = replace(blueprint(IMAGE).inputs[0], **change)
    assert list(MixUp().obstacles([port], [])) == [f'the input "x" is {what}']


def test_blended_ids_are_blamed_on_mixup(load):
    model = load("""
        [Model] | loss = mse | batch_size = 4
        [Optimizer] | type = sgd
        [augment.mixup] | alpha = 5
        [words] | type = embedding | input_shape = 1 | in_dim = 9 | out_dim = 1
    """)
    with pytest.warns(TrainerWarning, match=r"blended by \[augment.mixup\]"):
        model.fit(torch.arange(4.0)[:, None], torch.zeros(4, 1), quiet=True)

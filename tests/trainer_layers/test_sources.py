import pytest
import torch


@pytest.mark.parametrize("key", ["normalization", "standardization"])
def test_a_constant_input_becomes_zeros(build, key):
    module = build("input", (1, 1, 4), input_shape=4, **{key: True})
    assert not module(torch.full((2, 1, 1, 4), 3.0)).any()


def test_a_weight_is_repeated_over_the_batch_and_trains(build, agree):
    module = build("weight", (1, 1, 1), dim="1:2:3:4")
    agree(module, lambda x: torch.stack([module.weight] * len(x)), (1, 1, 1))


IDS = "[ids] | type = input | input_shape = 2 | dtype = int64\n"


def test_ids_that_floats_would_round_arrive_whole(load):
    ids = torch.tensor([[2**24 + 1, 2**53 + 1]])
    model = load(f"{IDS}[same] | type = reshape | target_shape = 2")
    assert model.predict(ids.numpy()).tolist() == ids.tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{IDS}[y] | type = fully_connected | unit = 2", "needs float32, and is given int64"),
        (f"{IDS}[x] | type = flatten\n[y] | type = mse", "mse needs float32"),
        ("[y] | type = embedding | input_shape = 2 | in_dim = 20000000 | out_dim = 1", "int64"),
        ("[y] | type = input | input_shape = 2 | dtype = uint8 | pad_value = -1", "cannot hold"),
        ("[y] | type = input | input_shape = 3:1:9 | pad_value = 0", "needs several steps"),
        ("[y] | type = input | input_shape = 2 | pad_value = 0 | normalization = true", "without"),
        (f"{IDS}[y] | type = input | input_layers = ids | pad_value = 0", "the model's own input"),
    ],
)
def test_mistakes_with_dtypes_and_padding(mistakes, text, message):
    said = mistakes(text)
    assert "[y]" in said
    assert message in said

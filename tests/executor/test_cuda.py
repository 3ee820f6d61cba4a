"""What only a GPU can show."""

import warnings

import numpy as np
import pytest
import torch

import trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

START = "[model] | loss = mse | batch_size = 8 | device = cuda\n[optimizer] | type = adam\n"
OUT = "\n[row] | type = flatten\n[out] | type = fully_connected | unit = 1"
RANDOM = np.random.default_rng(0)


def test_a_right_onnx_file_passes_in_spite_of_tf32(cli, write):
    convolutions = "[a] | type = conv2d | input_shape = 64:8:8 | filters = 64 | kernel_size = 3"
    config = write(START + convolutions + OUT)
    assert "differs" not in cli("export", config, "model.onnx").err
    assert cli("verify", config, "model.onnx").status == 0


def test_an_id_out_of_range_is_named_and_the_device_lives_on(load):
    model = load(START + "[e] | type = embedding | input_shape = 2 | in_dim = 5 | out_dim = 3")
    with pytest.raises(trainer.DataError, match="from 0 to 4"):
        model.predict([[1, 5]])
    assert model.predict([[1, 4]]).shape == (1, 2, 3)


@pytest.mark.parametrize(
    "layer", ["rnn", "gru", "lstm | bidirectional = true", "lstm | integrate_bias = true"]
)
def test_recurrent_layers_need_no_copy_of_their_weights(load, tmp_path, layer):
    text = f"{START}[memory] | input_shape = 1:5:3 | unit = 4 | type = {layer}{OUT}"
    x, y = RANDOM.normal(size=(16, 5, 3)), RANDOM.normal(size=16)
    on_gpu, on_cpu = load(text), load(text, overrides={"model.device": "cpu"})
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*contiguous chunk")
        on_gpu.fit(x, y, out=tmp_path / "run", quiet=True)
    on_cpu.fit(x, y, quiet=True)
    np.testing.assert_allclose(
        trainer.load(tmp_path / "run").predict(x), on_cpu.predict(x), atol=1e-2
    )


def test_large_images_are_predicted_many_at_a_time(load):
    model = load(
        START + "[a] | type = conv2d | input_shape = 3:224:224 | filters = 64 | kernel_size = 1"
    )
    sizes = []
    model.module.a.register_forward_hook(lambda module, inputs, output: sizes.append(len(output)))
    model.predict(np.zeros((16, 3, 224, 224), np.float32))
    assert sizes == [16]

import numpy as np
import pytest
import torch

NET = """
[model] | loss = cross | batch_size = 8 | epochs = 4
[optimizer] | type = adam | learning_rate = 0.02
[x] | type = input | input_shape = 1:4:4
[conv] | type = conv2d | filters = 4 | kernel_size = 3 | clip_grad_by_norm = 1
[norm] | type = batch_normalization | activation = relu
[rows] | type = reshape | target_shape = 4:4
[memory] | type = lstm | unit = 4
[out] | type = fully_connected | unit = 2 | activation = softmax
"""
X = np.random.default_rng(0).normal(size=(32, 1, 4, 4))
Y = X.mean((1, 2, 3)) > 0


@pytest.mark.parametrize(
    ("precision", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.float16)]
)
def test_low_precision_follows_fp32_and_keeps_full_weights(precision, dtype, load):
    model, seen = load(NET, overrides={"model.precision": precision}), set()
    model.module.conv.register_forward_hook(lambda module, inputs, output: seen.add(output.dtype))
    losses = model.fit(X, Y, quiet=True).train_loss
    assert seen == {dtype}
    assert losses == pytest.approx(load(NET).fit(X, Y, quiet=True).train_loss, rel=0.02)
    assert {weight.dtype for weight in model.weights.values()} == {torch.float32}

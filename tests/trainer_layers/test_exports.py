import pytest

from tests.trainer_export.conftest import assert_agrees, exported, shuffled  # noqa: F401

MODERN = """
[x] | type = input | input_shape = 4:3:4
[depthwise] | type = conv2d | filters = 4 | groups = 4 | kernel_size = 3 | padding = same
[folded] | type = batch_normalization
[up] | type = conv2dtranspose | filters = 4 | groups = 2 | kernel_size = 1
[kept] | type = batch_normalization
[groups] | type = group_normalization | groups = 2
[rows] | type = reshape | target_shape = 6:8
[row_groups] | type = group_normalization | groups = 2
[rms] | type = rms_normalization
[attended] | type = multi_head_attention | input_layers = rms, rms, rms | num_heads = 2
rotary = true | causal = true | activation = tanh
[positive] | type = exp
[log] | type = log
[fixed] | type = stop_gradient
[drawn] | type = gaussian_sample | input_layers = fixed, rms
"""


@pytest.mark.parametrize("suffix", ["onnx", "py"])
def test_grouped_normalized_and_rotary_layers_export(shuffled, exported, suffix):  # noqa: F811
    assert exported(shuffled(MODERN), suffix).exists()

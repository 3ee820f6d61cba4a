"""A layer whose inputs don't fit names itself, what it reads, and the shapes and lines."""

import pytest

INPUTS = "[a] | type = input | input_shape = 2:4:6\n[b] | type = input | input_shape = 1:4:5\n"
A, B = "a (2:4:6, line 1)", "b (1:4:5, line 4)"


@pytest.mark.parametrize(
    ("layer", "reads", "message"),
    [
        ("addition", "a, b", f"cannot add {A} and {B}: the widths differ."),
        ("multiply", "b, a", "the channels differ. The larger one must come first."),
        ("subtract", "a, a, a", "subtract takes 2 inputs, not 3."),
        ("matmul", "a, b", "the second must be 2:6:N"),
        ("concat | axis = 3", "a, b", "on axis 3: the channels differ"),
        ("split | axis = 3 | split_number = 4", "a", "does not divide into 4 equal parts"),
        ("slice | axis = 2 | start_index = 2 | end_index = 6", "a", "at most 5"),
        ("gather | axis = 3", "b, a", "longer than the data on axis 3 only"),
        ("reshape | target_shape = 7:7", "a", f"cannot reshape {A} to 1:7:7: 48 values are not 49"),
        ("permute | direction = 1, 1, 2", "a", "each of 1, 2 and 3 once"),
        ("flatten | start_dimension = 3 | end_dimension = 2", "a", "is after end_dimension"),
        ("channel_shuffle | split_number = 3", "a", "do not divide by 3"),
        ("conv2d | filters = 1 | kernel_size = 5", "a", f"a window of 5x5 does not fit in {A}"),
        ("conv2d | filters = 1 | kernel_size = 1 | padding = causal", "a", "1, 2 or 4 numbers"),
        ("conv1d | filters = 1 | kernel_size = 1", "a", f"C:1:W, not 2:4:6. It reads {A}"),
        ("conv2dtranspose | filters = 1 | kernel_size = 1 | padding = 2", "a", "would be empty"),
        ("conv2d | filters = 3 | kernel_size = 1 | groups = 3", "a", f"the channels of {A}"),
        ("conv2dtranspose | filters = 3 | kernel_size = 1 | groups = 2", "a", "divide the filters"),
        ("group_normalization | groups = 2", "b", f"the 5 features of {B} do not divide"),
        ("gaussian_sample", "a, b", "needs a log variance of 2:4:6, not 1:4:5"),
        ("multi_head_attention | rotary = true", "b, b, b", "heads of an even width, not 5"),
        ("pooling2d | pooling = max", "a", 'needs the key "pool_size"'),
        ("pooling2d | pooling = global_max | stride = 2", "a", "no stride and no padding"),
        ("pooling2d | pooling = max | pool_size = 2 | padding = 2", "a", "smaller than pool_size"),
        ("embedding | in_dim = 2 | out_dim = 2", "b", "needs a row of ids"),
        ("gru | unit = 2", "a", f"needs a sequence of 1:T:F, not 2:4:6. It reads {A}"),
        ("rnncell | unit = 2", "b, b", "needs a first input of 1:1:5, not 1:4:5"),
        ("positional_encoding | max_timestep = 3", "b", f"{B} has more steps than max_timestep"),
        ("multi_head_attention | num_heads = 2", "b, b, b", "5 does not divide by 2 heads"),
        ("multi_head_attention", "b, b, b, b", "needs a mask of 1:4:4, not 1:4:5"),
        ("mol_attention | unit = 2 | mol_k = 2", "b, b, b", "needs a query of 1:1:5"),
    ],
)
def test_message(mistakes, layer, reads, message):
    said = mistakes(f"{INPUTS}[y] | input_layers = {reads} | type = {layer}")
    assert "[y] " in said
    assert message in said
    assert "\n" not in said

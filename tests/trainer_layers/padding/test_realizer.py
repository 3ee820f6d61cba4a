"""A padded model against the same layers without `pad_value`, run on each sample's real steps."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.trainer_export.conftest import assert_agrees, exported, shuffled  # noqa: F401

PAD, WIDTH = -1, 4
LENGTHS = (3, 6, 1, 4)
SELF = "input_layers = x, x, x | num_heads = 2"
COLUMNS = "[columns] | type = permute | direction = 3, 1, 2\n"
MODELS = {
    "dense": "[a] | type = fully_connected | unit = 3 | activation = softmax",
    "last state": "[a] | type = gru | unit = 3",
    "states": "[a] | type = rnn | unit = 3 | return_sequences = true",
    "both ways": "[a] | type = lstm | unit = 3 | bidirectional = true | return_sequences = true",
    "both ways unfused": "[a] | type = lstm | unit = 2 | bidirectional = true\n"
    "recurrent_activation = tanh",
    "attention": "[a] | type = attention | input_layers = x, x | causal_mask = true",
    "heads": f"[a] | type = multi_head_attention | {SELF} | rotary = true\n"
    "[b] | type = positional_encoding\n[c] | type = reduce_mean | axis = 2",
    "causal heads": f"[a] | type = multi_head_attention | {SELF} | causal = true\n"
    "return_attention_weight = before\n[b] | type = reduce_sum | axis = 2",
    "learned query": "[q] | type = weight | dim = 2:4\n"
    "[a] | type = multi_head_attention | input_layers = q, x, x | flatten = true",
    "convolution": f"{COLUMNS}[a] | type = conv1d | filters = 4 | kernel_size = 4\n"
    "padding = same\n[b] | type = batch_normalization\n[c] | type = group_normalization\n"
    "groups = 2 | activation = relu\n[d] | type = pooling2d | pooling = global_max",
    "image": "[a] | type = conv2d | filters = 2 | kernel_size = 3 | padding = same\n"
    "[b] | type = pooling2d | pooling = global_average",
    "distributed": "[a] | type = batch_normalization | distribute = true\n"
    "[b] | type = reshape | target_shape = 2:2 | distribute = true\n"
    "[c] | type = flatten | distribute = true\n[d] | type = layer_normalization | axis = 3",
    "log": "[a] | type = multiply | input_layers = x, x\n[b] | type = log",
}


def config(layers, steps, padded=True):
    pad = f" | pad_value = {PAD}" if padded else ""
    return f"[x] | type = input | input_shape = {steps}:{WIDTH}{pad}\n{layers}"


def samples(lengths=LENGTHS):
    generator = np.random.default_rng(0)
    return [generator.normal(size=(length, WIDTH)).astype("f4") for length in lengths]


def padded(sequences, steps):
    batch = np.full((len(sequences), steps, *sequences[0].shape[1:]), PAD, sequences[0].dtype)
    for row, sequence in zip(batch, sequences, strict=True):
        row[: len(sequence)] = sequence
    return batch


@pytest.mark.parametrize("name", MODELS)
def test_predictions_are_those_of_each_sample_alone(shuffled, name):  # noqa: F811
    predictions = shuffled(config(MODELS[name], 9)).predict(padded(samples(), 9))
    for sample, found in zip(samples(), predictions, strict=True):
        alone = shuffled(config(MODELS[name], len(sample), padded=False)).predict(sample[None])
        found = found.ravel()
        np.testing.assert_allclose(found[: alone.size], alone.ravel(), atol=1e-5)
        assert not found[alone.size :].any()


@pytest.mark.parametrize("name", MODELS)
def test_an_empty_sample_is_finite_and_the_same_in_any_company(shuffled, name):  # noqa: F811
    layers = f"[x] | type = fully_connected | unit = {WIDTH} | disable_bias = true\n{MODELS[name]}"
    module = shuffled(config(layers, 9).replace("[x]", "[data]", 1)).module
    batch = torch.from_numpy(padded(samples((0, 5)), 9))
    torch.testing.assert_close(module(batch)[:1], module(batch[:1]))
    for part in (batch, batch[:1]):
        module.train()(part).sum().backward()
    gradients = [weight.grad for weight in module.parameters()]
    assert all(x.isfinite().all() for x in [*gradients, *module.buffers()])


TAGGER = """
[model] | epochs = 2 | batch_size = 4 | loss = cross
[optimizer] | type = sgd | learning_rate = 0.5
[ids] | type = input | input_shape = {steps} | dtype = int64 | pad_value = -1
[words] | type = embedding | in_dim = 7 | out_dim = 4
[norm] | type = batch_normalization | distribute = {distribute}
[lstm] | type = lstm | unit = 3 | bidirectional = true | return_sequences = true
[tags] | type = fully_connected | unit = 3 | activation = softmax
"""


@pytest.mark.parametrize(("steps", "distribute"), [(10, False), (50, True)])
def test_training_is_pytorchs_on_the_unpadded_samples(load, steps, distribute):
    generator = np.random.default_rng(0)
    ids, tags = ([generator.integers(n, size=length) for length in LENGTHS] for n in (7, 3))
    model = load(TAGGER.format(steps=steps, distribute=distribute))
    weights = {n: w.clone().requires_grad_() for n, w in model.weights.items() if "runn" not in n}
    lstm = nn.LSTM(4, 3, bidirectional=True)
    own = {n: weights["lstm." + n.replace("_l0", "")] for n, _ in lstm.named_parameters()}
    optimizer, losses = torch.optim.SGD(weights.values(), 0.5), []
    for _ in range(2):
        words = weights["words.weight"][np.concatenate(ids)]
        scale, shift = weights["norm.weight"], weights["norm.bias"]
        words = nn.functional.batch_norm(words, None, None, scale, shift, True, eps=0.001)
        states = [torch.func.functional_call(lstm, own, x)[0] for x in words.split(LENGTHS)]
        logits = torch.cat(states) @ weights["tags.weight"].T + weights["tags.bias"]
        loss = nn.functional.cross_entropy(logits, torch.from_numpy(np.concatenate(tags)))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    history = model.fit(ids, tags)
    assert history["train_loss"] == pytest.approx(losses, rel=1e-5)
    torch.testing.assert_close({name: model.weights[name] for name in weights}, weights)


def test_layers_see_the_steps_of_the_longest_sample_only(load):
    module, seen = load(config(MODELS["dense"], 50)).module, []
    module.a.register_forward_hook(lambda _, inputs, output: seen.append(output.shape[2]))
    assert module(torch.from_numpy(padded(samples(), 50))).shape == (4, 50, 3)
    assert seen == [max(LENGTHS)]


def test_the_pad_value_before_a_real_step_is_data(shuffled):  # noqa: F811
    (sample,) = samples([3])
    sample[1] = PAD
    model = shuffled(config("[a] | type = reduce_mean | axis = 2", 5))
    np.testing.assert_allclose(model.predict(padded([sample], 5))[0], sample.mean(0), atol=1e-6)


def test_two_padded_inputs_and_learned_positions_meet(shuffled):  # noqa: F811
    def text(steps, memory_steps, pad):
        return f"""
        [x] | type = input | input_shape = {steps}:4 {pad}
        [memory] | type = input | input_shape = {memory_steps}:4 {pad}
        [places] | type = constant | value = {", ".join(map(str, range(steps)))}
        shape = {steps}:1
        [placed] | type = add | input_layers = x, places
        [a] | type = multi_head_attention | input_layers = placed, memory, memory
        """

    queries, memories = samples((2, 4)), samples((5, 3))
    model = shuffled(text(6, 7, "| pad_value = -1"))
    predictions = model.predict({"x": padded(queries, 6), "memory": padded(memories, 7)})
    for x, memory, found in zip(queries, memories, predictions, strict=True):
        alone = shuffled(text(len(x), len(memory), ""))
        expected = alone.predict({"x": x[None], "memory": memory[None]})[0]
        np.testing.assert_allclose(found[: len(x)], expected, atol=1e-5)


EXPORTED = f"""
[heads] | type = multi_head_attention | {SELF} | causal = true
[attended] | type = attention | input_layers = heads, x
[norm] | type = batch_normalization | distribute = true
[lstm] | type = lstm | unit = 2 | bidirectional = true | return_sequences = true
[last] | type = gru | unit = 2
[first] | type = rnn | unit = 2 | input_layers = lstm
[steps] | type = positional_encoding | input_layers = lstm
[mean] | type = reduce_mean | axis = 2 | input_layers = lstm
[source] | type = identity | input_layers = lstm
{MODELS["convolution"]}
"""


@pytest.mark.parametrize("suffix", ["onnx", "py"])
def test_a_masked_model_exports(shuffled, exported, suffix):  # noqa: F811
    pool = {"x": padded(samples((*LENGTHS, 0, 7)), 7)}
    assert exported(shuffled(config(EXPORTED, 7)), suffix, pool).exists()


@pytest.mark.parametrize(
    ("layers", "advice"),
    [
        ("[y] | type = flatten", "Reduce the steps first"),
        ("[y] | type = slice | axis = 2 | start_index = 1 | end_index = 2", "Reduce the steps"),
        ("[y] | type = layer_normalization | axis = 2, 3", "Reduce the steps first"),
        ("[y] | type = batch_normalization | axis = 2", "Use permute"),
        ("[y] | type = conv2d | filters = 1 | kernel_size = 3", "padding = same or causal"),
        ("[y] | type = pooling2d | pooling = max | pool_size = 2", "all steps at once"),
        (f"{COLUMNS}[y] | type = fully_connected | unit = 2", "Reduce the steps first"),
        (f"{COLUMNS}[y] | type = mse", "Use permute"),
        (
            f"[y] | type = multi_head_attention | {SELF} | return_attention_weight = after\n"
            "[z] | type = identity | input_layers = y(1)",
            "Only its first output",
        ),
        (
            "[y] | type = block | source = cell.ini | loop_for = 6 | input_is_sequence = in\n"
            "as_sequence = out",
            "Use rnn, gru or lstm",
        ),
    ],
)
def test_what_would_mix_padding_in_is_refused(write, mistakes, layers, advice):
    write("[in] | type = input\n[out] | type = fully_connected | unit = 2", "cell.ini")
    said = mistakes(config(layers, 6))
    assert "[y]" in said
    assert 'would mix the padding of "x" into its result' in said
    assert advice in said

from typing import get_args

import onnx

from trainer_export.onnx import fragments
from trainer_layers.activation import Function


def test_every_activation_and_cell_is_written_without_tracing(shuffled, exported, monkeypatch):
    traced, capture = [], fragments.capture
    monkeypatch.setattr(fragments, "capture", lambda parts: traced.extend(parts) or capture(parts))
    heads = [f"type = rnn | hidden_state_activation = {name}" for name in get_args(Function)]
    heads += [
        "type = gru | recurrent_activation = gelu | return_sequences = true",
        "type = gru | hidden_state_activation = elu | reset_after = false | integrate_bias = true",
        "type = lstm | recurrent_activation = softmax | disable_bias = true",
    ]
    sections = [f"[h{i}] | input_layers = x | unit = 2 | {keys}" for i, keys in enumerate(heads)]
    model = shuffled("\n".join(["[x] | type = input | input_shape = 1:3:2", *sections]))
    file = onnx.load(exported(model, "onnx"))
    assert "h0.weight_hh" in {tensor.name for tensor in file.graph.initializer}
    assert not any(part.tensors() for part in traced)

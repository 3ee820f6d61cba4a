"""Plugins' layers that declare traits, or come with a translation."""

import onnx
import pytest
import torch
from torch import nn

import trainer
from trainer.api import (
    Affine,
    BatchNorm,
    Layer,
    Mergeable,
    Recurrent,
    TrainingOnly,
    Translation,
)

BOTH_FORMATS = pytest.mark.parametrize("suffix", ["onnx", "py"])
INPUT = "[x] | type = input | input_shape = 2:3:4\n"


class Jitter(Layer):
    """Is for training only."""

    name = "jitter"

    def declared_traits(self, inputs):
        return [TrainingOnly()]

    def build(self, inputs):
        return nn.AlphaDropout()


class Amplified(nn.Conv2d):
    def forward(self, x):
        return self._conv_forward(x, self.weight * getattr(self, "gain", 1), self.bias)


class Mix(Layer):
    """Is affine, once its gain is merged."""

    name = "mix"
    gain: bool = False
    bias: bool = True

    def declared_traits(self, inputs):
        return [Mergeable(("gain",), self._merged) if self.gain else Affine(1, 0, "bias", (0,) * 4)]

    def _merged(self, weights):
        merged = dict(weights)
        return merged | {"weight": merged.pop("gain") * merged["weight"]}

    def build(self, inputs):
        module = Amplified(2, 2, 1, bias=self.bias)
        if self.gain:
            module.gain = nn.Parameter(torch.ones(1))
        return module


class Whiten(Layer):
    """A batch norm without a scale and a shift."""

    name = "whiten"

    def declared_traits(self, inputs):
        return [BatchNorm(1, 0.5, 0.1)]

    def build(self, inputs):
        module = nn.BatchNorm2d(2, eps=0.5, affine=False)
        module.num_batches_tracked = None
        return module


class Remember(nn.GRUCell):
    def forward(self, x):
        state = None
        for step in x[:, 0].unbind(1):
            state = super().forward(step, state)
        return state[:, None, None]


class Memory(Layer):
    """A GRU by another name."""

    name = "memory"

    def declared_traits(self, inputs):
        return [Recurrent("gru", 2, "tanh", "sigmoid", False, True, False)]

    def build(self, inputs):
        return Remember(4, 2)


class Capped(nn.Module):
    def __init__(self):
        super().__init__()
        self.limit, self.spare = nn.Parameter(torch.ones(4)), nn.Parameter(torch.ones(1))

    def forward(self, x):
        if (x < self.limit).all():
            return x / 2, -x
        return torch.minimum(x, self.limit) / 2, -x


class Cap(Layer):
    """Cannot be traced, and has two outputs."""

    name = "cap"

    def output_specs(self, inputs):
        return [*inputs, *inputs]

    def weight_shapes(self, inputs):
        return {"limit": (4,), "spare": (1,)}

    def build(self, inputs):
        return Capped()


class CapToOnnx(Translation):
    name = "onnx.cap"

    def translate(self, node, target):
        (x,) = target.inputs
        low = target.op("Min", x, target.weight("limit"))
        return target.op("Div", low, 2.0), target.op("Neg", x)


class CapToPython(Translation):
    name = "py.cap"

    def translate(self, node, target):
        (x,) = target.inputs
        low = target.variable("low", f"torch.minimum({x}, {target.weight('limit')})")
        return f"{low} / 2", f"-{x}"


class TracedLstm(Translation):
    name = "onnx.lstm"

    def translate(self, node, target):
        return None


class TooFew(Translation):
    name = "py.cap"

    def translate(self, node, target):
        return target.inputs[0]


LAYERS = [Jitter, Mix, Whiten, Memory, Cap]
CAPPED = f"""{INPUT}[a] | type = cap
[b] | type = cap | shared_from = a | input_layers = a(1)
[sum] | type = addition | input_layers = a(0), b(0), b(1)"""


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def test_declared_layers_are_dropped_merged_and_folded(shuffled, exported):
    layers = "[m] | type = mix | gain = 1 | bias = 0 | [j] | type = jitter | [w] | type = whiten"
    model = shuffled(INPUT + layers, plugins=LAYERS)
    assert operators(exported(model, "onnx")) == ["Conv"]
    exported(model, "py")


def test_a_declared_recurrent_layer_is_written_natively(shuffled, exported):
    text = "[x] | type = input | input_shape = 1:3:4 | [m] | type = memory"
    model = shuffled(text, plugins=LAYERS)
    assert "GRU" in operators(exported(model, "onnx"))
    assert "self.m = nn.GRU(4, 2, batch_first=True)" in exported(model, "py").read_text()


@BOTH_FORMATS
def test_a_translation_writes_what_cannot_be_traced(suffix, shuffled, exported):
    with pytest.raises(trainer.ConfigError, match='the layer "cap" cannot be exported'):
        exported(shuffled(CAPPED, plugins=LAYERS), suffix)
    exported(shuffled(CAPPED, plugins=[*LAYERS, CapToOnnx, CapToPython]), suffix)


def test_a_translated_layer_s_weights_are_read_back(shuffled, load, exported):
    model = shuffled(CAPPED, plugins=[*LAYERS, CapToPython])
    again = load(CAPPED, plugins=LAYERS, weights=exported(model, "py").with_suffix(".safetensors"))
    torch.testing.assert_close(again.weights, model.weights)


def test_a_plugin_s_translation_replaces_ours(shuffled, exported):
    text = "[x] | type = input | input_shape = 1:2:2 | [m] | type = lstm | unit = 2"
    model = shuffled(f"{text} | hidden_state_activation = relu", plugins=[TracedLstm])
    assert "LSTM" not in operators(exported(model, "onnx"))


def test_a_result_for_each_output_is_demanded(load, exported):
    with pytest.raises(trainer.ConfigError, match=r'\[a\] the translation "py.cap" must give'):
        exported(load(CAPPED, plugins=[*LAYERS, TooFew]), "py")

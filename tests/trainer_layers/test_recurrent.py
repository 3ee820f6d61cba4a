import pytest
import torch
from torch import nn
from torch.nn import functional

SEQUENCE, STEP, STATE = (1, 4, 3), (1, 1, 3), (1, 1, 2)


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(
    ("kind", "reference", "keys"),
    [("rnn", nn.RNN, {}), ("gru", nn.GRU, {}), ("lstm", nn.LSTM, {"bidirectional": True})],
)
def test_the_kernel_and_the_steps_are_pytorchs_layers(build, agree, kind, reference, keys, fused):
    module = build(kind, SEQUENCE, unit=2, return_sequences=True, **keys)
    assert module.kernel
    module.kernel = module.kernel if fused else None
    theirs = reference(3, 2, batch_first=True, **keys).double()

    def run(x):
        weights = {
            name.replace("_ih", "_ih_l0").replace("_hh", "_hh_l0"): weight
            for name, weight in module.named_parameters()
        }
        return torch.func.functional_call(theirs, weights, x[:, 0])[0][:, None]

    agree(module, run, SEQUENCE)


@pytest.mark.parametrize(
    ("name", "function"), [("swish", functional.silu), ("gelu", functional.gelu)]
)
def test_any_activation_works_in_an_rnn(build, agree, name, function):
    module = build("rnn", SEQUENCE, unit=2, hidden_state_activation=name, integrate_bias=True)

    def run(x):
        h = x.new_zeros(len(x), *STATE)
        for step in x.split(1, 2):
            h = function(step @ module.weight_ih.T + h @ module.weight_hh.T + module.bias_ih)
        return h

    agree(module, run, SEQUENCE)


def test_the_dropped_state_is_what_recurs(build):
    keys = {"hidden_state_activation": "none", "weight_initializer": "ones", "disable_bias": True}
    module = build("rnn", (1, 2, 1), unit=1, dropout_rate=0.5, return_sequences=True, **keys)
    x = torch.ones(200, 1, 2, 1)
    assert module(x).flatten(1).unique(dim=0).tolist() == [[0, 0], [0, 2], [2, 0], [2, 6]]
    assert module.eval()(x[:1]).flatten().tolist() == [1, 2]


def test_zoneout_keeps_old_values_in_training_and_is_an_lstmcell_otherwise(build):
    rates = {"hidden_state_zoneout_rate": 0.3, "cell_state_zoneout_rate": 0}
    module = build("zoneout_lstmcell", STEP, STATE, STATE, unit=2, **rates)
    plain = nn.LSTMCell(3, 2)
    plain.load_state_dict(module.state_dict())
    x, h, c = (torch.randn(3000, *shape) for shape in (STEP, STATE, STATE))
    new_h, new_c = (s[:, None, None] for s in plain(x.flatten(1), (h.flatten(1), c.flatten(1))))

    zoned_h, zoned_c = module(x, h, c)
    kept = zoned_h == h
    assert kept.float().mean() == pytest.approx(0.3, abs=0.02)
    torch.testing.assert_close((zoned_h[~kept], zoned_c), (new_h[~kept], new_c))
    torch.testing.assert_close(module.eval()(x, h, c), (new_h, new_c))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("kind", ["rnn", "gru", "lstm"])
def test_16_bits_work_on_any_cpu(build, kind, dtype):
    module, x = build(kind, SEQUENCE, unit=2).float(), torch.randn(5, *SEQUENCE)
    with torch.autocast("cpu", dtype):
        y = module(x).float()
    y.sum().backward()
    torch.testing.assert_close(y, module(x), rtol=0, atol=0.03)
    assert module.weight_hh.grad.any()

import pytest
import torch
from torch import nn

QUERY, MEMORY = (1, 3, 4), (1, 5, 4)


def test_a_causal_mask_applies_to_unequal_lengths_too(build, agree):
    def masked(query, value):
        later = torch.arange(5) > torch.arange(3)[:, None]
        return (query @ value.mT - 1e10 * later).softmax(-1) @ value

    agree(build("attention", QUERY, MEMORY, causal_mask=True), masked, QUERY, MEMORY)


@pytest.mark.parametrize("average", [True, False])
def test_several_heads_and_their_weights_are_pytorchs(build, agree, average):
    keys = {"return_attention_weight": "before", "average_attention_weight": average}
    module = build("multi_head_attention", QUERY, MEMORY, MEMORY, num_heads=2, **keys)
    theirs = nn.MultiheadAttention(4, 2, batch_first=True).double()

    def run(*inputs):
        parts = module.query, module.key, module.value
        weights = {
            "in_proj_weight": torch.cat([part.weight for part in parts]),
            "in_proj_bias": torch.cat([part.bias for part in parts]),
            "out_proj.weight": module.output.weight,
            "out_proj.bias": module.output.bias,
        }
        rows = tuple(x[:, 0] for x in inputs)
        y, scores = torch.func.functional_call(
            theirs, weights, rows, {"average_attn_weights": average}
        )
        return y[:, None], scores[:, None] if average else scores

    agree(module, run, QUERY, MEMORY, MEMORY)


@pytest.mark.parametrize("heads", [1, 2])
@pytest.mark.parametrize("returned", ["none", "before", "after"])
def test_attention_weights_are_dropped_in_training_only(build, heads, returned):
    keys = {"num_heads": heads, "dropout_rate": 0.5, "return_attention_weight": returned}
    module = build("multi_head_attention", *[QUERY] * 3, average_attention_weight=False, **keys)
    inputs = [torch.randn(8, *QUERY)] * 3
    assert not module(*inputs)[0].equal(module(*inputs)[0])
    if returned != "none":
        assert module(*inputs)[1].eq(0).any() == (returned == "after")
    assert module.eval()(*inputs)[0].equal(module(*inputs)[0])


def test_mol_attention_reads_no_value_past_the_length(build):
    shapes = [(1, 1, 4), MEMORY, (1, 1, 2)]
    module = build("mol_attention", *shapes, (1, 1, 1), unit=3, mol_k=2)
    query, value, state = (torch.randn(2, *shape) for shape in shapes)
    lengths = torch.tensor([2.0, 5.0]).reshape(2, 1, 1, 1)
    shortened = value.clone()
    shortened[0, :, 2:] = 0
    torch.testing.assert_close(
        module(query, value, state, lengths), module(query, shortened, state)
    )


@pytest.mark.parametrize("returned", ["none", "before"])
def test_rotary_positions_multiply_by_complex_phases_and_causal_hides_later_keys(
    build, agree, returned
):
    shapes = (1, 3, 8), (1, 5, 8), (1, 5, 8)
    keys = {"num_heads": 2, "rotary": True, "causal": True, "return_attention_weight": returned}
    module = build("multi_head_attention", *shapes, **keys)

    def turned(head):
        angles = torch.arange(head.shape[2])[:, None] * torch.tensor([1, 0.01], dtype=head.dtype)
        return torch.complex(head[..., :2], head[..., 2:]) * (1j * angles).exp()

    def formula(query, key, value):
        projected = module.query(query), module.key(key), module.value(value)
        heads, weights = [], []
        for q, k, v in zip(*(x.chunk(2, -1) for x in projected), strict=True):
            scores = (turned(q) @ turned(k).mH).real / 2
            later = torch.arange(5) > torch.arange(3)[:, None]
            weights.append(scores.masked_fill(later, -torch.inf).softmax(-1))
            heads.append(weights[-1] @ v)
        y = module.output(torch.cat(heads, -1))
        return y if returned == "none" else (y, sum(weights) / 2)

    agree(module, formula, *shapes)

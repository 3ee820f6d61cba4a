import pytest

from trainer.plugin.realizers import Rewrite
from trainer.testing import check_realizer

ROW = "[row] | type = input | input_shape = 4\n"
SEQUENCE = "[steps] | type = input | input_shape = 1:3:4\n"
DENSE = "[dense] | type = fully_connected | unit = 4"
CONV = "[conv] | type = conv2d | input_shape = 2:5:5 | filters = 3 | kernel_size = 2"
POOL = "[pool] | type = pooling2d | pooling = max | pool_size = 2"
BLOCK = "[part] | type = block | source = part.ini"
RECURRENT = BLOCK + " | recurrent_input = entry | recurrent_output = dense | as_sequence = dense"

SAMPLES = [
    ("activation", f"{ROW}{DENSE} | activation = tanh"),
    ("add_first_two", ROW + "[sum] | type = add | input_layers = row, row, row"),
    ("alias", ROW + BLOCK),
    ("backbone", ROW + "[part] | backbone = plain.ini"),
    ("backbone_names", ROW + "[one] | backbone = plain.ini | [two] | backbone = plain.ini"),
    ("block", ROW + BLOCK),
    ("block", f"{ROW}{RECURRENT} | loop_for = 3"),
    ("channels_last", f"{CONV} | activation = relu | {POOL}"),
    ("clip_grad_by_norm", f"{ROW}{DENSE} | clip_grad_by_norm = 1"),
    ("distribute", f"{SEQUENCE}{DENSE} | distribute = true | flatten = true"),
    ("drop_training_layers", f"{ROW}[drop] | type = dropout | dropout_rate = 0.5 | {DENSE}"),
    ("flatten", f"{SEQUENCE}{DENSE} | flatten = true"),
    ("fold_batch_norm", f"{ROW}{DENSE} | [norm] | type = batch_normalization"),
    ("freeze", f"{ROW}{DENSE} | freeze = true"),
    ("hints", f"{ROW}{DENSE} | packed = false"),
    ("input_shape", f"{DENSE} | input_shape = 2"),
    ("insert_block", ROW + BLOCK),
    ("loss", f"[Model] | loss = cross | {ROW}{DENSE} | activation = softmax"),
    ("merge_lora", f"{ROW}{DENSE} | lora_rank = 2"),
    ("model_clip_grad_by_norm", f"[Model] | clip_grad_by_norm = 1 | {ROW}{DENSE}"),
    ("multiout_copies", f"{ROW}[m] | type = multiout | [s] | type = add | input_layers = m, m(1)"),
    ("pool_before_relu", f"{CONV} | activation = relu | {POOL}"),
    ("pretrained", "[net] | type = pretrained | input_shape = 3:8:8 | model = tiny"),
    ("previous_input", ROW + DENSE),
    ("fast_products", "[a] | type = fully_connected | input_shape = 64 | unit = 64"),
    ("relu_in_place", f"{CONV} | activation = relu | {POOL}"),
    ("repeat", f"{ROW}{DENSE} | repeat = 3 | activation = relu"),
    (
        "shared_from",
        f"{ROW}{DENSE} | [two] | type = fully_connected | unit = 4 | shared_from = dense",
    ),
    ("stack", f"{ROW}{RECURRENT} | unroll_for = 3"),
    ("trainable", f"{ROW}{DENSE} | trainable = false"),
]


@pytest.mark.parametrize(("name", "config"), SAMPLES, ids=[name for name, _ in SAMPLES])
def test_realizer(registry, write, tmp_path, name, config):
    write("[entry] | type = input | " + DENSE, "part.ini")
    write(DENSE, "plain.ini")
    if name == "pretrained":
        from transformers import ResNetConfig

        ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1]).save_pretrained(
            tmp_path / "tiny"
        )
    check_realizer(registry.get(Rewrite, name), write(config))


def test_every_realizer_has_a_sample(registry):
    only_refuses = {"time_dist"}
    assert {name for name, _ in SAMPLES} | only_refuses == {
        r.name for r in registry.components(Rewrite)
    }

import random
import subprocess
import sys

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.api import Registry
from trainer.runs.opening import load_blueprint

X = "[x] | type = input | input_shape = 1:8:8\n"


@given(data=st.data())
def test_inferred_shapes_are_the_real_ones(data, models, load):
    model = load(data.draw(models))
    graph, seen = model.blueprint.graph, {}
    for node in graph.walk():
        model.layers.module_for(node).register_forward_hook(
            lambda module, inputs, output, name=node.name: seen.update({name: output})
        )
    model.module(torch.rand(3, *model.blueprint.inputs[0].shape))
    for node in graph.walk():
        outputs = seen[node.name] if isinstance(seen[node.name], tuple) else [seen[node.name]]
        assert [output.shape[1:] for output in outputs] == [s.shape for s in node.output_specs]
    assert {name: w.shape for name, w in model.weights.items()} == model.blueprint.weight_shapes


@settings(max_examples=25)
@given(data=st.data(), seed=st.integers())
def test_the_order_of_registration_changes_nothing(data, seed, models, write, registry):
    shuffle = random.Random(seed).sample
    plugins = [
        type(plugin)(
            f"p{rank}", components=tuple(shuffle(plugin.components, len(plugin.components)))
        )
        for rank, plugin in enumerate(shuffle(registry.plugins, len(registry.plugins)))
    ]
    path = write("[model] | loss = mse\n" + data.draw(models))
    assert load_blueprint(path, Registry(plugins)).graph == load_blueprint(path, registry).graph


def test_every_mistake_is_reported_at_once_and_in_order(mistakes):
    lines = mistakes(f"""
        [model] | epoch = 3 | loss = cross
        [optimizer] | type = adamm
        {X}
        [conv] | type = conv2d | filters = 16 | kernel_size = 3 | activaton = relu
        [skip] | type = conv2d | filters = 4 | kernel_size = 3 | input_layers = x
        [sum] | type = addition | input_layers = conv, skip
        [a] | type = fuly_connected | input_layers = x
        [b] | type = dropout | dropout_rate = lots | input_layers = skipp
    """).splitlines()
    assert [line.split("model.ini:")[1] for line in lines] == [
        '2: [model] unknown key "epoch". Did you mean "epochs"?',
        '5: [optimizer] unknown optimizer "adamm". Did you mean "adam"?',
        '14: [conv] unknown key "activaton". Did you mean "activation"?',
        "20: [sum] cannot add conv (16:6:6, line 10) and skip (4:6:6, line 15): "
        "the channels differ.",
        '24: [a] unknown type "fuly_connected". Did you mean "fully_connected"?',
        "28: [b] dropout_rate = lots: expected a number, with a point for decimals.",
        '29: [b] unknown layer "skipp". Did you mean "skip"?',
    ]


def test_a_cycle_shows_its_members(mistakes):
    text = X + "[a] | type = addition | input_layers = x, b\n[b] | type = sin"
    assert "[a] the layers form a cycle: a reads b reads a." in mistakes(text)


def test_an_output_that_is_not_there(mistakes):
    text = (
        X
        + "[s] | type = split | axis = 3 | split_number = 2\n[a] | type = sin | input_layers = s(2)"
    )
    assert 'reads s(2), but "s" has outputs 0 to 1' in mistakes(text)


def test_a_model_needs_an_input(mistakes):
    assert "has no input" in mistakes("[model] | epochs = 1")
    assert "has nothing to read" in mistakes("[a] | type = sin")


def test_a_loss_must_be_an_end(mistakes):
    assert 'a loss must be an end, but "b" reads it' in mistakes(
        X + "[a] | type = mse\n[b] | type = sin"
    )


def test_weights_beyond_the_machine_are_refused(mistakes):
    text = "[fc] | type = fully_connected | input_shape = 10000000 | unit = 10000000"
    assert "[fc] the weights need 400,000,040 MB" in mistakes(text)


def test_a_long_chain_needs_no_recursion(blueprint):
    chain = "".join(f"[l{i}] | type = sin | activation = relu\n" for i in range(3000))
    assert len(blueprint(X + chain).graph) == 6001


def test_checking_imports_neither_torch_nor_numpy(repository):
    code = (
        "import pathlib, sys; from trainer.cli.main import main\n"
        "assert not any(main(['check', str(p)]) for p in pathlib.Path('configs').glob('*.*'))\n"
        "assert not {'torch', 'numpy'} & sys.modules.keys()"
    )
    result = subprocess.run([sys.executable, "-c", code], cwd=repository, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()

import runpy
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import trainer

MODEL = """
    [image] | type = input | input_shape = 2:4:4
    [conv] | type = conv2d | filters = 3 | kernel_size = 2
    [norm] | type = batch_normalization | activation = relu | flatten = true
    [stage/memory] | type = lstm | unit = 4 | integrate_bias = true
    [a] | type = fully_connected | unit = 4 | lora_rank = 1
    [b] | type = fully_connected | unit = 4 | lora_rank = 1 | shared_from = a
"""


def test_it_has_torch_s_modules_under_the_sections_names(shuffled, exported):
    lines = [line.strip() for line in exported(shuffled(MODEL), "py").read_text().splitlines()]
    assert "self.conv = nn.Conv2d(2, 3, (2, 2))" in lines
    assert "self.stage_memory = nn.LSTM(27, 4, batch_first=True)" in lines
    assert lines.count("x = self.a(x)") == 2


def test_an_expression_of_inputs_with_long_names(shuffled, exported):
    name = "a_layer_with_a_rather_long_name"
    model = shuffled(
        f"[{name}] | type = fully_connected | unit = 2 | input_shape = 3 | ensemble = 3"
    )
    assert name in exported(model, "py").read_text()


def test_it_runs_without_trainer_from_any_folder(shuffled, exported, tmp_path):
    model = shuffled(MODEL)
    path = exported(model, "py")
    script = f"""
import runpy, sys, torch
sys.modules.update(trainer=None, trainer_layers=None, trainer_export=None)
print(*runpy.run_path({str(path)!r})["Model"]()(torch.ones(1, 2, 4, 4))[0].tolist())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path.parent)
    expected = model.predict(np.ones((1, 2, 4, 4)))[0]
    np.testing.assert_allclose(np.array(printed.split(), float), expected, atol=1e-5)


@pytest.mark.parametrize("suffix", ["py", "safetensors"])
def test_the_weights_can_be_read_back(suffix, shuffled, load, tmp_path):
    model = shuffled(MODEL)
    model.export(tmp_path / f"out.{suffix}")
    again = load(MODEL, weights=tmp_path / "out.safetensors")
    torch.testing.assert_close(again.weights, model.weights, rtol=0, atol=0)


def test_safetensors_has_the_model_s_names_and_a_shared_weight_once(shuffled, tmp_path):
    model = shuffled(MODEL)
    model.export(tmp_path / "out.safetensors")
    torch.testing.assert_close(load_file(tmp_path / "out.safetensors"), model.weights)


@pytest.mark.parametrize("names", ["[1]", '{"conv.weight": "absent"}', "{"])
def test_a_bad_table_of_names_is_refused(names, load, tmp_path):
    save_file({"a": torch.ones(1)}, tmp_path / "bad.safetensors", {"trainer.names": names})
    with pytest.raises(trainer.DataError, match="table of names"):
        load(MODEL, weights=tmp_path / "bad.safetensors")


def test_names_that_python_has_other_uses_for(shuffled, exported):
    names = ["class", "1st", "a.b", "a-b", "a_b", "forward", "torch", "self", "größe", "m²", "m2"]
    layers = "".join(f"[{name}] | type = fully_connected | unit = 2\n" for name in names)
    joined = f"[all] | type = concat | axis = 3 | input_layers = {', '.join(names)}"
    exported(shuffled(f"[x] | type = input | input_shape = 2\n{layers}{joined}"), "py")


def test_class_names_stay_text(load, write, tmp_path):
    classes = ["'''\\", '"""; raise SystemExit #', "né {0}"]
    quoted = ['"' + name.replace('"', '""') + '"' for name in classes]
    write("size,kind\n" + "".join(f"{i},{name}\n" for i, name in enumerate(quoted)), "data.csv")
    model = load("""
        [model] | loss = cross
        [train_set] | type = csv | path = data.csv | label = kind
        [x] | type = input | input_shape = 1
        [y] | type = fully_connected | unit = 3 | activation = softmax
    """)
    model.export(tmp_path / "out.py")
    assert sorted(runpy.run_path(str(tmp_path / "out.py"))["CLASSES"]) == sorted(classes)


def test_it_replaces_only_weights_that_are_not_lost_by_that(shuffled, load, tmp_path):
    text = "[x] | type = fully_connected | unit = 2 | input_shape = 2"
    model, other, weights = shuffled(text), load(text), tmp_path / "out.safetensors"
    model.export(weights)
    with pytest.raises(trainer.ConfigError, match=r"would replace .*out.safetensors"):
        other.export(tmp_path / "out.py")
    model.export(tmp_path / "out.py")
    other.export(tmp_path / "out.py")
    torch.testing.assert_close(load(text, weights=weights).weights, other.weights)

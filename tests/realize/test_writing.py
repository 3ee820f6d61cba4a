from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.realize.writing import write_config
from trainer.runs.opening import load_blueprint


def rewritten(blueprint, path):
    path.parent.mkdir(exist_ok=True)
    path.write_text(write_config(blueprint.config, path, blueprint.registry), "utf-8")
    return load_blueprint(path, blueprint.registry, strict=True)


def meaning(blueprint):
    return blueprint.settings, [(n.name, n.layer, n.inputs) for n in blueprint.graph.walk()]


@settings(max_examples=30)
@given(data=st.data())
def test_ini_to_toml_to_ini_keeps_the_graph(data, models, blueprint, tmp_path):
    first = blueprint("[model] | loss = mse\n" + data.draw(models))
    second = rewritten(first, tmp_path / "second.toml")
    assert meaning(first) == meaning(second) == meaning(rewritten(second, tmp_path / "third.ini"))


def test_paths_and_awkward_text_survive_a_move(blueprint, tmp_path):
    first = blueprint("""
        [train_set] | type = csv | path = "My #1 data.csv" | label = '["a, b; c"]'
        [x] | type = input | input_shape = 2
    """)
    second = rewritten(first, tmp_path / "elsewhere" / "second.toml")
    assert first.settings.data_sets["train_set"].label == ("a, b; c",)
    assert meaning(first) == meaning(second) == meaning(rewritten(second, tmp_path / "third.ini"))


def test_params_that_are_paths_survive_a_move(blueprint, write, tmp_path):
    write("[leaf] | type = sin", "leaves/wave.ini")
    write("[params] | file = none\n[in] | type = block | source = ${file}", "blocks/inner.ini")
    write(
        "[params] | in = . | kind = none\n"
        "[in] | type = block | source = inner.ini | params.file = ${in}/${kind}.ini",
        "blocks/outer.ini",
    )
    first = blueprint("""
        [x] | type = input | input_shape = 2
        [s] | type = block | source = blocks/outer.ini | params.in = leaves | params.kind = wave
    """)
    assert meaning(first) == meaning(rewritten(first, tmp_path / "elsewhere" / "second.toml"))


def test_convert_moves_a_files_own_path_params(cli, write, tmp_path):
    write("[leaf] | type = sin", "leaves/wave.ini")
    write("""
        [params] | folder = leaves | kind = leaves/wave
        [a] | type = block | input_shape = 2 | source = ${folder}/wave.ini
        [b] | type = block | source = ${kind}.ini
    """)
    (tmp_path / "elsewhere").mkdir()
    assert cli("convert", "model.ini", "elsewhere/model.toml").status == 0
    assert cli("check", "elsewhere/model.toml").status == 0

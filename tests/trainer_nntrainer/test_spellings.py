import pytest

from trainer.api import Diagnostics
from trainer_nntrainer.extension import NNTrainer

LAYERS = "\n[x] | type = input | input_shape = 3\n[out] | type = fully_connected | unit = 2\n"
SCHEDULER = "\n[LearningRateScheduler] | type = constant | learning_rate = 0.5"
OLDEST = (
    "[Model] | optimizer = Adam | learning_rate = 0.2 | decay_rate = 0.5 | decay_steps = 2 | "
    "beta1 = 0.7\n[DataSet] | TrainData = a.dat | ValidData = b.dat | BufferSize = 4" + LAYERS
)


def test_the_oldest_spellings_become_sections(blueprint, tmp_path):
    result = blueprint(OLDEST, strict=True)
    settings = result.settings
    assert (settings.optimizer.name, settings.optimizer.beta1) == ("adam", 0.7)
    assert settings.scheduler.rate(4) == pytest.approx(0.2 * 0.5**2)
    paths = {name: data_set.path for name, data_set in settings.data_sets.items()}
    assert paths == {"train_set": tmp_path / "a.dat", "valid_set": tmp_path / "b.dat"}
    assert NNTrainer.rewrite(result.config, Diagnostics(strict=True)) == result.config


def test_memory_swap_is_the_older_name_of_fsu(blueprint):
    keys = "memory_swap = true | memory_swap_path = swap | memory_swap_lookahead = 2"
    model = blueprint(f"[Model] | {keys}{LAYERS}", strict=True).config.section("model")
    assert model.values == {"fsu": "true", "fsu_path": "swap", "fsu_lookahead": "2"}


def test_overrides_reach_the_moved_sections(blueprint):
    overrides = {"optimizer.learning_rate": 0.4, "train_set.path": "/data/c.dat"}
    settings = blueprint(OLDEST, overrides=overrides).settings
    assert settings.scheduler.rate(0) == 0.4
    assert settings.data_sets["train_set"].path.name == "c.dat"


@pytest.mark.parametrize(("keys", "rate"), [("type = sgd", 0.0001), ("beta1 = 0.8", 0.001)])
def test_a_decay_starts_from_the_optimizers_default_rate(blueprint, keys, rate):
    text = f"[Optimizer] | {keys} | decay_rate = 0.1 | decay_steps = 1{LAYERS}"
    assert blueprint(text).settings.scheduler.rate(1) == pytest.approx(rate / 10)


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ("[Model] | learning_rate = 5", ':2: [model] "learning_rate" is ignored here'),
        ("[Model] | optimizer = sgd | beta1 = 0.5", ':3: [model] "beta1" is ignored by sgd'),
        ("[Model] | optimizer = sgd" + SCHEDULER, ":3: [learningratescheduler] this section is"),
        ("[Optimizer] | learning_rate = 1" + SCHEDULER, "since the scheduler sets the rate"),
        ("[Optimizer] | type = adamw | torch_ref = true", '"torch_ref" is ignored by adamw'),
        ("[DataSet] | TrainData = a | LabelData = b", ':3: [dataset] "labeldata" is ignored'),
        ("[DataSet] | TrainData = a\n[train_set] | type = file | path = b", "is a [train_set]"),
        ("[Model] | tensor_type = FP16", '"tensor_type" is ignored'),
        ("[Model] | fsu = true | memory_swap = false", ':3: [model] "memory_swap" is ignored'),
        ("[Model] | type = KNN", '"type" is ignored'),
    ],
)
def test_a_setting_without_effect_warns(doubts, settings, warning):
    assert warning in doubts(settings + LAYERS)[1]


@pytest.mark.parametrize(
    ("layer", "warning"),
    [
        ("type = flatten | target_shape = 2:1", '"target_shape" is ignored'),
        ("type = reshape | target_shape = 8:1:2:1", "batch size"),
        ("type = dropout | input_shape = 8 : 1 : 1 : 2", "batch size"),
        ("type = fully_connected | unit = 2 | lora_alpha = 2", "ignored without a lora_rank"),
        ("type = add | input_layers = out, out | input_shape = 1:2, 1:2", "their own shapes"),
        ("type = dropout | engine = gpu", '"engine" is ignored'),
        ("type = rnn | unit = 2 | bias_decay = 0.1\n[Optimizer] | type = adamw", "by adamw"),
    ],
)
def test_a_layer_key_without_effect_warns(doubts, layer, warning):
    result, said = doubts(f"{LAYERS}[last] | {layer}")
    assert warning in said
    assert result.outputs[-1].spec.size == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[Model] | optimizer = sgd\n[Optimizer] | type = sgd", "not in both"),
        ("[Optimizer] | decay_rate = 0.5", "decay_rate and decay_steps go together"),
        ("[Optimizer] | decay_steps = 5" + SCHEDULER, "cannot go with a scheduler"),
        ("[Model] | optimizer = adam | beta1 = 2", "[model] beta1 = 2: must be less"),
        ("[DataSet] | ValidData = a", 'needs the key "TrainData"'),
        ("[Model] | model_tensor_type = QINT8-FP16", "QINT8-FP16: not supported"),
        ("[y] | type = dropout | weight_dtype = FP16", "FP16: not supported"),
        ("[y] | type = cast | tensor_dtype = FP16", "FP16: not supported"),
        ("[y] | type = weight | dim = 2 | tensor_dtype = FP16", "not supported"),
        ("[y] | type = zoneout_lstmcell | unit = 2 | test = true", "not supported"),
        ("[y] | type = time_dist", "Set distribute = true"),
        ("[y] | type = gru | unit = 2 | max_timestep = 3", 'unknown key "max_timestep"'),
    ],
)
def test_refusals(mistakes, text, message):
    assert message in mistakes(LAYERS + text)


def test_hints_and_needless_keys_pass_even_when_strict(blueprint):
    text = (
        f"{LAYERS}[copy] | type = Output\n[memory] | type = lstm | unit = 2 | max_timestep = 1\n"
        "[sum] | type = add | input_layers = memory, copy(2) | inplace = true | name = other | "
        "inplace_direction = left | packed = true | print = false | loss_scale = 2"
    )
    graph = blueprint(text, strict=True).graph
    assert [node.type for node in graph][2:] == ["multiout", "lstm", "add"]
    assert len(graph["copy"].output_specs) == 3


def test_a_layer_may_be_called_dataset(blueprint):
    assert "dataset" in blueprint(f"{LAYERS}[dataset] | type = dropout").graph

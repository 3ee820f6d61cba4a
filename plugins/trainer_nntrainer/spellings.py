"""Turns NNTrainer's older and looser spellings into the ones that the other plugins declare."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from trainer.api import Config, Diagnostics, Section, as_items, as_text, normal_name
from trainer_nntrainer.layers import AddFirstTwo

_DEFAULT_RATES = {"sgd": 0.0001, "adam": 0.001, "adamw": 0.001}
_DECAY_KEYS = ("decay_rate", "decay_steps")
_ADAM_KEYS = ("beta1", "beta2", "epsilon")
_OPTIMIZER_KEYS = ("learning_rate", *_DECAY_KEYS, *_ADAM_KEYS)
_DATA_KEYS = {"traindata": "train_set", "validdata": "valid_set", "testdata": "test_set"}
_FSU_KEYS = {
    "memory_swap": "fsu",
    "memory_swap_path": "fsu_path",
    "memory_swap_lookahead": "fsu_lookahead",
}
_BUFFER_KEYS = ("buffersize", "buffer_size")
#: By type, the keys that only serve NNTrainer's bookkeeping.
_NEEDLESS_KEYS = {
    "lstm": ("max_timestep",),
    "zoneout_lstmcell": ("timestep", "max_timestep", "test"),
    "weight": ("weight_name", "tensor_dtype"),
}


def modernize(config: Config, diagnostics: Diagnostics) -> Config:
    for step in (_rename_hints, _move_data_sets, _move_optimizer, _complete_optimizer):
        config = step(config, diagnostics)
    return config.with_layers(*(_layer(section, diagnostics) for section in config.layers.values()))


def _rename_hints(config: Config, diagnostics: Diagnostics) -> Config:
    for old, new in _FSU_KEYS.items():
        model = config.section("model")
        if old not in model.values:
            continue
        if new in model.values:
            _warn_ignored(model, [old], f', since "{new}" is set', diagnostics)
        else:
            model = model.with_value(new, model.values[old], model.origin.locate(old))
        config = config.with_settings(model.without(old))
    return config


def _move_data_sets(config: Config, diagnostics: Diagnostics) -> Config:
    old = config.layers.get("dataset")
    if old is None or ("traindata" not in old.values and old.values.keys() & {"type", "backbone"}):
        return config
    config = replace(config, layers={n: s for n, s in config.layers.items() if s is not old})
    if old.origin.included_by:
        return config
    if "traindata" not in old.values:
        diagnostics.error('needs the key "TrainData".', old.origin)
    ignored = [key for key in old.values if key not in (*_DATA_KEYS, *_BUFFER_KEYS)]
    _warn_ignored(old, ignored, "", diagnostics)
    for key, name in _DATA_KEYS.items():
        if key in old.values and "type" in config.section(name).values:
            _warn_ignored(old, [key], f", since there is a [{name}]", diagnostics)
        elif key in old.values:
            section = Section(name, {"type": "file"}, old.origin)
            section = section.with_value("path", old.values[key], old.origin.locate(key))
            config = config.with_settings(_updated(section, config.section(name)))
    return config


def _move_optimizer(config: Config, diagnostics: Diagnostics) -> Config:
    model = config.section("model")
    keys = [key for key in _OPTIMIZER_KEYS if key in model.values]
    if not keys and "optimizer" not in model.values:
        return config
    config = config.with_settings(model.without("optimizer", *keys))
    if "optimizer" not in model.values:
        _warn_ignored(model, keys, " here. It belongs in [Optimizer]", diagnostics)
        return config
    if _is_in_file(config, "optimizer"):
        message = "name the optimizer here or in [Optimizer], not in both."
        diagnostics.error(message, model.origin, "optimizer")
        return config
    if _is_in_file(config, "scheduler"):
        message = 'this section is ignored, since [Model] has the key "optimizer".'
        diagnostics.warn(message, config.section("scheduler").origin)
        config = replace(
            config, settings={n: s for n, s in config.settings.items() if n != "scheduler"}
        )
    if normal_name(model.values["optimizer"]) == "sgd":
        _warn_ignored(model, [key for key in keys if key in _ADAM_KEYS], " by sgd", diagnostics)
        keys = [key for key in keys if key not in _ADAM_KEYS]
    moved = Section("optimizer", {key: model.values[key] for key in keys}, model.origin)
    moved = moved.with_value("type", model.values["optimizer"], model.origin.locate("optimizer"))
    return config.with_settings(_updated(moved, config.section("optimizer")))


def _complete_optimizer(config: Config, diagnostics: Diagnostics) -> Config:
    """The default type, and the rate in one place: the optimizer or the scheduler."""
    if "optimizer" not in config.settings:
        return config
    optimizer = config.settings["optimizer"]
    values = {"type": "adam", **optimizer.values}
    default_rate = _DEFAULT_RATES.get(normal_name(values["type"]))
    # To a plugin's optimizer these keys may mean something else.
    decay = {key: values.pop(key) for key in _DECAY_KEYS if key in values and default_rate}
    if "scheduler" in config.settings:
        for key in decay:
            diagnostics.error(f'"{key}" cannot go with a scheduler.', optimizer.origin, key)
        if values.pop("learning_rate", None) is not None:
            reason = ", since the scheduler sets the rate"
            _warn_ignored(optimizer, ["learning_rate"], reason, diagnostics)
    elif len(decay) == 1:
        message = "decay_rate and decay_steps go together."
        diagnostics.error(message, optimizer.origin, next(iter(decay)))
    elif decay:
        rate = values.pop("learning_rate", default_rate)
        schedule = {"type": "exponential", "learning_rate": rate, **decay}
        config = config.with_settings(Section("scheduler", schedule, optimizer.origin))
    return config.with_settings(replace(optimizer, values=values))


def _layer(section: Section, diagnostics: Diagnostics) -> Section:
    kind, values = normal_name(section.values.get("type", "")), section.values
    if kind == "output":
        section = replace(section, values={**values, "type": "multiout"})
    if kind == "add" and len(as_items(values.get("input_layers", []))) > 2:
        section = replace(section, values={**values, "type": AddFirstTwo.macro})
    if kind == "zoneout_lstmcell" and normal_name(values.get("test", False)) != "false":
        diagnostics.error("stored zoneout masks are not supported.", section.origin, "test")
    if kind == "weight" and normal_name(values.get("tensor_dtype", "fp32")) != "fp32":
        diagnostics.error(
            "types other than FP32 are not supported.", section.origin, "tensor_dtype"
        )
    for key, reason in _idle_keys(kind, values):
        _warn_ignored(section, [key], reason, diagnostics)
        section = section.without(key)
    section = section.without(*_NEEDLESS_KEYS.get(kind, ()))
    for key in ("input_shape", "target_shape") if kind == "reshape" else ("input_shape",):
        section = _without_batch_size(section, key, diagnostics)
    return section


def _idle_keys(kind: str, values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Those that NNTrainer accepts to no effect, each with the end of its warning."""
    if kind == "flatten" and "target_shape" in values:
        yield "target_shape", ". Use the type reshape"
    if kind == "fully_connected" and "lora_alpha" in values and "lora_rank" not in values:
        yield "lora_alpha", " without a lora_rank"
    shapes = as_items(values.get("input_shape", []))
    if "input_layers" in values and sum(":" in as_text(shape) for shape in shapes) > 1:
        yield "input_shape", ": the inputs have their own shapes"


def _without_batch_size(section: Section, key: str, diagnostics: Diagnostics) -> Section:
    items = as_items(section.values.get(key, []))
    numbers = [number.strip() for item in items for number in as_text(item).split(":")]
    if len(numbers) != 4 or not numbers[0].isdecimal():
        return section
    hint = " For a sequence of images, set time_steps." * (key == "input_shape")
    diagnostics.warn(
        f"the first of the four numbers in {key} is NNTrainer's batch size, and is ignored.{hint}",
        section.origin,
        key,
    )
    return replace(section, values={**section.values, key: ":".join(numbers[1:])})


def _is_in_file(config: Config, name: str) -> bool:
    """A section that only `--set` made has no line."""
    return config.section(name).origin.location.line is not None


def _updated(section: Section, changes: Section) -> Section:
    for key, value in changes.values.items():
        section = section.with_value(key, value, changes.origin.locate(key))
    return section


def _warn_ignored(
    section: Section, keys: Iterable[str], reason: str, diagnostics: Diagnostics
) -> None:
    for key in keys:
        diagnostics.warn(f'"{key}" is ignored{reason}.', section.origin, key)

"""Writes an INI file in NNTrainer's dialect, and the `.bin` file that goes with it."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trainer.api import Blueprint, Diagnostics, Scheduler, Weights, atomic_path, listing
from trainer_nntrainer.data_set import RawFile
from trainer_nntrainer.export import dialect, omissions
from trainer_nntrainer.export.dialect import Keys
from trainer_nntrainer.export.flat_model import FlatModel, flatten_model
from trainer_nntrainer.extension import NNTrainer
from trainer_nntrainer.order import input_order, label_order, node_order
from trainer_nntrainer.weights import bin_file
from trainer_nntrainer.weights.layout import slots_of

if TYPE_CHECKING:
    from trainer.api import Model

_HEADER = (
    "# NNTrainer 0.6. Load the .bin file of the same name: it has the weights and constants.\n\n"
)
_COPIED_KEYS = ("continue_train", "memory_optimization", "fsu", "fsu_lookahead", "loss_scale")


def write(model: "Model", path: Path, counters: tuple[int, int], diagnostics: Diagnostics) -> None:
    blueprint, flat = model.blueprint, flatten_model(model, diagnostics)
    names = _section_names(flat)
    left_out = [*omissions.of_settings(blueprint), *omissions.of_nodes(blueprint)]
    text = dialect.write_sections(
        {
            "Model": _model_keys(blueprint, flat, names, left_out, diagnostics),
            **_optimizer_sections(blueprint, left_out),
            **_data_sections(blueprint, path.absolute().parent, left_out),
            **_layer_sections(flat, names),
        }
    )
    if left_out:
        diagnostics.warn(
            f"left out of {path.name}, since NNTrainer has no way to say it: "
            f"{listing(left_out, 40)}. The predictions are the same without."
        )
    tensors = {
        f"{flat.graph[name].weight_key}.{weight}": tensor
        for name, weights in flat.weights.items()
        for weight, tensor in weights.items()
    }
    shapes = {n: {w: tuple(t.shape) for w, t in ts.items()} for n, ts in flat.weights.items()}
    slots = slots_of(flat.graph, lambda node: shapes.get(node.name, {}))
    with atomic_path(path) as config, atomic_path(path.with_suffix(".bin")) as weight_file:
        config.write_bytes((_HEADER + text).encode())
        bin_file.write(
            weight_file, slots, Weights(tensors, {}, *counters), blueprint, moments=False
        )


def _section_names(flat: FlatModel) -> dict[str, str]:
    """By node. Inputs and outputs choose first, so that they keep the names that users know."""
    names: dict[str, str] = {}
    supply = dialect.SectionNames()
    own_names = ((node.name, node.name) for node in flat.graph)
    for wanted, node in (*flat.inputs.items(), *flat.outputs.items(), *own_names):
        if node not in names:
            names[node] = supply.claim(wanted)
    return names


def _layer_sections(flat: FlatModel, names: Mapping[str, str]) -> dict[str, Keys]:
    members = Counter(flat.graph[name].weight_key for name in flat.weights)
    labels: dict[str, str] = {}
    sections: dict[str, Keys] = {}
    for node in flat.graph:
        keys: dict[str, Any] = {"type": node.type}
        if node.inputs:
            keys["input_layers"] = [str(r._replace(node=names[r.node])) for r in node.inputs]
        keys |= node.properties
        if node.name in flat.weights:
            # With the key on every member, NNTrainer builds them in any order.
            if members[node.weight_key] > 1:
                keys["shared_from"] = labels.setdefault(node.weight_key, names[node.name])
            if not node.trainable:
                keys["trainable"] = False
            if node.clip_norm:
                keys["clip_grad_by_norm"] = node.clip_norm
        sections[names[node.name]] = keys
    return sections


def _model_keys(
    blueprint: Blueprint,
    flat: FlatModel,
    names: Mapping[str, str],
    left_out: list[str],
    diagnostics: Diagnostics,
) -> Keys:
    settings, own = blueprint.settings.model, blueprint.settings.extension(NNTrainer)
    keys: dict[str, Any] = {"batch_size": settings.batch_size, "epochs": settings.epochs}
    if flat.loss:
        keys["loss"] = flat.loss
    if len(flat.inputs) > 1:
        ports = input_order(blueprint, own.input_layers)
        keys["input_layers"] = [names[flat.inputs[p.name]] for p in ports if p.name in flat.inputs]
    if labels := _label_layers(blueprint, flat, names):
        keys["label_layers"] = labels
    keys |= {key: getattr(own, key) for key in _COPIED_KEYS if key in own.model_fields_set}
    # A folder of this machine means nothing on the device.
    files = {"save_path": own.save_path, "save_best_path": own.save_best_path}
    for key, name in ((key, path.name) for key, path in files.items() if path):
        if dialect.can_spell(name):
            keys[key] = name
        else:
            left_out.append(f"{key} (for the characters in its name)")
    if own.fsu or own.fsu_lookahead:
        keys |= {"fsu_path": own.fsu_path} if dialect.can_spell(own.fsu_path) else {}
        message = "in a model built for training, fsu gives NNTrainer wrong results or a crash."
        diagnostics.warn(message, blueprint.config.section("model").origin, "fsu")
    return keys


def _label_layers(blueprint: Blueprint, flat: FlatModel, names: Mapping[str, str]) -> list[str]:
    """Nothing, if the written graph has the labels in the same order by itself."""
    ports = label_order(blueprint, blueprint.settings.extension(NNTrainer).label_layers)
    ends = [flat.outputs[port.name] for port in ports]
    by_default = [node.name for node in node_order(flat.graph) if node.name in ends]
    if ends == by_default or not all(port.task for port in ports):
        return []
    losses = {flat.outputs[port.name]: blueprint.graph[port.ref.node].type for port in ports}
    generated = [n.name for n in flat.graph if n.name in losses and n.type != losses[n.name]]
    return [
        f"{losses[end]}{generated.index(end)}" if end in generated else names[end] for end in ends
    ]


def _optimizer_sections(blueprint: Blueprint, left_out: list[str]) -> dict[str, Keys]:
    optimizer, scheduler = blueprint.settings.optimizer, blueprint.settings.scheduler
    if optimizer is None:
        return {}
    if optimizer.name not in dialect.OPTIMIZER_KEYS:
        left_out.append(f"the optimizer {optimizer.name}")
        return {}
    chosen = optimizer.model_dump(exclude_defaults=True, exclude={"learning_rate"})
    known = dialect.OPTIMIZER_KEYS[optimizer.name]
    left_out += [f"the optimizer's {key}" for key in chosen if key not in known]
    keys = {"type": optimizer.name, **{key: chosen[key] for key in known if key in chosen}}
    if scheduler and scheduler.name in dialect.SCHEDULERS:
        schedule = {"type": scheduler.name, **scheduler.model_dump()}
        return {"Optimizer": keys, "LearningRateScheduler": schedule}
    if scheduler:
        left_out.append(f"the scheduler {scheduler.name}")
    rate = optimizer.learning_rate
    if scheduler:
        follows_run = type(scheduler).rate is Scheduler.rate
        rate = getattr(scheduler, "learning_rate", rate) if follows_run else scheduler.rate(0)
    if round(rate, 6) == rate:  # NNTrainer rounds it so in [Optimizer], but not in a scheduler.
        return {"Optimizer": {**keys, "learning_rate": rate}}
    return {"Optimizer": keys, "LearningRateScheduler": {"type": "constant", "learning_rate": rate}}


def _data_sections(blueprint: Blueprint, folder: Path, left_out: list[str]) -> dict[str, Keys]:
    sections: dict[str, Keys] = {}
    folder = Path(os.path.normpath(folder))
    for name, data_set in blueprint.settings.data_sets.items():
        if not isinstance(data_set, RawFile):
            left_out.append(f"[{name}] of type {data_set.name}")
            continue
        path = data_set.path
        text = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
        if not (path.is_file() and dialect.can_spell(text)):
            reason = "for the characters in its path" if path.is_file() else "its file is missing"
            left_out.append(f"[{name}] ({reason})")
            continue
        buffer = data_set.model_dump(include={"buffer_size"}, exclude_unset=True)
        sections[name] = {"type": "file", "path": text, **buffer}
        if data_set.validation_split:
            left_out.append("validation_split")
    return sections

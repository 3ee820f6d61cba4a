"""Builds a model and gives it the weights that it starts from."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from torch import Tensor, nn

from trainer.errors import ConfigError, DataError, Problem, listing, warn
from trainer.executor.model import Model
from trainer.executor.network.upgrades import upgraded
from trainer.executor.runtime.faults import blaming
from trainer.executor.runtime.process_state import in_float32
from trainer.executor.runtime.tensor_files import read_tensors
from trainer.graph.graph import Node
from trainer.plugin.formats import WeightFormat
from trainer.plugin.training import Weights
from trainer.realize.blueprint import Blueprint
from trainer.runs import opening
from trainer.runs.folder import RunFolder
from trainer.runs.preprocessing import Preprocessing


@in_float32()
def start_model(
    blueprint: Blueprint,
    run: RunFolder | None,
    weights: Path | None,
    *,
    partial: bool,
    resuming: bool = False,
) -> Model:
    if run and resuming and not weights and run.checkpoint.exists():
        return Model(blueprint, Preprocessing.read(run.preprocessing))
    if run and not weights and not run.weights.exists():
        raise DataError(
            f"{run.path} has no {run.weights.name}. "
            f"Train its config with --resume --out {run.path}."
        )
    learnt = Preprocessing.read(run.preprocessing) if run else None
    if blueprint.awaits_data and weights and weights.is_dir() and not partial:
        # Weights for columns mean nothing without the bins and categories that they were made for.
        learnt = Preprocessing.read(RunFolder(weights).preprocessing)
        blueprint = blueprint.fitted_to(learnt.fitted)
    model = Model(blueprint, learnt)
    source = weights or (run and run.path)
    if run and weights and partial:
        _assign_all(model, _read(run.path, blueprint).tensors, run.path, partial=True)
    elif source is None or partial:
        _load_pretrained(model)
    if source:
        loaded = _read(source, blueprint)
        _assign_all(model, loaded.tensors, source, partial=partial)
        model.starting_point = replace(loaded, tensors={})
    model.weights_from = weights
    return model


def _assign_all(model: Model, loaded: Mapping[str, Tensor], source: Path, *, partial: bool) -> None:
    weights = model.weights
    weights |= {name: loaded[name] for name in _resizing(model, source) if name in loaded}
    fresh = [(n, _new_additions(n, n.weight_key, loaded)) for n in model.blueprint.graph.walk()]
    added = {f"{node.weight_key}.{name}" for node, names in fresh for name in names}
    wanted = {name: weight for name, weight in weights.items() if name not in added}
    names = _fitting_names(wanted, loaded, source, partial=partial)
    model.layers.assign({name: loaded[name] for name in names})
    for node, names in fresh:
        model.layers.restart_additions(node, names)


def _new_additions(node: Node, key: str, stored: Mapping[str, Tensor]) -> list[str]:
    """Those of reparametrizations, and optional ones, that the stored layer did not have."""
    optional = node.weight_shapes if node.layer.weights_are_optional else node.added_weights
    return [name for name in optional if f"{key}.{name}" not in stored]


def _resizing(model: Model, source: Path) -> list[str]:
    """The buffers that take any shape: they start empty, or as they did in the run `source`."""
    nodes = RunFolder(source).read_graph().values() if source.is_dir() else ()
    first_shapes = {f"{n['weight_key']}.{w}": s for n in nodes for w, s in n["weights"].items()}
    return [
        name
        for name, weight in model.layers.weights().items()
        if not isinstance(weight, nn.Parameter)
        and (weight.numel() == 0 or first_shapes.get(name) == list(weight.shape))
    ]


def _fitting_names(
    weights: Mapping[str, Tensor], loaded: Mapping[str, Tensor], source: Path, *, partial: bool
) -> list[str]:
    """Unless `partial`, all must fit."""
    misshapen = {
        name: f"{name} is {list(loaded[name].shape)}, not {list(weight.shape)}"
        for name, weight in weights.items()
        if name in loaded and loaded[name].shape != weight.shape
    }
    fitting = [name for name in weights if name in loaded and name not in misshapen]
    findings = {
        "missing": [name for name in weights if name not in loaded],
        "unused": [name for name in loaded if name not in weights],
        "misshapen": list(misshapen.values()),
    }
    report = "".join(
        f"\n  {what}: {listing(names, 40)}" for what, names in findings.items() if names
    )
    if report and not (partial and fitting):
        hint = "\nWith --partial, the weights that fit are loaded." if fitting else ""
        raise DataError(f"{source} does not fit the model.{report}{hint}")
    if report:
        warn(f"loaded {len(fitting)} of {len(weights)} weights from {source}.{report}")
    return fitting


def _read(path: Path, blueprint: Blueprint) -> Weights:
    if not path.exists():
        raise DataError(f"cannot read {path}: No such file or directory.")
    if path.is_dir():
        run = RunFolder(path)
        run.read_manifest()
        try:
            return upgraded(Weights(read_tensors(run.weights)[0]), blueprint)
        except DataError as error:
            hint = f" `trainer train {path} --resume` writes it anew from the checkpoint."
            raise DataError(f"{error}{hint}" if run.checkpoint.exists() else str(error)) from None
    file_format = blueprint.registry.for_file(WeightFormat, path)
    with blaming(file_format, blueprint):
        return upgraded(file_format().read(path, blueprint), blueprint)


def _load_pretrained(model: Model) -> None:
    blueprint, registry, weights = model.blueprint, model.blueprint.registry, model.layers.weights()

    @cache
    def tensors_in(path: Path, config: Path) -> Mapping[str, Tensor]:
        named = not path.is_file() or registry.for_file(WeightFormat, path).has_names
        return _read(path, blueprint if named else opening.load_blueprint(config, registry)).tensors

    @cache
    def has_our_names(path: Path, config: Path) -> bool:
        """Whether the weights are of a model with this block, and not of the block's own file."""
        stored = tensors_in(path, config)
        found = [
            (f"{source.key}.{name}" in stored, f"{node.weight_key}.{name}" in stored)
            for node in blueprint.graph.walk()
            if (source := node.weight_source) and (source.path, source.config) == (path, config)
            for name in node.weight_shapes
        ]
        return sum(ours - theirs for theirs, ours in found) > 0

    for node in blueprint.graph.walk():
        if node.weight_source is None or not node.weight_shapes:
            with blaming(type(node.layer), blueprint, node.origin):
                node.layer.load_pretrained(model.layers.module_for(node))
            model.layers.restart_additions(node, node.added_weights)
            continue
        path, key, config = node.weight_source
        try:
            stored = tensors_in(path, config)
            key = node.weight_key if has_our_names(path, config) else key
            fresh = _new_additions(node, key, stored)
            names = (name for name in node.weight_shapes if name not in fresh)
            wanted = {f"{key}.{name}": weights[f"{node.weight_key}.{name}"] for name in names}
            found = {name: stored[name] for name in wanted if name in stored}
            grown = {name: tensor for name, tensor in found.items() if not wanted[name].numel()}
            _fitting_names(wanted | grown, found, path, partial=False)
            model.layers.assign({node.weight_key + n[len(key) :]: t for n, t in found.items()})
            model.layers.restart_additions(node, fresh)
            if unused := [n for n in stored if n.startswith(f"{key}.") and n not in wanted]:
                message = f"{path} also has {listing(unused)}, which this layer does without."
                warn(Problem(f"{message} Was it trained with other keys?", node.origin))
        except DataError as error:
            raise ConfigError(str(error).partition("\nWith")[0], origin=node.origin) from None

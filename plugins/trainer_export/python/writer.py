"""Writes a PyTorch module and its weights, once they have been run."""

from pathlib import Path
from typing import Any

import torch

from trainer.api import Model, atomic_path
from trainer_export.checks import samples
from trainer_export.checks.agreement import check_outputs
from trainer_export.common import companions, weight_files
from trainer_export.common.tracing import as_tuple
from trainer_export.python.source import Source


def write(model: Model, path: Path, layout: str) -> None:
    inputs = samples.trial_inputs(model)
    # With its layers as they were trained, the weights are those that `--weights` reads back.
    copy = model.for_export(realize=False, tensor_format=layout)
    weights = path.with_suffix(".safetensors")
    weight_files.refuse_to_replace(weights, copy.weights)
    source = Source(copy)
    _try_out(
        source,
        path,
        copy,
        samples.relayout(inputs, samples.input_ports(model), copy.blueprint.inputs),
    )
    with atomic_path(path) as scratch:
        scratch.write_text(source.text, encoding="utf-8")
        weight_files.write(weights, source.members.tensors, source.members.own_names)
    companions.write_beside(model, path)


@torch.no_grad()
def _try_out(source: Source, path: Path, model: Model, inputs: samples.Batch) -> None:
    namespace: dict[str, Any] = {"__file__": str(path), "__name__": "exported"}
    exec(compile(source.text, path, "exec"), namespace)
    with torch.random.fork_rng(devices=[]):
        module = namespace["Model"](weights=None)
    module.load_state_dict(source.members.tensors)
    names = [port.name for port in model.blueprint.outputs]
    for batch in (inputs, [x[:1] for x in inputs]):
        found = as_tuple(module(*map(torch.tensor, batch)))
        check_outputs(names, samples.predict(model, batch), [result.numpy() for result in found])

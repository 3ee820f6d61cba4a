"""Trains, saves, opens and resumes a model with the layer in it, as a user's run would."""

import tempfile
import warnings
from pathlib import Path

import torch

from trainer.api import (
    Blueprint,
    InputLayer,
    Loss,
    Model,
    TrainerError,
    TrainerWarning,
    read_tensors,
)
from trainer_testing.isolation import require
from trainer_testing.layers.bench import SUBJECT, Bench, agree, run

#: In batches of two, which leaves a last one of a single sample.
_SAMPLES = 5


def check_training(bench: Bench, *, gradients: bool) -> None:
    if isinstance(bench.layer, InputLayer) and not bench.node.inputs:
        return  # The bench has no data in the shape that it reads.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", TrainerWarning)  # They would be about the made-up data.
        try:
            _compare_runs(bench, Path(folder), gradients)
        except (RuntimeError, TypeError, AttributeError, TrainerError) as error:
            raise AssertionError(f"a run with the layer fails: {error}") from error


def _compare_runs(bench: Bench, folder: Path, gradients: bool) -> None:
    short, whole = (bench.trainable_blueprint(epochs, gradients=gradients) for epochs in (1, 2))
    unbroken = _trained(bench, whole, folder / "unbroken")
    module = unbroken.layers.module_for(unbroken.blueprint.graph[SUBJECT])
    late = module.state_dict().keys() - bench.node.weight_shapes.keys()
    require(
        not late,
        f"the module gains {sorted(late)} while it trains, which a run would not save. Make each "
        "parameter and buffer in build.",
    )
    opened, batch = Model(unbroken.blueprint), bench.batch(_SAMPLES)
    opened.layers.assign(read_tensors(folder / "unbroken" / "weights.safetensors")[0])
    with torch.no_grad():
        same = not opened.blueprint.outputs or agree(
            run(unbroken.module, batch), run(opened.module, batch)
        )
    _trained(bench, short, folder / "resumed")
    resumed = _trained(bench, whole, folder / "resumed")
    require(
        same and agree(list(resumed.weights.values()), list(unbroken.weights.values())),
        "a run with the layer is another once it is opened or resumed. Keep all that changes in an "
        "nn.Parameter or a buffer, and draw random numbers from torch's default generator.",
    )


def _trained(bench: Bench, blueprint: Blueprint, out: Path) -> Model:
    model = Model(blueprint)
    x = {port.name: x for port, x in zip(blueprint.inputs, bench.inputs(_SAMPLES), strict=True)}
    y = {port.name: _labels(bench, port.shape) for port in blueprint.labels}
    model.fit(x, y or None, out=out, resume=True, quiet=True)
    return model


def _labels(bench: Bench, shape: tuple[int, ...]) -> torch.Tensor:
    if isinstance(bench.layer, Loss):
        return bench.labels(_SAMPLES)[0].reshape(_SAMPLES, *shape)
    labels = torch.zeros(_SAMPLES, *shape)
    labels[..., 0] = 1
    return labels

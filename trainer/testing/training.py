"""Trains, saves, opens and resumes a model with the layer in it, as a user's run would."""

import tempfile
import warnings
from pathlib import Path

import torch

from trainer.errors import TrainerError, TrainerWarning
from trainer.executor.model import Model
from trainer.executor.runtime.tensor_files import read_tensors
from trainer.graph.layers import InputLayer
from trainer.testing.bench import SUBJECT, Bench, agree, run
from trainer.testing.isolation import require

#: In batches of two, which leaves a last one of a single sample.
_SAMPLES = 5


def check_training(bench: Bench) -> None:
    if isinstance(bench.layer, InputLayer) and not bench.node.inputs:
        return  # The bench has no data in the shape that it reads.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", TrainerWarning)  # They would be about the made-up data.
        try:
            _compare_runs(bench, Path(folder))
        except (RuntimeError, TypeError, AttributeError, TrainerError) as error:
            raise AssertionError(f"a run with the layer fails: {error}") from error


def _compare_runs(bench: Bench, folder: Path) -> None:
    unbroken = _trained(bench, folder / "unbroken", epochs=2)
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
        same = agree(run(unbroken.module, batch), run(opened.module, batch))
    _trained(bench, folder / "resumed", epochs=1)
    resumed = _trained(bench, folder / "resumed", epochs=2)
    require(
        same and agree(*([w.to_dense() for w in m.weights.values()] for m in (resumed, unbroken))),
        "a run with the layer is another once it is opened or resumed. Keep all that changes in an "
        "nn.Parameter or a buffer, and draw random numbers from torch's default generator.",
    )


def _trained(bench: Bench, out: Path, epochs: int) -> Model:
    model = Model(bench.trainable_blueprint(epochs))
    ports = model.blueprint.inputs
    x = {port.name: values for port, values in zip(ports, bench.batch(_SAMPLES), strict=True)}
    y = {port.name: torch.zeros(_SAMPLES, *port.shape) for port in model.blueprint.outputs}
    for labels in y.values():
        labels[..., 0] = 1
    model.fit(x, y, out=out, resume=True, quiet=True)
    return model

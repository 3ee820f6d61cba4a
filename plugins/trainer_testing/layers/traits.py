"""Tests the traits that a layer declares, since other plugins act on them unseen."""

from torch import Tensor

from trainer.api import AddsLoss, AlongAxes, TrainingOnly
from trainer_testing.isolation import require
from trainer_testing.layers.bench import Bench, agree, run

_SAMPLES = 4


def check_traits(bench: Bench) -> None:
    for trait in bench.layer.declared_traits(bench.node.input_specs):
        if isinstance(trait, TrainingOnly):
            _check_training_only(bench)
        elif isinstance(trait, AlongAxes):
            _check_along_axes(bench, trait)
        elif isinstance(trait, AddsLoss):
            _check_adds_loss(bench, trait)


def _check_training_only(bench: Bench) -> None:
    module, batch = bench.build(), bench.batch(_SAMPLES)
    run(module.train(), batch)  # Moves any statistics.
    require(
        agree(run(module.eval(), batch)[:1], batch[:1]),
        "the layer declares TrainingOnly, but changes its input in inference.",
    )


def _check_adds_loss(bench: Bench, trait: AddsLoss) -> None:
    outputs = dict(enumerate(bench.node.output_specs))
    require(
        trait.output in outputs and "float" in outputs[trait.output].dtype,
        f"the layer declares {trait}, but has no such output of floats.",
    )


def _check_along_axes(bench: Bench, trait: AlongAxes) -> None:
    batch = bench.batch(_SAMPLES)
    output = run(bench.build(), batch)[0]
    claim = f"the layer declares {trait}"
    require(output.dim() == batch[0].dim(), f"{claim}, but changes the number of axes.")
    for axis in sorted(set(range(output.dim())) - {axis % output.dim() for axis in trait.axes}):
        length = output.shape[axis]
        require(batch[0].shape[axis] in (1, length), f"{claim}, but resizes axis {axis}.")
        require(
            length == 1 or not _mixes(bench, axis, length),
            f"{claim}, but mixes values along axis {axis}.",
        )


def _mixes(bench: Bench, axis: int, length: int) -> bool:
    """Whether other values at one end of the axis change the output anywhere else along it."""
    batch, others = bench.batch(_SAMPLES), [x[1:] for x in bench.batch(_SAMPLES + 1)]

    def rest(inputs: list[Tensor], end: int, training: bool) -> Tensor:
        output = run(bench.build().train(training), inputs)[0]
        return output.narrow(axis, 0 if end else 1, length - 1)

    for end in (0, length - 1):
        changed = [
            x.select_scatter(other.select(axis, end), axis, end)
            if x.shape[axis : axis + 1] == (length,)
            else x
            for x, other in zip(batch, others, strict=True)
        ]
        for training in (False, True):
            if not agree([rest(batch, end, training)], [rest(changed, end, training)]):
                return True
    return False

"""Holds a layer to what it declares."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from trainer.api import AddsLoss, InputLayer, Layer, Loss, Model, TensorSpec
from trainer_testing.isolation import PluginSource, isolated_registry, refusals_fail, require
from trainer_testing.layers.bench import SUBJECT, Bench, Input, agree, run
from trainer_testing.layers.gradients import check_gradients
from trainer_testing.layers.losses import check_loss
from trainer_testing.layers.training import check_training
from trainer_testing.layers.traits import check_traits

_BATCH_SIZES = (1, 2, 5)
_SAMPLES, _STEPS = 4, 3


def check_layer(
    layer: type[Layer],
    *inputs: Input,
    keys: Mapping[str, Any] | None = None,
    plugins: Iterable[PluginSource] = (),
    gradients: bool = True,
    dtypes: Sequence[str] = (),
    labels: Tensor | None = None,
) -> None:
    """Check a layer's shapes, gradients, saved weights and claims, `distribute`, and a run.

    Args:
        inputs: For each input, a sample's shape such as `"1:1:4"`. Where random normal values
            won't do, give a batch to draw samples from; one of integers gets no gradient.
        keys: The section's keys.
        plugins: What else the layer needs, beside trainer's own plugins.
        gradients: False for a layer whose gradient is, on purpose, not its derivative.
        dtypes: For each input, the element type that the layer is given. By default `float32`.
        labels: For a loss, a batch to draw labels from, where one-hot rows won't do.
    """
    require(len(dtypes) in (0, len(inputs)), "dtypes needs one element type for each input.")
    registry = isolated_registry(*plugins, layer)
    with torch.random.fork_rng(devices=[]), refusals_fail(f'the layer "{layer.name}" is refused'):
        bench = Bench(layer, inputs, keys or {}, registry, dtypes, labels)
        if bench.batch(1):  # A loss need not predict anything.
            _check_module(bench)
        if isinstance(bench.layer, Loss):
            check_loss(bench, bench.layer)
        elif inputs and not isinstance(bench.layer, InputLayer):
            _check_distributed(bench)
        if gradients:
            check_gradients(bench)
        check_training(bench, gradients=gradients)


def _check_module(bench: Bench) -> None:
    _check_shapes(bench)
    _check_inputs_survive(bench)
    _check_save_and_load(bench)
    _check_promises(bench)
    check_traits(bench)
    if bench.layer.takes_any_strides:
        _check_strides(bench)


def _check_shapes(bench: Bench) -> None:
    module, node = bench.build(), bench.node
    require(isinstance(module, nn.Module), "build must return an nn.Module.")
    for training in (False, True):
        for size in _BATCH_SIZES:
            outputs = run(module.train(training), bench.batch(size))
            real = [(len(output), _spec_of(output)) for output in outputs]
            declared = [(size, spec) for spec in node.output_specs]
            require(
                real == declared,
                f"output_specs declares {_shapes(declared)} for a batch of {size}, but the "
                f"module gives {_shapes(real)}.",
            )
            require(
                all(output.isfinite().all() for output in outputs),
                "the output has NaN or infinity. If the inputs must lie in a range, give a batch "
                "of examples instead of a shape.",
            )
    weights = {name: tuple(tensor.shape) for name, tensor in bench.build().state_dict().items()}
    require(
        weights == dict(node.weight_shapes),
        f"weight_shapes declares {dict(node.weight_shapes)}, but the module has {weights}.",
    )


def _check_inputs_survive(bench: Bench) -> None:
    batch = bench.batch(_SAMPLES)
    with torch.no_grad():
        bench.build()(*batch)
    footprint = bench.layer.footprint(bench.node.input_specs, bench.node.output_specs)
    require(
        footprint.reuses_input or agree(batch, bench.batch(_SAMPLES)),
        "the module overwrites its input, which other layers may still read.",
    )


def _check_save_and_load(bench: Bench) -> None:
    saved, loaded, batch = bench.build(seed=1), bench.build(seed=2), bench.batch(_SAMPLES)
    run(saved.train(), batch)  # Moves any statistics.
    state = saved.state_dict()
    for name, buffer in loaded.named_buffers():
        if name in state:  # A run lets a buffer change its size.
            buffer.data = buffer.new_empty(state[name].shape)
    loaded.load_state_dict(state)
    require(
        agree(run(saved.eval(), batch), run(loaded.eval(), batch)),
        "a module that loads another's state_dict gives other outputs. Keep every tensor in an "
        "nn.Parameter or a buffer.",
    )


def _check_promises(bench: Bench) -> None:
    """The executor caches and slices on the strength of these."""
    layer, batch = bench.layer, bench.batch(_SAMPLES)

    def is_repeatable(module: nn.Module) -> bool:
        before = [tensor.clone() for tensor in module.state_dict().values()]
        same = agree(run(module, batch, seed=1), run(module, batch, seed=2))
        return same and agree(before, list(module.state_dict().values()))

    def is_per_sample(module: nn.Module) -> bool:
        others = [
            torch.cat([x[:1], y]) for x, y in zip(batch, bench.batch(_SAMPLES - 1), strict=True)
        ]
        first, second = ([output[:1] for output in run(module, b)] for b in (batch, others))
        return agree(first, second)

    training, inference = bench.build().train(), bench.build().eval()
    require(
        not layer.deterministic or is_repeatable(training),
        "the layer claims to be deterministic, as a PureLayer does, but two calls differ.",
    )
    require(
        not layer.per_sample or (is_per_sample(training) and is_per_sample(inference)),
        "the layer claims to be per_sample, as a PureLayer does, but a sample's output depends "
        "on the rest of the batch.",
    )
    require(
        not layer.pure_in_inference or (is_repeatable(inference) and is_per_sample(inference)),
        "the layer claims to be pure_in_inference, but is not.",
    )


def _check_strides(bench: Bench) -> None:
    module, batch = bench.build().eval(), bench.batch(_SAMPLES)
    scattered = [x.movedim(1, -1).contiguous().movedim(-1, 1) for x in batch]
    complaint = "the layer claims that it takes_any_strides, but does not."
    try:
        require(agree(run(module, batch), run(module, scattered)), complaint)
    except RuntimeError as error:
        raise AssertionError(f"{complaint} {error}") from error


def _check_distributed(bench: Bench) -> None:
    if any(len(spec.shape) != 3 for spec in bench.node.input_specs):
        return  # Only steps of C:H:W can be distributed.
    if bench.node.trait(AddsLoss):
        return  # No loss can be.
    model, module = Model(bench.distributed_blueprint(_STEPS)), bench.build().eval()
    module.load_state_dict(
        {name.removeprefix(f"{SUBJECT}."): tensor for name, tensor in model.weights.items()}
    )
    sequences = [x.unflatten(0, (2, _STEPS)) for x in bench.batch(2 * _STEPS)]
    steps = [run(module, [x[:, step] for x in sequences]) for step in range(_STEPS)]
    expected = [torch.stack(column, dim=1).flatten() for column in zip(*steps, strict=True)]
    repeats = agree(steps[0], run(module, [x[:, 0] for x in sequences], seed=1))
    require(
        not repeats or agree([y.flatten() for y in run(model.module, sequences)], expected),
        "with distribute = true the layer differs from a loop over the time steps. Does it mix "
        "the samples of a batch in inference?",
    )


def _spec_of(batch: Tensor) -> TensorSpec:
    return TensorSpec(batch.shape[1:], str(batch.dtype).removeprefix("torch."))


def _shapes(outputs: Sequence[tuple[int, TensorSpec]]) -> str:
    return ", ".join(f"{[size, *spec.shape]} {spec.dtype}" for size, spec in outputs)

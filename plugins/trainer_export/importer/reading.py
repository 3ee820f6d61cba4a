"""Makes a config of a file, for one way to read its inputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trainer.api import Config, DataError, Location, Registry, suggest
from trainer_export.checks.samples import Array
from trainer_export.importer.draft.sections import as_config
from trainer_export.importer.draft.steps import Draft, Shape, Step, Unsupported
from trainer_export.importer.draft.tidying import tidied
from trainer_export.importer.draft.values import Operand, Value, arranged, as_chw, numbered
from trainer_export.importer.rules.target import Imitation
from trainer_export.importer.sources.source import Input, Source
from trainer_export.importer.walking import Walk


@dataclass(frozen=True)
class Reading:
    #: Of each input, as the file is run.
    shapes: Sequence[Shape]
    #: How many samples those hold, along their first axis.
    batch: int
    layout: str

    def one_sample(self, shape: Shape) -> Shape:
        return shape if self.batch == 1 else (1, *shape[1:])


@dataclass(frozen=True)
class Imported:
    reading: Reading
    config: Config
    weights: Mapping[str, Array]
    #: For each input of the config, the index of the file's. Those that nothing reads are left out.
    inputs: Sequence[int]


def input_shapes(source: Source, given: Mapping[str, Shape]) -> list[Shape]:
    """`given` has a shape with or without the batch, by an input's name or, for the only, none."""
    names = [each.name for each in source.inputs]
    for name in given.keys() - {*names, *[""] * (len(names) == 1)}:
        hint = suggest(name, names) or f" Its inputs are {', '.join(names)}."
        raise DataError(f'--shape: {source.path} has no input "{name}".{hint}')
    return [_shape_of(each, given.get(each.name) or given.get("")) for each in source.inputs]


def _shape_of(given: Input, sample: Shape | None) -> Shape:
    shape = list(given.shape)
    batch_axis = 1 if shape[1:2] == [None] and shape[0] is not None else 0
    if sample and len(sample) == len(shape) - 1:
        sample = (*sample[:batch_axis], shape[batch_axis] or 1, *sample[batch_axis:])
    if sample:
        fits = all(length in (None, n) for length, n in zip(shape, sample, strict=False))
        if len(sample) != len(shape) or not fits:
            raise DataError(f'--shape does not fit "{given.name}", which is {spelt(shape)}.')
        return sample
    if any(length is None for axis, length in enumerate(shape) if axis != batch_axis):
        lengths = spelt([length for axis, length in enumerate(shape) if axis != batch_axis])
        raise DataError(
            f'the input "{given.name}" has no fixed size. Add --shape {given.name}={lengths}.'
        )
    return tuple(length or 1 for length in shape)


def spelt(shape: Sequence[int | None]) -> str:
    return ":".join(str(length or "N") for length in shape)


def translated(
    source: Source, reading: Reading, registry: Registry, imitates: Imitation = "nothing"
) -> Imported:
    draft = Draft(registry)
    try:
        pairs = zip(source.inputs, reading.shapes, strict=True)
        inputs = [_input(draft, given.name, reading.one_sample(s), reading) for given, s in pairs]
        entries = [step for step in draft.steps if step.type == "input"]
        results = Walk(source, draft, reading.batch, imitates).run(source.flow, inputs)
        ends = [_output(draft, result, reading) for result in results]
    except Unsupported as error:
        raise DataError(f"{source.path} cannot be imported: it has {error}.") from None
    if (
        len(ends) > 1 or ends[0].type == "input"
    ):  # A model's outputs are its unread layers, in order.
        named = zip(ends, source.flow.outputs, strict=True)
        ends = [Step("identity", {}, [end], end.shape, label=name) for end, name in named]
        draft.steps += ends
    steps, _ = tidied(draft, ends)
    settings = {"tensor_format": "NHWC"} if reading.layout == "NHWC" else {}
    config, weights = as_config(steps, settings, Location(str(source.path)))
    return Imported(reading, config, weights, [i for i, x in enumerate(entries) if x in steps])


def _input(draft: Draft, name: str, shape: Shape, reading: Reading) -> Value:
    lengths = list(shape)
    if 1 in lengths[:2]:
        lengths.remove(1)
    lengths, cells = lengths or [1], numbered(shape)
    if len(lengths) > 4:
        raise Unsupported(f'an input "{name}" with more than four axes for a sample')
    if reading.layout == "NHWC" and len(lengths) >= 3:
        lengths = [*lengths[:-3], lengths[-1], *lengths[-3:-1]]
        cells = np.moveaxis(numbered(tuple(lengths)), -3, -1).reshape(shape)
    steps = {"time_steps": lengths[0]} if len(lengths) == 4 else {}
    step = draft.add("input", input_shape=lengths[-3:], **steps)
    step.label = name
    if steps:
        step = draft.add("reshape", step, target_shape=[math.prod(lengths[:2]), *lengths[2:]])
    return Value(step, cells)


def _output(draft: Draft, x: Operand, reading: Reading) -> Step:
    if not isinstance(x, Value):
        raise Unsupported("an output that does not depend on its inputs")
    if reading.layout == "NHWC" and x.ndim >= 4:
        x = Value(x.step, np.moveaxis(x.cells.reshape(as_chw(x.shape)), -1, 0))
    elif reading.layout == "NHWC":  # With one channel, it is the same in both layouts.
        return arranged(draft, x, (1, x.size // (1, *x.shape)[-1], (1, *x.shape)[-1]))
    return arranged(draft, x)

"""Samples that have been checked against the model."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from trainer.errors import DataError, listing, suggest
from trainer.executor.data import columns
from trainer.executor.data.columns import Array, TensorColumn
from trainer.executor.data.padding import check_lengths, padded
from trainer.executor.data.streams import StreamStart
from trainer.executor.data.weighting import Weighting
from trainer.plugin.batches import Batch
from trainer.plugin.columns import Exhibit
from trainer.plugin.data import Column, Port, Samples
from trainer.realize.blueprint import Blueprint

_CHECKED_ROWS = 64
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Feed:
    """Some rows of columns. It is a batch that has yet to be loaded: a slice of it is a `Batch`."""

    inputs: Mapping[str, TensorColumn]
    labels: Mapping[str, TensorColumn]
    rows: Tensor
    device: torch.device
    #: The weights of the terms, if they are known; or else those of the samples, and the rule.
    weights: Mapping[str, TensorColumn] = field(default_factory=dict)
    sample_weights: TensorColumn | None = None
    weighting: Weighting | None = None
    #: For a stream, whose first samples these are: the pieces of each pass.
    stream: Callable[[int], Iterator[Batch]] | None = None
    #: As in `Samples`.
    baselines: Mapping[str, Column] = field(default_factory=dict)
    error_scales: Column | None = None
    exhibits: Callable[[int], Sequence[Exhibit]] | None = None

    def __len__(self) -> int:
        return self.rows.shape[0]

    def __getitem__(self, samples: slice) -> Batch:
        rows, device = self.rows[samples], self.device
        sides = self.inputs, self.labels, self.weights
        batch = Batch(*({n: c.take(rows, device) for n, c in side.items()} for side in sides))
        if self.weighting is None:
            return batch
        weights = self.sample_weights.take(rows, device) if self.sample_weights else None
        return self.weighting(batch, weights)

    @property
    def columns(self) -> list[TensorColumn]:
        stored = [*self.inputs.values(), *self.labels.values(), *self.weights.values()]
        return [*stored, self.sample_weights] if self.sample_weights else stored

    @property
    def is_weighted(self) -> bool:
        return bool(self.weights or self.weighting)

    def values_of(self, column: Column) -> Tensor:
        return torch.tensor(column[self.rows.cpu().numpy()], device=self.device).float()

    def only(self, rows: Array | Tensor) -> "Feed":
        return replace(self, rows=torch.as_tensor(rows, dtype=torch.int64), stream=None)

    def for_inputs(self, ports: Sequence[Port]) -> "Feed":
        return Feed({p.name: self.inputs[p.name] for p in ports}, {}, self.rows, self.device)

    def spread(self, most: int) -> "Feed":
        """At most that many rows, evenly spaced."""
        return self.only(self.rows[:: -(-len(self) // most)])

    def with_exhibits(self) -> Batch:
        show, rows = self.exhibits, self.rows.tolist()
        return replace(self[:], exhibits=(lambda place: show(rows[place])) if show else None)

    def checksum(self) -> int:
        """Of a spread of the rows."""
        rows, value = self.spread(_CHECKED_ROWS).rows, 0
        for column in (column for column in self.columns if column.repeatable):
            value = zlib.crc32(column.take(rows, _CPU).numpy().tobytes(), value)
        return value

    def in_order(self, size: int, stream_pass: int = 0) -> Iterator["Feed | Batch"]:
        """All samples, those of a stream too, in batches."""
        if self.stream:
            return _regrouped(self.stream(stream_pass), size)
        return map(self.only, self.rows.split(size))

    def batches(self, size: int) -> Iterator[tuple[list[Tensor], list[Tensor]]]:
        """The inputs and the labels of the rows, as the data has them."""
        for part in replace(self, weighting=None, stream=None).in_order(size):
            batch = part[:]
            yield list(batch.inputs.values()), list(batch.labels.values())


def make_feed(samples: Samples, blueprint: Blueprint, device: torch.device, labelled: bool) -> Feed:
    ports = blueprint.inputs if labelled else blueprint.for_prediction.inputs
    given = _bind(samples.inputs, ports, "input", [port.name for port in blueprint.inputs])
    inputs = {}
    for port, column in zip(ports, given, strict=True):
        if port.padding is not None:
            column = padded(column, port, port.padding, is_label=False)
        inputs[port.name] = columns.input_column(column, port)
    labels = _label_columns(samples, blueprint, inputs) if labelled else {}
    counted = [*inputs.items(), *labels.items()]
    sample_weights = None
    if labelled and samples.weights is not None:
        sample_weights = columns.weight_column(samples.weights)
        counted.append(("the weights", sample_weights))
    counts = [column.column.shape[0] for _, column in counted]
    if len(set(counts)) > 1:
        found = listing(f"{name} has {n}" for (name, _), n in zip(counted, counts, strict=True))
        raise DataError(f"inputs and labels differ in their number of samples: {found}.")
    if counts[0] == 0:
        raise DataError("there are no samples.")
    feed, weighting = Feed(inputs, labels, torch.arange(counts[0]), device), Weighting(blueprint)
    if labelled and not isinstance(samples, StreamStart):
        feed = replace(feed, baselines=samples.baselines, error_scales=samples.error_scales)
        feed = replace(feed, exhibits=samples.exhibits)
    if labelled and (sample_weights or weighting.is_needed):
        return replace(feed, sample_weights=sample_weights, weighting=weighting)
    return feed


def _label_columns(
    samples: Samples, blueprint: Blueprint, inputs: Mapping[str, TensorColumn]
) -> dict[str, TensorColumn]:
    terms = [(term, term.label) for term in blueprint.terms if term.label]
    given = _bind(samples.labels, blueprint.labels, "label") if terms else []
    labels = {}
    for (term, port), column in zip(terms, given, strict=True):
        has_steps = len(port.shape) > 1 or port.dtype != "float32"
        if term.node.padded_as or (port.padding is not None and has_steps):
            as_given, column = column, padded(column, port, port.padding or 0, is_label=True)
            steps_of = next(
                (p for p in blueprint.inputs if p.ref.node == term.node.padded_as), None
            )
            if steps_of and column is not as_given and port.dtype == "float32":
                check_lengths(as_given, port, inputs[steps_of.name].tensor, steps_of)
        labels[port.name] = columns.label_column(column, port)
    return labels


def _bind(
    given: Mapping[str, Column] | Column | None,
    ports: Sequence[Port],
    what: str,
    allowed: Sequence[str] = (),
) -> list[Column]:
    """The column for each port, by name. Those that are `allowed` may be given too."""
    names = [port.name for port in ports]
    if given is None or (not isinstance(given, Mapping) and len(ports) > 1):
        found = "none" if given is None else "one array without a name"
        raise DataError(f"expected {what}s for {listing(names)}, and found {found}.")
    if not isinstance(given, Mapping):
        return [given]
    by_name = {str(name).lower(): column for name, column in given.items()}
    if unknown := sorted(by_name.keys() - {*names, *allowed}):
        hint = suggest(unknown[0], names)
        raise DataError(f'the model has no {what} "{unknown[0]}", only {listing(names)}.{hint}')
    if missing := [name for name in names if name not in by_name]:
        found = listing(by_name) or "nothing"
        raise DataError(f'the {what} "{missing[0]}" is missing. Found: {found}.')
    return [by_name[name] for name in names]


def _regrouped(pieces: Iterator[Batch], size: int) -> Iterator[Batch]:
    waiting: list[Batch] = []
    count = 0
    for piece in pieces:
        waiting.append(piece)
        count += len(piece)
        if count >= size:
            joined, full = _joined(waiting), count - count % size
            yield from (joined[start : start + size] for start in range(0, full, size))
            waiting, count = [joined[full:]], count - full
    if count:
        yield _joined(waiting)


def _joined(batches: Sequence[Batch]) -> Batch:
    def join(side: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
        return {name: torch.cat([tensors[name] for tensors in side]) for name in side[0]}

    forms = {(tuple(b.weights), *(y.dtype for y in b.labels.values())) for b in batches}
    if len(forms) > 1:
        raise DataError(
            "the pieces of a stream differ in their kind of labels, or in having weights."
        )
    return Batch(*map(join, zip(*((b.inputs, b.labels, b.weights) for b in batches), strict=True)))

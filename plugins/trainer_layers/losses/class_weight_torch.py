"""Weighs labels by a table. Its last axis is the classes; for a flag, they are off and on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from trainer.api import Batch, Port


def listed(ports: Sequence[Port], numbers: Sequence[float]) -> Callable[[Batch], Batch]:
    given = torch.tensor(numbers)
    when_on = torch.stack([torch.ones_like(given), given], -1)
    return partial(_weigh, {port: when_on if _is_row_of_flags(port) else given for port in ports})


def balanced(ports: Sequence[Port], batches: Iterable[Batch]) -> Callable[[Batch], Batch]:
    """Each class that occurs gets the same share of the total weight."""
    counts = dict.fromkeys(ports, torch.zeros((), dtype=torch.float64))
    for batch in batches:
        counts = {port: count + _count(port, batch) for port, count in counts.items()}
    tables = {}
    for port, count in counts.items():
        share = count.sum(-1, keepdim=True) / count.count_nonzero(-1).unsqueeze(-1)
        tables[port] = (share / count).where(count > 0, 1).float()
    return partial(_weigh, tables)


def _count(port: Port, batch: Batch) -> Tensor:
    labels = batch.labels[port.name].cpu()
    rows = labels.shape[: len(port.spec.shape)]
    weights = torch.ones(*rows, 1, dtype=torch.float64)
    if port.name in batch.weights:  # They are 0 at padding, and at ignored labels.
        weights = weights * batch.weights[port.name].cpu()
    if port.task == "classes" and not labels.is_floating_point():
        return labels.flatten().bincount(weights.flatten(), port.spec.shape[-1])
    if port.task == "classes":
        return (labels * weights).flatten(0, -2).sum(0)
    flags = _as_flags(port, labels)
    by_flag = torch.stack([(1 - flags) * weights, flags * weights], -1).flatten(0, -3).sum(0)
    return by_flag if _is_row_of_flags(port) else by_flag.sum(0)


def _weigh(tables: Mapping[Port, Tensor], batch: Batch) -> Batch:
    weights = dict(batch.weights)
    for port, table in tables.items():
        labels = batch.labels[port.name]
        factors = _look_up(port, labels, table.to(labels.device))
        weights[port.name] = factors * weights.get(port.name, 1)
    return replace(batch, weights=weights)


def _look_up(port: Port, labels: Tensor, table: Tensor) -> Tensor:
    if port.task == "flags":
        return torch.lerp(table[..., 0], table[..., 1], _as_flags(port, labels))
    if labels.is_floating_point():
        return (labels * table).sum(-1, keepdim=True)
    return table[labels].unsqueeze(-1)


def _as_flags(port: Port, labels: Tensor) -> Tensor:
    if labels.is_floating_point():
        return labels
    return torch.nn.functional.one_hot(labels, port.spec.shape[-1]).float()


def _is_row_of_flags(port: Port) -> bool:
    """Then each flag has weights of its own, which the columns of a map should not."""
    return port.task == "flags" and 1 < port.spec.shape[-1] == port.spec.size

"""What quantizing does to a file's size and to its accuracy."""

from collections import Counter
from typing import Any

import numpy as np

from trainer.api import Batch, ConfigError, DataError, Model, Port, Task, warn
from trainer_export.checks.samples import Array, input_ports
from trainer_export.checks.session import Session

_BATCH_SIZE = 16


def describe_change(model: Model, before: tuple[int, Session], after: tuple[int, Session]) -> str:
    """Each file comes with its size."""
    large, small = before[0], after[0]
    rows = [
        ("", "float32", "int8", ""),
        ("bytes", f"{large:,}", f"{small:,}", f"{small / large:.0%} of the size"),
    ]
    try:
        feed = _labelled_rows(model)
    except (ConfigError, DataError) as error:
        warn(f"the accuracy was not measured: {error}")
    else:
        old, new = (_measure(model, feed, session) for _, session in (before, after))
        count = f"on {len(feed):,} samples"
        rows += [(name, f"{old[name]:.4f}", f"{new[name]:.4f}", count) for name in old]
    width = max(len(row[0]) for row in rows)
    return "\n".join(f"{a:<{width}}  {b:>11}  {c:>11}  {d}".rstrip() for a, b, c, d in rows)


def _labelled_rows(model: Model) -> Any:
    """Those that `trainer eval` uses, or else the training set."""
    try:
        return model.data.for_evaluation()
    except ConfigError:
        return model.data.for_training()[0]


def _measure(model: Model, feed: Any, session: Session) -> dict[str, float]:
    """For each output that predicts a label, the share of right answers or the mean error."""
    blueprint, tasks = model.blueprint, model.data.preprocessing().tasks
    labelled = {term.label.name for term in blueprint.terms if term.label and term.predicts_label}
    totals: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for start in range(0, len(feed), _BATCH_SIZE) if labelled else ():
        batch: Batch = feed[start : start + _BATCH_SIZE]
        results = session.predict([batch.inputs[p.name].cpu().numpy() for p in input_ports(model)])
        for port, result in zip(blueprint.outputs, results, strict=True):
            if port.name in labelled:
                name, scores = _scores(tasks.get(port.name, port.task), port, result, batch)
                name = f"{port.name}/{name}" if len(labelled) > 1 else name
                totals[name] += scores.sum(dtype=float)
                counts[name] += scores.size
    return {name: totals[name] / count for name, count in counts.items() if count}


def _scores(task: Task | None, port: Port, result: Array, batch: Batch) -> tuple[str, Array]:
    """One for each answer that counts in the loss, so none for padding."""
    found = np.moveaxis(result, -1, -3) if port.channels_last else result
    found, labels = found.reshape(-1, *port.spec.shape), batch.labels[port.name].cpu().numpy()
    weights = batch.weights[port.name].cpu().numpy() if port.name in batch.weights else np.ones(())
    counted = np.broadcast_to(weights > 0, found.shape)
    if labels.ndim < found.ndim:
        return "accuracy", (found.argmax(-1) == labels)[counted.any(-1)]
    if task == "classes":
        return "accuracy", (found.argmax(-1) == labels.argmax(-1))[counted.any(-1)]
    if task == "flags":
        return "accuracy", ((found > 0.5) == (labels > 0.5))[counted]
    return "mae", np.abs(found - labels)[counted]

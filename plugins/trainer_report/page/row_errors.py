"""The error of each row's prediction, so that a change in the mean has a known noise."""

import numpy as np

from trainer.api import Batch, Task
from trainer_report.page.outcomes import Array

#: No probability is taken to be nearer to 0, so that one row cannot make the mean infinite.
_DOUBT = 1e-7


class RowErrors:
    """The log loss of probabilities, and otherwise the squared error over the labels' variance."""

    def __init__(self, batch: Batch, output: str, task: Task, predicted: Array) -> None:
        """`predicted` is an example, in the layers' shape."""
        labels = batch.labels[output].cpu().numpy()
        if labels.ndim < predicted.ndim:
            labels = labels[..., None] == np.arange(predicted.shape[-1])
        weights = batch.weights[output].cpu().numpy() if output in batch.weights else 1
        counts = np.broadcast_to(np.greater(weights, 0), labels.shape).reshape(len(labels), -1)
        self._rows, self._units = counts.any(1), labels.shape[-1]
        self._counts = counts[self._rows]
        self._labels = labels.reshape(len(labels), -1)[self._rows].astype(float)
        are_probabilities = task != "values" and predicted.min() >= 0 and predicted.max() <= 1
        self._task = task if are_probabilities else "values"
        self.unit = "rise in log loss" if are_probabilities else "fall in R²"
        self.rows = len(self._labels)
        #: The places in the batch of the rows that count, and their labels like `predicted`.
        self.places, self.true = np.flatnonzero(self._rows), labels[self._rows]
        # Of each unit, as R² is the mean over the units.
        variance = np.ma.array(self._labels, mask=~self._counts).reshape(-1, self._units).var(0)
        self._variance = np.tile(variance.filled(0), counts.shape[1] // self._units)

    def __call__(self, predicted: Array) -> Array:
        """Of the rows that count."""
        true = self._labels
        given = predicted.reshape(len(predicted), -1)[self._rows].astype(float)
        if self._task == "values":
            errors = (given - true) ** 2 / np.where(self._variance > 0, self._variance, np.inf)
        elif self._task == "classes" and self._units > 1:
            errors = self._units * true * _surprise(given)
        else:
            errors = true * _surprise(given) + (1 - true) * _surprise(1 - given)
        return np.asarray(errors.mean(1, where=self._counts))


def _surprise(probabilities: Array) -> Array:
    return np.asarray(-np.log(probabilities.clip(min=_DOUBT)))

"""Metrics for classes, flags and values."""

from trainer.api import Component, hookimpl
from trainer_metrics.classification import (
    Accuracy,
    Iou,
    MacroF1,
    Perplexity,
    Precision,
    Recall,
    TopK,
)
from trainer_metrics.ranking import Auc, AveragePrecision
from trainer_metrics.regression import (
    R2,
    MeanAbsoluteError,
    MeanAbsoluteScaledError,
    RootMeanSquaredError,
)


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [
        *(Accuracy, TopK, MacroF1, Precision, Recall, Iou, Perplexity, Auc, AveragePrecision),
        *(MeanAbsoluteError, MeanAbsoluteScaledError, RootMeanSquaredError, R2),
    ]

"""Callbacks that stop a run early, choose or average its weights, or log it elsewhere."""

from trainer.api import Component, hookimpl
from trainer_callbacks.ema import Ema
from trainer_callbacks.mlflow import MLflow
from trainer_callbacks.monitoring import EarlyStopping, KeepBest
from trainer_callbacks.tensorboard import TensorBoard


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [EarlyStopping, KeepBest, Ema, TensorBoard, MLflow]

"""Ships a model as ONNX, as plain PyTorch or as safetensors, and verifies the result."""

from trainer.api import Component, hookimpl
from trainer_export.common.realizers import DropTrainingLayers, FoldBatchNorm, MergeLora
from trainer_export.importer import components as importer_components
from trainer_export.onnx import components as onnx_components
from trainer_export.python import components as python_components
from trainer_export.rounding import components as rounding_components
from trainer_export.safetensors.components import SafetensorsExport, SafetensorsWeights
from trainer_export.tflite import components as tflite_components
from trainer_export.verify.command import Verify


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [
        *onnx_components.ALL,
        *tflite_components.ALL,
        *python_components.ALL,
        *(SafetensorsExport, SafetensorsWeights),
        *(DropTrainingLayers, MergeLora, FoldBatchNorm),
        *rounding_components.ALL,
        *importer_components.ALL,
        Verify,
    ]

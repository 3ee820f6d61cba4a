"""Runs a raw file in onnxruntime, on a table's rows."""

import onnx

from trainer.api import Blueprint
from trainer_export.checks.samples import Array, Batch
from trainer_export.onnx.raw.table import DTYPES, RawTable
from trainer_export.onnx.runtime import OnnxSession


class RawSession(OnnxSession):
    def __init__(self, file: onnx.ModelProto, table: RawTable, exported: Blueprint) -> None:
        super().__init__(file, table.model.blueprint, exported)
        self._forms, self.outputs = table.forms, table.outputs

    def named(self, inputs: Batch) -> dict[str, Array]:
        columns = zip(self._forms.items(), inputs, strict=True)
        return {name: cells.astype(DTYPES[form]) for (name, form), cells in columns}

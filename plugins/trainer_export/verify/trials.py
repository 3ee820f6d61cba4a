"""What a file is tried on: the model's own arrays or, if it is raw, a table's rows."""

import onnx

from trainer.api import Blueprint, ConfigError, DataError, Model
from trainer_export.checks import samples
from trainer_export.checks.samples import Batch
from trainer_export.onnx.raw import rows
from trainer_export.onnx.raw.session import RawSession
from trainer_export.onnx.raw.table import RawTable
from trainer_export.onnx.runtime import OnnxSession


class Trials:
    def __init__(self, model: Model, exported: Blueprint) -> None:
        """`exported` is the model as the file should have it."""
        self.model, self.exported = model, exported
        #: The shape of a sample, for each that the file should have.
        self.inputs = {port.name: port.shape for port in exported.inputs}
        self.outputs = {exported.array_name(port): port.shape for port in exported.outputs}

    def real(self, most: int, size: int) -> list[Batch]:
        return list(map(self.for_file, samples.real_batches(self.model, most, size)))

    def made_up(self, size: int) -> list[Batch]:
        return [samples.random_inputs(self.model, size)]

    def for_file(self, inputs: Batch) -> Batch:
        return inputs

    def for_model(self, batch: Batch) -> Batch:
        return batch

    def onnx_session(self, file: onnx.ModelProto) -> OnnxSession:
        return OnnxSession(file, self.model.blueprint, self.exported)


class RawTrials(Trials):
    def __init__(self, model: Model, exported: Blueprint) -> None:
        super().__init__(model, exported)
        try:
            self._table = RawTable(model)
        except ConfigError as error:
            raise DataError("the file takes a table's columns, and this model cannot.") from error
        self.inputs = dict.fromkeys(self._table.forms, ())
        self.outputs = dict(zip(self._table.outputs, self.outputs.values(), strict=True))

    def made_up(self, size: int) -> list[Batch]:
        return rows.made_up_rows(self._table, size)

    def for_file(self, inputs: Batch) -> Batch:
        return rows.decoded(self._table, inputs)

    def for_model(self, batch: Batch) -> Batch:
        return rows.encoded(self._table, batch)

    def onnx_session(self, file: onnx.ModelProto) -> OnnxSession:
        return RawSession(file, self._table, self.exported)

"""Writes an ONNX file, once it has been checked and run."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import onnx_ir as ir

from trainer.api import Blueprint, ConfigError, Model, write_atomically
from trainer_export.checks import accuracy, calibration, samples
from trainer_export.checks.agreement import check_outputs
from trainer_export.checks.samples import Batch
from trainer_export.common import companions, metadata
from trainer_export.onnx import quantization
from trainer_export.onnx.graph import assemble
from trainer_export.onnx.raw import encoding, rows
from trainer_export.onnx.raw.session import RawSession
from trainer_export.onnx.raw.table import RawTable
from trainer_export.onnx.runtime import OnnxSession
from trainer_export.rounding.layer import is_rounded

_MOST_BYTES = onnx.checker.MAXIMUM_PROTOBUF
_TABLE_ROWS = 64


def write(model: Model, path: Path, layout: str, *, int8: bool, raw: bool) -> None:
    table = RawTable(model) if raw else None
    batches = calibration.batches_of(model) if int8 else []
    inputs = samples.trial_inputs(model, _TABLE_ROWS) if raw else samples.trial_inputs(model)
    if 4 * model.blueprint.for_prediction.weight_count > _MOST_BYTES:
        raise ConfigError("the weights are past ONNX's limit of 2 GB for one file.")
    copy = model.for_export(tensor_format=layout)
    graph = assemble(copy)
    graph.metadata_props.update(metadata.describe(model, layout))
    file = ir.to_proto(graph)
    onnx.checker.check_model(file)

    session = OnnxSession(file, model.blueprint, copy.blueprint)
    rounds = is_rounded(model.blueprint)
    names = [port.name for port in model.blueprint.outputs]
    for batch in (inputs, [x[:1] for x in inputs]):
        check_outputs(names, samples.predict(model, batch), session.predict(batch), rounds=rounds)
    final = file
    if table:
        trials = rows.trial_rows(table, inputs)
        expected = [(trial, rows.predict(table, trial)) for trial in trials]
        final = _with_columns(file, table, copy.blueprint, expected)
    if not int8:
        _write_with_companions(model, path, final)
        return
    small = quantization.quantize(file, map(session.named, batches))
    small_session = OnnxSession(small, model.blueprint, copy.blueprint)
    calibration.check_noise(names, session, small_session, batches)
    if table:
        expected = [(trial, small_session.predict(rows.encoded(table, trial))) for trial in trials]
        small = _with_columns(small, table, copy.blueprint, expected)
    before, after = (final.ByteSize(), session), (small.ByteSize(), small_session)
    figures = accuracy.describe_change(model, before, after)
    _write_with_companions(model, path, small)
    print(figures)


def _write_with_companions(model: Model, path: Path, file: onnx.ModelProto) -> None:
    write_atomically(path, file.SerializeToString())
    companions.write_beside(model, path)


def _with_columns(
    file: onnx.ModelProto,
    table: RawTable,
    exported: Blueprint,
    expected: Sequence[tuple[Batch, Batch]],
) -> onnx.ModelProto:
    """The raw file, once it has given the `expected` outputs for each batch of rows."""
    raw = encoding.with_columns(file, table, exported)
    session = RawSession(raw, table, exported)
    for trial, outputs in expected:
        check_outputs(table.outputs, outputs, session.predict(trial), rounds=is_rounded(exported))
    return raw

"""Writes an ONNX file, once it has been checked and run."""

import json
from pathlib import Path

import onnx
import onnx_ir as ir

from trainer.api import ConfigError, Model, write_atomically
from trainer_export.common import samples
from trainer_export.common.agreement import check_outputs
from trainer_export.onnx import accuracy, quantization, runtime
from trainer_export.onnx.graph import assemble

_MOST_BYTES = onnx.checker.MAXIMUM_PROTOBUF


def write(model: Model, path: Path, layout: str, *, int8: bool) -> None:
    if 4 * model.blueprint.for_prediction.weight_count > _MOST_BYTES:
        raise ConfigError("the weights are past ONNX's limit of 2 GB for one file.")
    calibration = quantization.calibration_batches(model) if int8 else []
    inputs = samples.trial_inputs(model)
    copy = model.for_export(tensor_format=layout)
    graph = assemble(copy)
    graph.metadata_props.update(_metadata(model, layout))
    file = ir.to_proto(graph)
    onnx.checker.check_model(file)

    session = runtime.Session(file, model.blueprint, copy.blueprint)
    names = [port.name for port in model.blueprint.outputs]
    for batch in (inputs, [x[:1] for x in inputs]):
        check_outputs(names, samples.predict(model, batch), session.predict(batch))
    if not int8:
        write_atomically(path, file.SerializeToString())
        return
    small = quantization.quantize(file, map(session.named, calibration))
    small_session = runtime.Session(small, model.blueprint, copy.blueprint)
    quantization.check_noise(names, session, small_session, calibration)
    figures = accuracy.describe_change(model, (file, session), (small, small_session))
    write_atomically(path, small.SerializeToString())
    print(figures)


def _metadata(model: Model, layout: str) -> dict[str, str]:
    learnt = model.data.preprocessing()
    found = {runtime.CLASSES: list(learnt.classes), runtime.DATA: learnt.fitted}
    texts = {key: json.dumps(value, ensure_ascii=False) for key, value in found.items() if value}
    return {runtime.LAYOUT: layout, **texts}

"""Has onnxruntime compute an operator: on constants, or on the numbers of cells."""

from collections.abc import Sequence

import numpy as np
from onnx import ValueInfoProto, helper

from trainer.api import RunError
from trainer_export.checks.samples import Array
from trainer_export.importer.draft.steps import Unsupported
from trainer_export.importer.rules.target import Target
from trainer_export.onnx.runtime import Runtime


def evaluated(call: Target, inputs: Sequence[Array | None]) -> list[Array]:
    names = ["" if x is None else f"in{index}" for index, x in enumerate(inputs)]
    given = {n: np.asarray(x, order="C") for n, x in zip(names, inputs, strict=True) if n}
    outputs = [f"out{index}" for index in range(call.output_count)]
    node = helper.make_node(call.kind, names, outputs, **call.attributes)
    types = {name: helper.np_dtype_to_tensor_dtype(x.dtype) for name, x in given.items()}
    declared = [helper.make_tensor_value_info(n, types[n], x.shape) for n, x in given.items()]
    graph = helper.make_graph([node], "one", declared, [ValueInfoProto(name=n) for n in outputs])
    file = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", call.opset)])
    try:
        return Runtime(file, one_thread=True).run(given)
    except RunError as error:
        raise Unsupported(f"inputs or settings that do not fit: {error.__cause__}") from None

"""The rounding of `quantize = int8`, as the pair of operators that quantizers know."""

import numpy as np
import onnx_ir as ir

from trainer_export.onnx.builder import shape_of
from trainer_export.onnx.target import Target
from trainer_export.rounding.grids import activation_grid


def add_rounding(target: Target) -> ir.Value:
    builder, x = target.builder, target.inputs[0]
    low, high = target.module.state_dict()["limits"].tolist()
    if low == high:
        return x
    scale, zero = activation_grid(low, high)
    grid = builder.constant(np.float32(scale)), builder.constant(np.int8(zero))
    integers = builder.op("QuantizeLinear", x, *grid, shape=shape_of(x), dtype=ir.DataType.INT8)
    return builder.op("DequantizeLinear", integers, *grid, shape=shape_of(x))

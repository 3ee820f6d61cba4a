"""Lets a convolution or a product add its bias and apply its ReLU, as device kernels expect."""

from dataclasses import replace

from trainer_export.tflite.file.program import Operator, Program, Tensor

_ACTIVATION = "fusedActivationFunction"
_HOSTS = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "ADD", "MUL"}


def fused(program: Program) -> Program:
    readers, operators = program.readers(), []
    hosts: dict[Tensor | None, Operator] = {}
    for operator in map(replace, program.operators):
        host = hosts.get(operator.inputs[0])
        if host and _absorbs(host, operator):
            host.outputs, operator = operator.outputs, host
        else:
            operators.append(operator)
        result = operator.outputs[0]
        is_open = operator.kind in _HOSTS and _ACTIVATION not in operator.options
        if is_open and len(readers[result]) == 1 and result not in program.outputs:
            hosts[result] = operator
    return replace(program, operators=operators)


def _absorbs(host: Operator, reader: Operator) -> bool:
    if reader.kind in ("RELU", "RELU6"):
        host.options = {**host.options, _ACTIVATION: reader.kind}
        return True
    if reader.kind != "ADD" or host.kind != "FULLY_CONNECTED":
        return False
    old, new = host.inputs[2], reader.inputs[1]
    if not (old and new) or old.data is None or new.data is None:
        return False
    if old.shape != (new.shape or (1,)):  # The bias of a single unit comes without an axis.
        return False
    is_new = old.shape == new.shape and not old.data.any()
    host.inputs = [*host.inputs[:2], new if is_new else Tensor.constant(old.data + new.data)]
    return True

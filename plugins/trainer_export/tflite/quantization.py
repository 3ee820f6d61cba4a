"""Makes a program compute in 8 bits.

Layers with weights do, and so does what lies between two of them if all of it can. The rest stays
in floats: raw numbers and ids before the first, probabilities after the last, and normalization.
"""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace

import numpy as np

from trainer_export.checks.samples import Array, Batch
from trainer_export.common.names import Namespace
from trainer_export.rounding.grids import LARGEST_WEIGHT, LOWEST, activation_grid
from trainer_export.tflite.dialects import TFLITE, Dialect
from trainer_export.tflite.file import schema
from trainer_export.tflite.file.program import Grid, Operator, Program, Tensor, copying
from trainer_export.tflite.file.runtime import Runtime

FLOAT, INT8 = np.dtype(np.float32), np.dtype(np.int8)
#: The axis of the weight that counts the outputs.
_WEIGHTED = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0}
#: Their results have the grid of their input.
_MOVING = {
    *("RESHAPE", "TRANSPOSE", "SLICE", "GATHER", "PAD", "PADV2", "MAX_POOL_2D"),
    *("AVERAGE_POOL_2D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"),
}
_FIXED = {
    "LOGISTIC": Grid((1 / 256,), (-128,)),
    "SOFTMAX": Grid((1 / 256,), (-128,)),
    "TANH": Grid((1 / 128,), (0,)),
}
_CAPABLE = {
    *_WEIGHTED,
    *_MOVING,
    *_FIXED,
    *("ADD", "SUB", "MUL", "MEAN", "CONCATENATION", "RELU", "RELU6", "LEAKY_RELU", "HARD_SWISH"),
}
_LARGEST_BIAS = 2**30


def quantize(
    program: Program,
    samples: Sequence[Batch],
    trained: Collection[str],
    dialect: Dialect,
    *,
    integer_io: bool,
    exact_inputs: Collection[str],
) -> Program:
    """`trained` are the layers with weights. The filters of a spectrogram need their floats."""
    program, learnt = _without_simulation(program)
    inputs = [x for x in _without_ids(program) if x.name not in exact_inputs]
    edges = set(_floats([*inputs, *program.outputs]) if integer_io else ())
    chosen = _operators_in_int8(program, trained, dialect, edges)
    grids = _calibrated(program, chosen, samples) | learnt
    return _Rewriting(program, grids, dialect).program(chosen, edges)


def _without_simulation(program: Program) -> tuple[Program, dict[Tensor, Grid]]:
    """Takes out the roundings that training simulated, and gives the grids that it learnt."""
    sources: dict[Tensor | None, Tensor] = {}
    learnt, operators = {}, []
    for operator in program.operators:
        operator = replace(operator, inputs=[sources.get(x, x) for x in operator.inputs])
        source, result = operator.inputs[0], operator.outputs[0]
        if source and operator.kind == "QUANTIZE" and result.grid:
            zero = result.grid.zeros[0] + (0 if result.dtype == INT8 else LOWEST)
            learnt[source], sources[result] = result.grid._replace(zeros=(zero,)), source
        elif source and operator.kind == "DEQUANTIZE" and result not in program.outputs:
            sources[result] = source
        elif source and operator.kind == "DEQUANTIZE":
            operators.append(copying(source, result, operator.layer))
        else:
            operators.append(operator)
        if operator.kind in _MOVING and source in learnt:
            learnt[result] = learnt[source]
    return replace(program, operators=operators), learnt


def _floats(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor.dtype == FLOAT]


def _without_ids(program: Program) -> list[Tensor]:
    """The inputs that are not turned into whole numbers."""
    ids: set[Tensor] = set()
    for operator in reversed(program.operators):
        if operator.kind == "CAST" or (operator.kind in _MOVING and ids & set(operator.outputs)):
            ids.update(operator.variables)
    return [x for x in program.inputs if x not in ids]


def _operators_in_int8(
    program: Program, trained: Collection[str], dialect: Dialect, edges: Set[Tensor]
) -> set[Operator]:
    anchors, reached = set(), []
    rounded = {x for x in program.inputs if x in edges}
    for operator in program.operators:
        kind, variables = operator.kind, _floats(operator.variables)
        can = kind in _CAPABLE - dialect.lacks_in_int8 or kind in _WEIGHTED
        constants = [x.data for x in operator.inputs if x and x.data is not None]
        if not (can and _floats(operator.outputs) and all(np.isfinite(x).all() for x in constants)):
            continue
        if kind in _WEIGHTED or not variables:  # The latter looks up an embedding.
            if operator.layer not in trained or len(operator.variables) != 1 or _is_list(operator):
                continue
            anchors.add(operator)
        elif not rounded.issuperset(variables):
            continue
        reached.append(operator)
        rounded.update(operator.outputs)
    chosen, wanted = set(), {x for x in program.outputs if x in edges}
    for operator in reversed(reached):
        if operator in anchors or wanted.intersection(operator.outputs):
            chosen.add(operator)
            wanted.update(operator.variables)
    return chosen


def _is_list(operator: Operator) -> bool:
    """A number for each id, such as a word's rarity, is no embedding."""
    table = operator.inputs[0]
    return operator.kind == "GATHER" and table is not None and len(table.shape) == 1


def _calibrated(
    program: Program, chosen: Collection[Operator], samples: Sequence[Batch]
) -> dict[Tensor, Grid]:
    """The runtime itself finds each tensor's extremes, so that no large one has to come back."""
    touched = (tensor for op in chosen for tensor in (*op.variables, *op.outputs))
    tensors = _floats(list(dict.fromkeys([*touched, *program.inputs, *program.outputs])))
    probes = [
        Operator(
            kind,
            [tensor, Tensor.constant(np.arange(len(tensor.shape), dtype=np.int32))],
            [Tensor((), FLOAT)],
        )
        for tensor in tensors
        for kind in ("REDUCE_MIN", "REDUCE_MAX")
    ]
    probed = Program(program.inputs, [p.outputs[0] for p in probes], [*program.operators, *probes])
    runtime = Runtime(TFLITE.runtime, schema.write(probed, TFLITE.identifier))
    extremes: Array = np.array(runtime.run(samples)).reshape(len(samples), len(tensors), 2)
    extremes[~np.isfinite(extremes)] = 0
    ranges = zip(tensors, extremes.min(axis=(0, 2)), extremes.max(axis=(0, 2)), strict=True)
    return {tensor: _grid(low, high) for tensor, low, high in ranges}


def _grid(low: float, high: float) -> Grid:
    scale, zero = activation_grid(float(low), float(high))
    return Grid((scale,), (zero,))


class _Rewriting:
    def __init__(self, program: Program, grids: Mapping[Tensor, Grid], dialect: Dialect) -> None:
        self._source, self._grids, self._dialect = program, grids, dialect
        self._names = Namespace(tensor.name for tensor in program.tensors())
        self._operators: list[Operator] = []
        #: What each tensor was made as, and then its other forms, by their grids.
        self._forms: dict[Tensor, dict[Grid | None, Tensor]] = {}
        self._layer = ""

    def program(self, chosen: Collection[Operator], edges: Set[Tensor]) -> Program:
        """`edges` are the inputs and outputs that become integers."""
        source = self._source
        inputs = [self._made(x, self._grids[x] if x in edges else None) for x in source.inputs]
        for operator in source.operators:
            self._layer = operator.layer
            if operator in chosen:
                self._add_in_int8(operator)
            else:
                operands = [x and self._form(x, None) for x in operator.inputs]
                self._add(operator, operands, None)
        outputs = []
        for output in source.outputs:
            grid = self._grid(output) if output in edges else None
            made, final = self._first(output), self._form(output, grid)
            made.name, final.name = final.name, made.name
            outputs.append(final)
        return Program(inputs, outputs, self._operators, source.metadata).giving(outputs)

    def _add_in_int8(self, operator: Operator) -> None:
        kind, result = operator.kind, operator.outputs[0]
        grid = _FIXED.get(kind) or self._grids[result]
        if kind in _WEIGHTED:
            self._add_weighted(operator, grid)
            return
        if kind in _MOVING:
            grid = self._grid(next(filter(None, operator.inputs)))
        shared = grid if kind in _MOVING or kind == "CONCATENATION" else None
        operands = [
            self._form(x, shared or self._grid(x))
            if x and x.dtype == FLOAT
            else x and self._form(x, None)
            for x in operator.inputs
        ]
        self._add(operator, operands, grid)

    def _add_weighted(self, operator: Operator, grid: Grid) -> None:
        (x,), weight, bias = operator.variables, operator.inputs[1], operator.inputs[-1]
        assert weight and bias and weight.data is not None and bias.data is not None
        axis, step = _WEIGHTED[operator.kind], self._grid(x).scales[0]
        largest = np.abs(np.moveaxis(weight.data, axis, 0)).reshape(bias.shape[0], -1).max(axis=1)
        # A filter that is all but zero must still leave room for its bias.
        scales = np.maximum(largest / LARGEST_WEIGHT, np.abs(bias.data) / (step * _LARGEST_BIAS))
        scales, zeros = (
            np.where(scales > 1e-20, scales, step).astype(np.float32),
            (0,) * len(scales),
        )
        forms = {
            x: self._form(x, self._grid(x)),
            weight: self._form(weight, Grid(tuple(scales.tolist()), zeros, axis)),
            bias: self._form(bias, Grid(tuple((scales * step).tolist()), zeros), np.int32),
        }
        operands = [given and forms.get(given, given) for given in operator.inputs]
        if operator.kind in self._dialect.lacks_in_int8:
            self._add_as_convolution(operator, list(forms.values()), grid)
        else:
            self._add(operator, operands, grid)

    def _add_as_convolution(self, dense: Operator, operands: Sequence[Tensor], grid: Grid) -> None:
        (x, weight, bias), result = operands, self._made(dense.outputs[0], grid)
        image, sums = (self._like(t, (t.shape[0], 1, 1, t.shape[1])) for t in (x, result))
        assert weight.data is not None
        weight.data = weight.data.reshape(len(weight.data), 1, 1, -1)
        weight.shape = weight.data.shape
        options = {**dense.options, "padding": "VALID", "strideH": 1, "strideW": 1}
        self._reshape(x, image)
        self._append("CONV_2D", [image, weight, bias], sums, **options)
        self._reshape(sums, result)

    def _reshape(self, x: Tensor, result: Tensor) -> None:
        lengths = Tensor.constant(np.abs(result.shape).astype(np.int32), self._names.claim("shape"))
        self._append("RESHAPE", [x, lengths], result)

    def _like(self, tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
        return replace(tensor, shape=shape, name=self._names.claim(tensor.name))

    def _append(
        self, kind: str, inputs: Sequence[Tensor], result: Tensor, **options: object
    ) -> None:
        self._operators.append(Operator(kind, inputs, [result], options, self._layer))

    def _add(self, operator: Operator, inputs: Sequence[Tensor | None], grid: Grid | None) -> None:
        outputs = [self._made(tensor, grid) for tensor in operator.outputs]
        self._operators.append(replace(operator, inputs=inputs, outputs=outputs))

    def _made(self, tensor: Tensor, grid: Grid | None) -> Tensor:
        made = replace(tensor, dtype=INT8 if grid else tensor.dtype, grid=grid)
        self._forms[tensor] = {grid: made}
        return made

    def _first(self, tensor: Tensor) -> Tensor:
        return next(iter(self._forms[tensor].values()))

    def _grid(self, tensor: Tensor) -> Grid:
        if tensor.data is not None:
            return _grid(tensor.data.min(), tensor.data.max())
        return self._first(tensor).grid or self._grids[tensor]

    def _form(self, tensor: Tensor, grid: Grid | None, dtype: type = np.int8) -> Tensor:
        forms = self._forms.setdefault(tensor, {})
        if grid in forms:
            return forms[grid]
        if tensor.data is not None:
            name = self._names.claim(tensor.name) if forms else tensor.name
            forms[grid] = Tensor.constant(
                grid.rounded(tensor.data, dtype) if grid else tensor.data, name, grid
            )
            return forms[grid]
        source = self._first(tensor)
        if grid and self._dialect.rounds_through_uint8:
            unsigned = grid._replace(zeros=(grid.zeros[0] - LOWEST,))
            name = self._names.claim(f"{tensor.name}/uint8")
            source = Tensor(tensor.shape, np.dtype(np.uint8), name, grid=unsigned)
            self._append("QUANTIZE", [self._form(tensor, None)], source)
        name = self._names.claim(f"{tensor.name}/{'int8' if grid else 'float'}")
        forms[grid] = Tensor(tensor.shape, INT8 if grid else FLOAT, name, grid=grid)
        self._append("QUANTIZE" if grid else "DEQUANTIZE", [source], forms[grid])
        return forms[grid]

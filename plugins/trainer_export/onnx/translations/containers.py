"""Layers with a body: `distribute` as reshapes, and a run-time loop as ONNX's Loop."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from trainer.api import Node, TensorSpec
from trainer_export.common.loops import LoopKeys
from trainer_export.onnx.builder import Shape, shape_of, tensor
from trainer_export.onnx.target import Target

BOOL, INT64 = ir.DataType.BOOL, ir.DataType.INT64


def add_distributed(node: Node, target: Target) -> list[ir.Value]:
    reshape = target.builder.reshape
    steps = [
        reshape(x, (None, *spec.split_time()[1].shape))
        for x, spec in zip(target.inputs, node.input_specs, strict=True)
    ]
    results = zip(target.body(steps), node.output_specs, strict=True)
    return [reshape(result, (None, *spec.shape)) for result, spec in results]


def add_loop(node: Node, target: Target) -> list[ir.Value]:
    return _Loop(node, target).add()


class _Loop:
    """All samples go through every step.

    One that has stopped keeps its results, and repeats its last step in vain, so that it never
    computes with a state that the model would not have used.
    """

    def __init__(self, node: Node, target: Target) -> None:
        self.builder, self.node, self.body = target.builder, node, target.body
        self.keys = LoopKeys.of(node)
        self.halts = self.keys.keep_going is not None
        self.batch = target.inputs[0]
        self.states, sequences, self.invariants = self.keys.by_role(
            target.inputs[: len(node.inputs)]
        )
        self.sequences = [
            (self.builder.reshape(sequence, (None, self.keys.steps, spec.size)), spec)
            for sequence, spec in zip(sequences, self.keys.step_specs(node), strict=True)
        ]
        self.result_specs = [
            spec.split_time()[1] if collected else spec
            for spec, collected in zip(node.output_specs, self.keys.collected, strict=True)
        ]

    def add(self) -> list[ir.Value]:
        builder, keys = self.builder, self.keys
        results = [
            builder.filled(builder.constant(np.zeros((), spec.dtype)), self.batch, spec.shape)
            for spec in self.result_specs
        ]
        going = [builder.filled(builder.constant(True), self.batch, (1,))] if self.halts else []
        carried = [*self.states, *results, *going]
        if builder.unrolls_loops:
            return self._unrolled(carried)
        graph = self._step(carried)
        limits = [builder.constant(keys.steps), builder.constant(True)]
        stacked = [
            tensor((None, *_shape(value)), value.dtype)
            for value in graph.outputs[1 + len(carried) :]
        ]
        outputs = builder.add(
            "Loop", [*limits, *carried], {"body": graph}, [*map(_like, carried), *stacked]
        )
        histories = iter(stacked)
        return [
            self._as_sequence(next(histories), spec) if collected else last
            for last, spec, collected in zip(
                outputs[len(self.states) :], self.node.output_specs, keys.collected, strict=False
            )
        ]

    def _unrolled(self, carried: Sequence[ir.Value]) -> list[ir.Value]:
        builder, steps, outputs = self.builder, [], []
        for index in range(self.keys.steps):
            carried = self._advance(builder.constant(index), carried)
            steps.append(carried[len(self.states) :])
        for history, spec, collected in zip(
            zip(*steps, strict=True), self.node.output_specs, self.keys.collected, strict=False
        ):
            result = history[-1]
            if collected:
                rows = [builder.reshape(step, (None, spec.size // len(steps))) for step in history]
                whole = builder.op(
                    "Concat", *rows, shape=(None, spec.size), dtype=result.dtype, axis=1
                )
                result = builder.reshape(whole, (None, *spec.shape))
            outputs.append(result)
        return outputs

    def _step(self, first: Sequence[ir.Value]) -> ir.Graph:
        index, proceed, carried = tensor((), INT64), tensor((), BOOL), list(map(_like, first))
        with self.builder.subgraph([index, proceed, *carried]) as graph:
            carried = self._advance(index, carried)
            results = zip(carried[len(self.states) :], self.keys.collected, strict=False)
            collected = [result for result, kept in results if kept]
            proceed = self._any(carried[-1]) if self.halts else proceed
            for value in (proceed, *carried, *collected):
                self.builder.add_output(value)
        return graph

    def _advance(self, index: ir.Value, carried: Sequence[ir.Value]) -> list[ir.Value]:
        """The states, the results and, if the loop may halt, which samples go on."""
        count = len(self.states)
        outputs = self.body([*carried[:count], *self._step_inputs(index)])
        if self.keys.keep_going is None:
            return outputs
        *before, was_going = carried[count:]
        results = self._where(was_going, outputs[count:], before)
        going = self._above_half(results[self.keys.keep_going])
        return [*self._where(going, outputs[:count], carried[:count]), *results, going]

    def _step_inputs(self, index: ir.Value) -> list[ir.Value]:
        builder, steps = self.builder, []
        for sequence, spec in self.sequences:
            step = builder.op(
                "Gather", sequence, index, shape=(None, spec.size), dtype=sequence.dtype, axis=1
            )
            steps.append(builder.reshape(step, (None, *spec.shape)))
        counter = builder.op("Cast", index, shape=(), to=int(ir.DataType.FLOAT))
        return [*steps, *self.invariants, builder.filled(counter, self.batch, (1, 1, 1))]

    def _as_sequence(self, history: ir.Value, spec: TensorSpec) -> ir.Value:
        builder, steps, dtype = self.builder, self.keys.steps, history.dtype
        sample = _shape(history)[2:]
        if self.halts:  # The steps that did not run repeat the last one that did.
            ran = builder.op("Shape", history, shape=(1,), dtype=INT64, end=1)
            last = builder.op("Sub", ran, builder.constant(1), shape=(1,), dtype=INT64)
            every = builder.constant(np.arange(steps))
            rows = builder.op("Min", every, last, shape=(steps,), dtype=INT64)
            history = builder.op("Gather", history, rows, shape=(steps, None, *sample), dtype=dtype)
        order = [1, 0, *range(2, 2 + len(sample))]
        shape = (None, steps, *sample)
        history = builder.op("Transpose", history, shape=shape, dtype=dtype, perm=order)
        return builder.reshape(history, (None, *spec.shape))

    def _where(
        self, going: ir.Value, new: Sequence[ir.Value], old: Sequence[ir.Value]
    ) -> list[ir.Value]:
        chosen: list[ir.Value] = []
        for after, before in zip(new, old, strict=True):
            shape = _shape(before)
            mask = self.builder.reshape(going, (None, *[1] * (len(shape) - 1)))
            chosen += self.builder.add("Where", [mask, after, before], {}, [_like(before)])
        return chosen

    def _above_half(self, value: ir.Value) -> ir.Value:
        operands = self.builder.reshape(value, (None, 1)), self.builder.constant(np.float32(0.5))
        return self.builder.op("Greater", *operands, shape=(None, 1), dtype=BOOL)

    def _any(self, going: ir.Value) -> ir.Value:
        numbers = self.builder.op("Cast", going, shape=(None, 1), to=int(ir.DataType.FLOAT))
        largest = self.builder.op("ReduceMax", numbers, shape=(), keepdims=0)
        return self.builder.op("Cast", largest, shape=(), dtype=BOOL, to=int(BOOL))


def _shape(value: ir.Value) -> Shape:
    return shape_of(value) or ()


def _like(value: ir.Value) -> ir.Value:
    return tensor(shape_of(value), value.dtype)

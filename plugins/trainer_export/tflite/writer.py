"""Writes a TFLite or Circle file, once it has been run."""

from bisect import bisect_left
from collections import Counter
from dataclasses import replace
from pathlib import Path

from trainer.api import ConfigError, Model, RunError, listing, write_atomically
from trainer_export.checks import accuracy, calibration, samples
from trainer_export.checks.agreement import Agreement, check_outputs
from trainer_export.checks.limits import MIN_SNR
from trainer_export.checks.samples import Batch
from trainer_export.common import companions, metadata
from trainer_export.onnx.graph import assemble
from trainer_export.rounding.layer import is_rounded
from trainer_export.tflite import quantization
from trainer_export.tflite.dialects import TFLITE, Dialect
from trainer_export.tflite.file import schema
from trainer_export.tflite.file.program import Program
from trainer_export.tflite.file.runtime import Runtime, as_stored
from trainer_export.tflite.lowering.graph import lower, refusal
from trainer_export.tflite.session import LiteSession, one_by_one

#: In decibels, for floats and for 8 bits. Another batch size may change a rounding, and no more.
_SAME_FLOATS, _SAME_INTEGERS = 80, 2 * MIN_SNR


def write(
    model: Model, path: Path, dialect: Dialect, layout: str, *, int8: bool, integer_io: bool
) -> None:
    batches = calibration.batches_of(model) if int8 else []
    if 4 * model.blueprint.for_prediction.weight_count > schema.MOST_BYTES:
        raise ConfigError(f"the weights are past {dialect.title}'s limit of 2 GB for one file.")
    export = _Export(model, dialect, layout)
    program = export.lowered()
    content, session = export.packed(program)
    names = [port.name for port in model.blueprint.outputs]
    for sample in one_by_one(export.inputs):
        expected = samples.predict(model, sample)
        check_outputs(names, expected, session.predict(sample), rounds=is_rounded(model.blueprint))
    figures = ""
    if int8:
        trained = {node.name for node in export.copy.blueprint.graph.walk() if node.weight_shapes}
        given = [sample for batch in batches for sample in one_by_one(session.stored(batch))]
        exact = [p.name for p in export.copy.blueprint.inputs if p.raw or p.padding is not None]
        program = quantization.quantize(
            program, given, trained, dialect, integer_io=integer_io, exact_inputs=exact
        )
        before = len(content), session
        content, session = export.packed(program)
        export.check_kernels(program, session)
        calibration.check_noise(names, before[1], session, batches)
        figures = accuracy.describe_change(model, before, (len(content), session))
        figures += _left_in_floats(program) if integer_io else ""
    write_atomically(path, content)
    companions.write_beside(model, path)
    if figures:
        print(figures)


class _Export:
    def __init__(self, model: Model, dialect: Dialect, layout: str) -> None:
        self._model, self._dialect, self._layout = model, dialect, layout
        self.inputs, self._batch_is_free = samples.trial_inputs(model), True
        self.copy = model.for_export(tensor_format=layout)
        ports = self.copy.blueprint.inputs
        arrays = samples.relayout(self.inputs, samples.input_ports(model), ports)
        self._sample = {port.name: x[:1] for port, x in zip(ports, arrays, strict=True)}

    def lowered(self) -> Program:
        graph = assemble(self.copy, unroll_loops=True, title=self._dialect.title)
        program = lower(graph, self.copy.blueprint, self._sample, self._dialect)
        described = metadata.describe(self._model, self._layout)
        return replace(program, metadata={**described, **program.metadata})

    def packed(self, program: Program) -> tuple[bytes, LiteSession]:
        """The batch axis is free if the file then gives what it gives a sample at a time."""
        identifier, blueprints = (
            self._dialect.identifier,
            (self._model.blueprint, self.copy.blueprint),
        )
        program = program.with_unread_outputs()
        content = schema.write(program, identifier)
        session = LiteSession(content, self._dialect, *blueprints)
        try:
            expected = session.run(self.inputs, session.outputs)
        except RunError as error:
            layer = self._first_failing_layer(program)
            raise refusal(self.copy.blueprint, layer, self._dialect, str(error)) from None
        if self._batch_is_free and program.takes_batch:
            free = schema.write(program, identifier, free_batch=True)
            if self._takes_a_batch(free, program, session.stored(self.inputs), expected):
                return free, session
        self._batch_is_free = False  # For the 8-bit file too, whose noise would hide a mistake.
        return content, session

    def check_kernels(self, program: Program, session: LiteSession) -> None:
        """The noise of 8 bits can hide a wrong kernel, so LiteRT gives a second opinion."""
        if self._dialect == TFLITE:
            return
        content = schema.write(program, TFLITE.identifier)
        second = LiteSession(content, TFLITE, self._model.blueprint, self.copy.blueprint)
        for pair in zip(second.predict(self.inputs), session.predict(self.inputs), strict=True):
            if Agreement().add(*pair).snr < MIN_SNR:
                raise RunError(
                    f"{self._dialect.runtime} computes this model wrongly in int8, so nothing "
                    "was written. Export it in floats."
                )

    def _takes_a_batch(
        self, content: bytes, program: Program, inputs: Batch, expected: Batch
    ) -> bool:
        try:
            (results,) = Runtime(self._dialect.runtime, content).run([inputs])
        except RunError:
            return False
        found = [tensor.in_floats(x) for tensor, x in zip(program.outputs, results, strict=True)]
        least = _SAME_INTEGERS if any(t.grid for t in program.tensors()) else _SAME_FLOATS
        return len(inputs[0]) > 1 and all(
            a.shape == b.shape and Agreement().add(a, b).snr >= least
            for a, b in zip(expected, found, strict=True)
        )

    def _first_failing_layer(self, program: Program) -> str:
        sample = [as_stored(tensor, self._sample[tensor.name]) for tensor in program.inputs]

        def fails(count: int) -> bool:
            operators = program.operators[: count + 1]
            start = Program(program.inputs, operators[-1].outputs, operators)
            try:
                content = schema.write(start, self._dialect.identifier)
                Runtime(self._dialect.runtime, content).run([sample])
            except RunError:
                return True
            return False

        return program.operators[
            bisect_left(range(len(program.operators) - 1), True, key=fails)
        ].layer


def _left_in_floats(program: Program) -> str:
    kinds = Counter(
        operator.kind
        for operator in program.operators
        if operator.outputs[0].dtype == quantization.FLOAT and operator.kind != "DEQUANTIZE"
    )
    exact = (f'the input "{x.name}"' for x in program.inputs if x.dtype == quantization.FLOAT)
    left = listing([*exact, *kinds], 30)
    return f"\nStill in floats: {left}." if left else "\nEvery operator is on integers."

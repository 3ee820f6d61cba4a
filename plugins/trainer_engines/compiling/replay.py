"""Runs full batches through compiled programs, and all else the plain way."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainer.api import Backward, Batch, Blueprint, warn
from trainer_engines.compiling import inductor
from trainer_engines.compiling.attributes import Attributes
from trainer_engines.compiling.failures import Uncompilable, first_line
from trainer_engines.compiling.kernels import masks
from trainer_engines.compiling.kernels.rules import rules_for
from trainer_engines.compiling.names import FAST_MASKS
from trainer_engines.compiling.recording import Recording, record

_MOST_PROGRAMS = 8


class _Compiled(NamedTuple):
    recording: Recording
    program: inductor.Program
    #: Its last results are their gradients.
    trained: Sequence[Tensor]


class Replay:
    def __init__(
        self, backward: Backward, blueprint: Blueprint, modules: nn.ModuleList, samples: int
    ) -> None:
        self._backward, self._blueprint, self._samples = backward, blueprint, samples
        self._weights, self._attributes = list(modules.parameters()), Attributes(modules)
        self._programs: dict[object, _Compiled] = {}
        self._has_given_up = False

    def __call__(
        self, terms: tuple[str, ...], batch: Batch, shares: Sequence[Tensor | float]
    ) -> list[Tensor]:
        if self._has_given_up or len(batch) < self._samples:
            return self._backward(terms, batch, shares)
        sides = batch.inputs, batch.labels, batch.weights
        # One tensor under two names would be one input.
        batch = Batch(*({name: x.detach() for name, x in side.items()} for side in sides))
        shares = [torch.as_tensor(share, dtype=torch.float32) for share in shares]
        given = _tensors(batch, shares)
        forms = ((x.shape, x.stride(), x.dtype) for x in given)
        key = terms, *batch.weights, *forms, self._attributes.key()
        try:
            if key not in self._programs:
                self._programs[key] = self._compile(terms, batch, shares)
            return self._run(self._programs[key], given)
        except (Uncompilable, Exception) as error:
            self._has_given_up, reason = True, first_line(error)
        # If the batch is at fault, as with an id out of range, the plain way says so.
        means = self._backward(terms, batch, shares)
        warn(f"compile = true cannot work here, so training goes on without it: {reason}.")
        return means

    def _run(self, compiled: _Compiled, given: Sequence[Tensor]) -> list[Tensor]:
        results = compiled.program(compiled.recording.arguments(given))
        count = len(results) - len(compiled.trained)
        for weight, gradient in zip(compiled.trained, results[count:], strict=True):
            weight.grad = gradient if weight.grad is None else weight.grad.add_(gradient)
        return results[:count]

    def _compile(
        self, terms: tuple[str, ...], batch: Batch, shares: Sequence[Tensor | float]
    ) -> _Compiled:
        if len(self._programs) == _MOST_PROGRAMS:
            raise Uncompilable("the batches' shapes, or a layer's attributes, keep changing")
        trained: list[Tensor] = []

        def means_and_gradients() -> list[Tensor]:
            for weight in self._weights:
                weight.grad = None
            means = self._backward(terms, batch, shares)
            trained[:] = [weight for weight in self._weights if weight.grad is not None]
            return [*means, *(weight.grad for weight in trained if weight.grad is not None)]

        gradients, before = [weight.grad for weight in self._weights], self._state_in_python()
        restore = self._attributes.saved()
        recorded = partial(record, means_and_gradients, _tensors(batch, shares))
        try:
            first, second = (recorded(rules_for(self._blueprint)) for _ in range(2))
            if self._state_in_python() != before or not second.repeats(first):
                raise Uncompilable("a layer or a loss does something else in each call")
            program = inductor.program_for(second, lambda: recorded([]).results)
        finally:
            for weight, gradient in zip(self._weights, gradients, strict=True):
                weight.grad = gradient
            restore()
        if FAST_MASKS not in self._blueprint.rewrites_off:
            second = replace(second, draws=list(map(masks.faster, second.draws)))
        return _Compiled(second, program, trained)

    def _state_in_python(self) -> object:
        return self._attributes.key(), random.getstate(), repr(np.random.get_state())


def _tensors(batch: Batch, shares: Sequence[Tensor | float]) -> list[Tensor]:
    sides = batch.inputs, batch.labels, batch.weights
    return [*(x for side in sides for x in side.values()), *map(torch.as_tensor, shares)]

"""One layer in a model of its own, with random batches to run it on."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from trainer.config.sections import Config, Section
from trainer.diagnostics import Diagnostics
from trainer.graph.layers import Layer
from trainer.graph.layers_torch import as_tuple, spec_of
from trainer.graph.specs import TensorSpec
from trainer.origin import Location, Origin
from trainer.plugin.registry import Registry
from trainer.realize.blueprint import Blueprint, make_blueprint

#: The name of the checked layer's section.
SUBJECT = "subject"
#: A sample's shape, such as `"1:1:4"` or `(1, 1, 4)`, or a batch to draw samples from.
Input = str | Sequence[int] | Tensor


class Bench:
    def __init__(
        self,
        layer: type[Layer],
        inputs: Sequence[Input],
        keys: Mapping[str, Any],
        registry: Registry,
    ) -> None:
        self._section = {"type": layer.name, **keys}
        self.registry = registry
        self._examples = [given if isinstance(given, Tensor) else None for given in inputs]
        self.node = self.blueprint([_spec(given) for given in inputs]).graph[SUBJECT]
        self.layer = self.node.layer

    def blueprint(self, inputs: Sequence[TensorSpec], **more_keys: Any) -> Blueprint:
        """The layer behind an input section for each of `inputs`."""
        config = Config(Location("check_layer"), layers=_sections(self._tables(inputs, more_keys)))
        return make_blueprint(config, self.registry, Diagnostics())

    def trainable_blueprint(self, epochs: int) -> Blueprint:
        """With a loss, an optimizer, and a weight before the layer for gradients to reach."""
        tables = self._tables(self.node.input_specs, {})
        subject = tables.pop(SUBJECT)
        if self.is_continuous(0) and len(self.node.input_specs[0].shape) == 3:
            tables["factor"] = {"type": "weight", "dim": 1, "weight_initializer": "ones"}
            tables["scaled"] = {"type": "multiply", "input_layers": ["input0", "factor"]}
            subject["input_layers"] = ["scaled", *subject["input_layers"][1:]]
        model = {"epochs": epochs, "batch_size": 2, "device": "cpu", "loss": "mse"}
        settings = {"model": model, "optimizer": {"type": "adam", "learning_rate": 1e-5}}
        layers = _sections({**tables, SUBJECT: subject})
        config = Config(Location("check_layer"), _sections(settings), layers)
        return make_blueprint(config, self.registry, Diagnostics())

    def _tables(
        self, inputs: Sequence[TensorSpec], more_keys: Mapping[str, Any]
    ) -> dict[str, dict[str, Any]]:
        tables: dict[str, dict[str, Any]] = {
            f"input{index}": {"type": "input", "input_shape": spec.shape[-3:]}
            | ({"time_steps": spec.shape[0]} if len(spec.shape) > 3 else {})
            for index, spec in enumerate(inputs or [TensorSpec([1])])
        }
        wiring = {"input_layers": list(tables)} if inputs else {}
        tables[SUBJECT] = {**self._section, **wiring, **more_keys}
        return tables

    def build(self, seed: int = 0) -> nn.Module:
        torch.manual_seed(seed)
        return self.layer.build(self.node.input_specs)

    def batch(self, size: int) -> list[Tensor]:
        """The same values for the same size."""
        generator = torch.Generator().manual_seed(size)

        def draw(spec: TensorSpec, examples: Tensor | None) -> Tensor:
            if examples is None:
                return torch.randn(size, *spec.shape, generator=generator)
            rows = torch.randint(len(examples), (size,), generator=generator)
            return examples[rows].reshape(size, *spec.shape).float()

        specs = self.node.input_specs or [TensorSpec([1])]
        return list(map(draw, specs, self._examples or [None]))

    def labels(self, size: int) -> Tensor:
        """One-hot rows, which suit every task."""
        shape = (size, *self.node.output_specs[0].shape)
        classes = torch.randint(shape[-1], shape[:-1], generator=torch.Generator().manual_seed(0))
        return nn.functional.one_hot(classes, shape[-1]).float()

    def is_continuous(self, index: int) -> bool:
        """False for an input of whole numbers, which has no gradient."""
        if index >= len(self._examples):
            return False
        examples = self._examples[index]
        return examples is None or examples.is_floating_point()


def run(module: nn.Module, batch: Sequence[Tensor], seed: int = 0) -> tuple[Tensor, ...]:
    """Call the module on copies, with its random numbers fixed by `seed`."""
    torch.manual_seed(seed)
    return as_tuple(module(*(tensor.clone() for tensor in batch)))


def agree(first: Sequence[Tensor], second: Sequence[Tensor]) -> bool:
    """Equal, but for the rounding of 32-bit arithmetic."""
    return len(first) == len(second) and all(
        a.shape == b.shape and torch.allclose(a, b, rtol=1e-4, atol=1e-5)
        for a, b in zip(first, second, strict=True)
    )


def _sections(tables: Mapping[str, Mapping[str, Any]]) -> dict[str, Section]:
    return {name: Section(name, keys, Origin(name)) for name, keys in tables.items()}


def _spec(given: Input) -> TensorSpec:
    if isinstance(given, Tensor):
        return spec_of(given)
    return TensorSpec(map(int, given.split(":")) if isinstance(given, str) else given)

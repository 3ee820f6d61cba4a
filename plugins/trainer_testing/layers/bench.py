"""One layer in a model of its own, with random batches to run it on."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from trainer.api import (
    Blueprint,
    Config,
    InputLayer,
    Layer,
    Location,
    Loss,
    Origin,
    Registry,
    Section,
    TensorSpec,
    open_blueprint,
)

#: The name of the checked layer's section.
SUBJECT = "subject"
#: A sample's shape, such as `"1:1:4"` or `(1, 1, 4)`, or a batch to draw samples from.
Input = str | Sequence[int] | Tensor
#: The keys of each section, by its name.
Tables = Mapping[str, Mapping[str, Any]]


class Bench:
    def __init__(
        self,
        layer: type[Layer],
        inputs: Sequence[Input],
        keys: Mapping[str, Any],
        registry: Registry,
        dtypes: Sequence[str] = (),
        labels: Tensor | None = None,
    ) -> None:
        self._section = {"type": layer.name, **keys}
        self.registry = registry
        self._examples = [given if isinstance(given, Tensor) else None for given in inputs]
        self._label_examples = labels
        specs = map(_spec, inputs, dtypes or ["float32"] * len(inputs))
        self.node = self._blueprint({}, self._tables(list(specs), {})).graph[SUBJECT]
        self.layer = self.node.layer

    def distributed_blueprint(self, steps: int) -> Blueprint:
        """With `distribute = true`, and each of the layer's outputs as one of the model's."""
        specs = [TensorSpec((steps, *spec.shape), spec.dtype) for spec in self.node.input_specs]
        tables = self._tables(specs, {"distribute": True})
        for index in range(len(self.node.output_specs)):
            tables[f"output{index}"] = {"type": "identity", "input_layers": f"{SUBJECT}({index})"}
        return self._blueprint({"model": {"device": "cpu"}}, tables)

    def trainable_blueprint(self, epochs: int, *, gradients: bool) -> Blueprint:
        """With a loss, an optimizer, and a weight before the layer for `gradients` to reach."""
        tables = self._tables(self.node.input_specs, {})
        subject = tables.pop(SUBJECT)
        if gradients and self.is_continuous(0) and len(self.node.input_specs[0].shape) == 3:
            tables["factor"] = {"type": "weight", "dim": 1, "weight_initializer": "ones"}
            tables["scaled"] = {"type": "multiply", "input_layers": ["input0", "factor"]}
            subject["input_layers"] = ["scaled", *subject["input_layers"][1:]]
        model = {"epochs": epochs, "batch_size": 2, "device": "cpu", "loss": "mse"}
        settings = {"model": model, "optimizer": {"type": "adam", "learning_rate": 1e-5}}
        return self._blueprint(settings, {**tables, SUBJECT: subject})

    def _blueprint(self, settings: Tables, layers: Tables) -> Blueprint:
        config = Config(Location("check_layer"), _sections(settings), _sections(layers))
        return open_blueprint(config, self.registry)

    def _tables(
        self, inputs: Sequence[TensorSpec], more_keys: Mapping[str, Any]
    ) -> dict[str, dict[str, Any]]:
        tables: dict[str, dict[str, Any]] = {
            f"input{index}": {"type": "input", "input_shape": spec.shape[-3:]}
            | ({"time_steps": spec.shape[0]} if len(spec.shape) > 3 else {})
            | ({"dtype": spec.dtype} if spec.dtype != "float32" else {})
            for index, spec in enumerate(inputs or [TensorSpec([1])])
        }
        wiring = {"input_layers": list(tables)} if inputs else {}
        tables[SUBJECT] = {**self._section, **wiring, **more_keys}
        return tables

    def build(self, seed: int = 0) -> nn.Module:
        torch.manual_seed(seed)
        return self.layer.build(self.node.input_specs)

    def inputs(self, size: int) -> list[Tensor]:
        """A batch for each input: the same values for the same size."""
        generator = torch.Generator().manual_seed(size)
        own = self.node.output_specs if isinstance(self.layer, InputLayer) else [TensorSpec([1])]
        specs = zip(self.node.input_specs or own[:1], self._examples or [None], strict=True)
        return [_draw(size, spec, examples, generator) for spec, examples in specs]

    def batch(self, size: int) -> list[Tensor]:
        """Those of `inputs` that the module is given."""
        count = self.layer.predicts_from if isinstance(self.layer, Loss) else None
        return self.inputs(size)[:count]

    def labels(self, size: int) -> list[Tensor]:
        """What a loss is given after its inputs: a label, or nothing."""
        assert isinstance(self.layer, Loss)
        spec, generator = self.layer.label_spec(self.node.input_specs), torch.Generator()
        if spec is None:
            return []
        if self._label_examples is not None or spec.dtype != "float32":
            return [_draw(size, spec, self._label_examples, generator.manual_seed(0))]
        *rows, width = spec.shape  # One-hot rows suit every task.
        classes = torch.randint(width, (size, *rows), generator=generator.manual_seed(0))
        return [nn.functional.one_hot(classes, width).float()]

    def is_continuous(self, index: int) -> bool:
        """False for an input of whole numbers, which has no gradient."""
        if index >= len(self._examples) or "float" not in self.node.input_specs[index].dtype:
            return False
        examples = self._examples[index]
        return examples is None or examples.is_floating_point()


def run(module: nn.Module, batch: Sequence[Tensor], seed: int = 0) -> tuple[Tensor, ...]:
    """Call the module on copies, with its random numbers fixed by `seed`."""
    torch.manual_seed(seed)
    return as_tuple(module(*(tensor.clone() for tensor in batch)))


def as_tuple(result: Any) -> tuple[Tensor, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def agree(first: Sequence[Tensor], second: Sequence[Tensor]) -> bool:
    """Equal, but for the rounding of 32-bit arithmetic. NaN is equal to NaN."""
    return len(first) == len(second) and all(
        a.shape == b.shape
        and torch.allclose(a.to_dense(), b.to_dense(), 1e-4, 1e-5, equal_nan=True)
        for a, b in zip(first, second, strict=True)
    )


def _sections(tables: Tables) -> dict[str, Section]:
    return {name: Section(name, keys, Origin(name)) for name, keys in tables.items()}


def _spec(given: Input, dtype: str) -> TensorSpec:
    if isinstance(given, Tensor):
        return TensorSpec(given.shape[1:], dtype)
    return TensorSpec(map(int, given.split(":")) if isinstance(given, str) else given, dtype)


def _draw(
    size: int, spec: TensorSpec, examples: Tensor | None, generator: torch.Generator
) -> Tensor:
    shape, dtype = (size, *spec.shape), getattr(torch, spec.dtype)
    if examples is not None:
        rows = torch.randint(len(examples), (size,), generator=generator)
        return examples[rows].reshape(shape).to(dtype)
    if dtype.is_floating_point:
        return torch.randn(shape, generator=generator).to(dtype)
    return torch.randint(2, shape, generator=generator).to(dtype)

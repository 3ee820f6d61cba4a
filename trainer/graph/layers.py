"""The components that a layer section can name."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from trainer.config.component import Component
from trainer.graph.specs import Specs, TensorSpec
from trainer.lazy import lazy_module

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer.graph import layers_torch
else:
    layers_torch = lazy_module("trainer.graph.layers_torch")

#: What a label is: one class of several, independent yes-or-no flags, or plain values.
Task = Literal["classes", "flags", "values"]
#: By a weight's name within its layer, its shape.
WeightShapes = Mapping[str, tuple[int, ...]]
#: A lowered body: tensors in, a tuple of tensors out.
Body = Callable[..., tuple["Tensor", ...]]


class Penalty(NamedTuple):
    """Pulls a weight `w` towards zero, after clipping."""

    #: Adds `l2 * w` to the gradient, and `l2 / 2 * |w|^2` to the reported loss.
    l2: float = 0.0
    #: Adds `decay * w` to the gradient, unless the optimizer has a decay of its own.
    decay: float = 0.0


class Footprint(NamedTuple):
    """What a layer keeps for the backward pass. The defaults are cautious."""

    #: Whether the backward pass reads its inputs.
    keeps_inputs: bool = True
    #: Whether the backward pass reads its outputs.
    keeps_outputs: bool = True
    #: Further floats per sample that it keeps.
    keeps: int = 0
    #: Floats per sample that it needs only while it runs.
    scratch: int = 0
    #: The output is a view of the first input, or overwrites it.
    reuses_input: bool = False


class Layer(Component):
    """Write `forward` for a layer without weights, or `build` for one with.

    Everything else is optional. Shapes are found by running the module, which makes `trainer
    check` import torch; `output_specs` and `weight_shapes` avoid that.
    """

    kind = "layer"
    #: The fewest and the most inputs. `None` means any number.
    input_count: ClassVar[tuple[int, int | None]] = (1, 1)
    #: In inference mode it is deterministic and per sample, whatever it is in training.
    pure_in_inference: ClassVar[bool] = False
    #: Weights that a model starts from may lack this layer's, which then stay as they were built.
    weights_are_optional: ClassVar[bool] = False

    @property
    def deterministic(self) -> bool:
        """In training, the output depends only on the inputs and the trainable weights."""
        return False

    @property
    def per_sample(self) -> bool:
        """In training, no sample's output depends on the rest of the batch."""
        return False

    @property
    def takes_any_strides(self) -> bool:
        """It is right for tensors in any memory layout, and need not be given contiguous ones."""
        return False

    def forward(self, *inputs: Any, **unused: Any) -> Any:
        """The output tensor, or a tuple of them, for a batch of each input.

        A layer without inputs is handed some tensor of the batch, for its size and device.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a forward or a build method")

    def build(self, inputs: Specs) -> nn.Module:
        """A new module for inputs of these specs. By default, one that calls `forward`."""
        return layers_torch.Function(self.forward)

    def load_pretrained(self, module: nn.Module) -> None:
        """Fetch starting weights. Not called when the user's weights would replace them."""

    def upgrade_weights(self, stored: Mapping[str, Tensor], inputs: Specs) -> Mapping[str, Tensor]:
        """Weights that an earlier version of the layer stored, under today's names.

        It may rename, split and join tensors. An optimizer's state for them passes through it too.
        """
        return stored

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        """The spec of each output. Raise `ConfigError` if the inputs don't fit."""
        return layers_torch.observe_outputs(self.build, inputs)

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        """The shapes of the module's `state_dict`."""
        if type(self).build is Layer.build:
            return {}
        return layers_torch.observe_weights(self.build, inputs)

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        """What other plugins may rely on, such as `TrainingOnly()` or `AlongAxes()`."""
        return ()

    def penalty(self, weight: str) -> Penalty:
        """How the weight of that name is pulled towards zero. By default it is not."""
        return Penalty()

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        """Floating-point operations for one sample, in inference."""
        return sum(spec.size for spec in outputs)

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        """What training holds in memory for this layer."""
        return Footprint()


class PureLayer(Layer):
    """A layer that is deterministic and treats each sample alone.

    The executor may cache its output or run a batch in slices.
    """

    @property
    def deterministic(self) -> bool:
        return True

    @property
    def per_sample(self) -> bool:
        return True


class InputLayer(Layer):
    """With no inputs in the graph, it is an input of the model, and reads the user's data."""

    input_count = (0, 1)

    @abstractmethod
    def sample_shape(self) -> tuple[int, ...]:
        """The shape of one sample in the user's arrays."""

    def sample_dtype(self) -> str:
        """What the data is given to it as. Only `float32` is scaled or standardized."""
        return "float32"

    def sample_is_raw(self) -> bool:
        """Whether it is given floats as they are: never scaled, and NaN for a missing one."""
        return False

    def sample_padding(self) -> float | None:
        """For sequences of varying length, the value that fills the steps after a sample's end.

        The steps lie along the first axis that is longer than 1. Scaling leaves padding as it is.
        """
        return None


class Loss(Layer):
    """An end of the graph, and one term of what training minimizes. Write `loss` or `losses`.

    Both are given each input and then, unless `label_spec` is `None`, the label from the data. So
    a loss with a second input takes that as its label. `forward` gives the prediction.
    """

    #: The kind of label, which decides how it is read and which metrics apply.
    task: ClassVar[Task] = "values"
    #: Whether `loss` also takes labels as class numbers, without the last axis.
    takes_class_numbers: ClassVar[bool] = False
    #: Whether `loss` adds up a sample's rows where `losses` has their mean, as NNTrainer's does.
    adds_rows: ClassVar[bool] = False

    @property
    def predicts_from(self) -> int:
        """How many of the inputs `forward` is given. With 0, it is no output of the model."""
        return 1

    @property
    def ignored_label(self) -> float | None:
        """A label that does not count. It also pads labels of varying length."""
        return None

    def label_spec(self, inputs: Specs) -> TensorSpec | None:
        """One sample's label. `None` if the data need not have one."""
        return self.output_specs(inputs)[0] if len(inputs) == 1 else None

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The mean over the batch."""
        return self.losses(outputs, labels).mean()

    def losses(self, *tensors: Any, **unused: Any) -> Tensor:
        """Unreduced, for weights and padding: in the prediction's shape, or 1 on an axis of it."""
        raise NotImplementedError(f"{type(self).__name__} needs a loss or a losses method")

    def criterion(self, module: nn.Module) -> Callable[..., Tensor]:
        """The function that training calls. Override it if `loss` needs the built module."""
        if type(self).loss is Loss.loss:
            return lambda *tensors: self.losses(*tensors).mean()
        return self.loss

    def forward(self, x: Tensor) -> Tensor:
        return x

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return inputs[:1]


class Container(Layer):
    """A layer that runs its node's body. Realizers make these."""

    internal = True
    input_count = (1, None)

    @abstractmethod
    def body_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        """The specs of the body's inputs."""

    @abstractmethod
    def outer_specs(self, inputs: Specs, body_outputs: Specs) -> Sequence[TensorSpec]:
        """The specs of the node's outputs."""

    @abstractmethod
    def body_runs(self, inputs: Specs) -> int:
        """How often, at most, the body runs for one sample."""

    @abstractmethod
    def wrap(self, body: Body, inputs: Specs, outputs: Specs) -> nn.Module:
        """The module that calls `body`."""

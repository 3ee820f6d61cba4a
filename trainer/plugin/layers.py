"""The components that a layer section can name."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from trainer.graph.specs import Specs, TensorSpec
from trainer.lazy import lazy_module
from trainer.plugin.component import Component

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer.plugin import layers_torch
else:
    layers_torch = lazy_module("trainer.plugin.layers_torch")

#: What a label is: one class of several, independent yes-or-no flags, or plain values.
Task = Literal["classes", "flags", "values"]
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

    keeps_inputs: bool = True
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
        return layers_torch.observe_outputs(self, inputs)

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        """The shapes of the module's `state_dict`."""
        if type(self).build is Layer.build:
            return {}
        return layers_torch.observe_weights(self, inputs)

    def penalty(self, weight: str) -> Penalty:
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


class Loss(Layer):
    """An end of the graph that takes a label. `forward` gives the prediction."""

    task: ClassVar[Task] = "values"
    #: Whether `loss` also takes labels as class numbers, without the last axis.
    takes_class_numbers: ClassVar[bool] = False

    @abstractmethod
    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The mean over the batch. `labels` has the shape of the prediction."""

    def criterion(self, module: nn.Module) -> Callable[[Tensor, Tensor], Tensor]:
        """The function that training calls. Override it if `loss` needs the built module."""
        return self.loss

    def forward(self, x: Tensor) -> Tensor:
        return x

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return inputs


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

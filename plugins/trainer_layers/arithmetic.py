"""Arithmetic without weights."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, ClassVar

from trainer.api import (
    AlongAxes,
    ConfigError,
    Field,
    Footprint,
    PureLayer,
    Specs,
    TakesMask,
    TensorSpec,
)
from trainer_layers.bases import (
    AXIS_HELP,
    AXIS_NAMES,
    MASK_KEY,
    AnyStrides,
    Axis,
    Maskable,
    NeedsFloats,
    SameShape,
    UndefinedAtZero,
    ValueByValue,
)

if TYPE_CHECKING:
    from torch import Tensor


class Elementwise(AnyStrides, NeedsFloats, ValueByValue, PureLayer):
    """Later inputs are broadcast to the shape of the first."""

    input_count: ClassVar[tuple[int, int | None]] = (2, 2)
    verb: ClassVar[str]

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        first = inputs[0].shape
        for spec in inputs[1:]:
            if len(spec.shape) != len(first):
                raise ConfigError(f"cannot {self.verb} {{inputs}}: the numbers of axes differ.")
            for axis in range(-len(first), 0):
                if spec.shape[axis] not in (1, first[axis]):
                    hint = " The larger one must come first." * (first[axis] == 1)
                    differ = AXIS_NAMES.get(axis, "time steps")
                    raise ConfigError(f"cannot {self.verb} {{inputs}}: the {differ} differ.{hint}")
        return inputs[:1]

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=self.verb in ("multiply", "divide"), keeps_outputs=False)


class Addition(Elementwise):
    """The sum of any number of inputs. Later ones are broadcast to the first."""

    name, verb = "addition", "add"
    input_count: ClassVar[tuple[int, int | None]] = (1, None)

    def forward(self, *inputs: Tensor) -> Tensor:
        return reduce(operator.add, inputs)


class Add(Addition):
    """The first input plus the second, which is broadcast."""

    name = "add"
    input_count = (2, 2)


class Subtract(Elementwise):
    """The first input minus the second, which is broadcast."""

    name = verb = "subtract"

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return first - second


class Multiply(Elementwise):
    """The first input times the second, which is broadcast."""

    name = verb = "multiply"

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return first * second

    def float_inputs(self, inputs: Specs) -> Iterable[int]:
        """Floats times flags or whole numbers are floats."""
        return [0, 1] if inputs[1].dtype == "float64" else [0]


class Divide(Elementwise):
    """The first input over the second, which is broadcast."""

    name = verb = "divide"

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return first / second

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes(), UndefinedAtZero()]


class Pow(SameShape, AnyStrides, NeedsFloats, PureLayer):
    """Raises each value to a power."""

    name = "pow"

    exponent: float = Field(1, description="The power.")

    def forward(self, x: Tensor) -> Tensor:
        return x**self.exponent

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes(), UndefinedAtZero()]


class TensorMethod(SameShape, AnyStrides, NeedsFloats, ValueByValue, PureLayer):
    """Calls the tensor's method that has the layer's name."""

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = getattr(x, self.name)()
        return result


class Sqrt(TensorMethod):
    """The square root of each value."""

    name = "sqrt"

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes(), UndefinedAtZero()]


class Sin(TensorMethod):
    """The sine of each value."""

    name = "sin"


class Cos(TensorMethod):
    """The cosine of each value."""

    name = "cos"


class Tan(TensorMethod):
    """The tangent of each value."""

    name = "tan"


class Negative(TensorMethod):
    """Each value with its sign turned."""

    name = "negative"


class Exp(TensorMethod):
    """The exponential of each value."""

    name = "exp"
    gives_way = True


class Log(TensorMethod):
    """The natural logarithm of each value."""

    name = "log"
    gives_way = True

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes(), UndefinedAtZero()]


class Abs(TensorMethod):
    """Each value without its sign."""

    name = "abs"
    gives_way = True


class Erf(TensorMethod):
    """The error function of each value."""

    name = "erf"
    gives_way = True


class Floor(TensorMethod):
    """Each value rounded down. Its gradient is zero."""

    name = "floor"
    gives_way = True


class StopGradient(SameShape, AnyStrides, ValueByValue, PureLayer):
    """Passes its input on, and no gradient back."""

    name = "stop_gradient"
    gives_way = True

    def forward(self, x: Tensor) -> Tensor:
        return x.detach()

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 0

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, keeps_outputs=False, reuses_input=True)


class Matmul(NeedsFloats, PureLayer):
    """A matrix product per channel: `C:M:K` and `C:K:N` give `C:M:N`."""

    name = "matmul"
    input_count = (2, 2)

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        (channels, rows, inner), second = inputs[0].chw, inputs[1].chw
        if second[:2] != (channels, inner):
            raise ConfigError(
                f"cannot multiply {{inputs}}: the second must be {channels}:{inner}:N."
            )
        return [TensorSpec([channels, rows, second[2]])]

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return first @ second

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 2 * outputs[0].size * inputs[0].shape[-1]


class Reduction(Maskable, NeedsFloats, PureLayer):
    input_count = (1, 2)

    axis: Axis = Field(description=f"The axis that gets a length of 1. {AXIS_HELP}")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        self.check_mask(inputs, axes=[self.axis])
        return [TensorSpec(inputs[0].chw).with_axis(self.axis, 1)]

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes((self.axis,)), TakesMask(MASK_KEY, steps_of=None)]

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return inputs[0].size

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, keeps_outputs=False)


class ReduceMean(Reduction):
    """The mean along one axis."""

    name = "reduce_mean"

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            return x.mean(self.axis, keepdim=True)
        steps = mask.sum(self.axis, keepdim=True)
        return (x * mask).sum(self.axis, keepdim=True) / steps.clamp(min=1)


class ReduceSum(Reduction):
    """The sum along one axis."""

    name = "reduce_sum"

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return (x if mask is None else x * mask).sum(self.axis, keepdim=True)


LAYERS = (
    *(Addition, Add, Subtract, Multiply, Divide, Matmul),
    *(Pow, Sqrt, Sin, Cos, Tan, Negative, Exp, Log, Abs, Erf, Floor, StopGradient),
    *(ReduceMean, ReduceSum),
)

"""`[model] class_weight`: how much each class counts in training."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import NonNegativeFloat, ValidationError, field_validator

from trainer.api import (
    Batch,
    Blueprint,
    ConfigError,
    Diagnostics,
    Extension,
    Field,
    Loss,
    Port,
    Transform,
    lazy_module,
)
from trainer_layers.losses.bases import ScoresRegions

if TYPE_CHECKING:
    from trainer_layers.losses import class_weight_torch
else:
    class_weight_torch = lazy_module("trainer_layers.losses.class_weight_torch")

Setting = tuple[Literal["balanced"] | NonNegativeFloat, ...]
_BALANCED = ("balanced",)


class ClassWeight(Extension):
    """Makes some classes count more than others in the loss of training."""

    name = "class_weight"
    gives_way = True

    class_weight: Setting | None = Field(
        None,
        description="A number for each class, or `balanced` to make all classes count alike.",
        examples=["balanced", "1, 5"],
    )

    @field_validator("class_weight", mode="wrap")
    @classmethod
    def _is_balanced_or_numbers(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            setting = validate([str(item).lower() for item in given]) if given else ()
        except ValidationError:
            setting = ()
        if given is None or setting == _BALANCED or (any(setting) and "balanced" not in setting):
            return setting or None
        raise ValueError("expected balanced, or numbers from 0 that are not all 0")

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        if self.class_weight is None:
            return
        for port in _weighted_ports(self.class_weight, blueprint.labels):
            node = blueprint.graph[port.ref.node]
            assert isinstance(node.layer, Loss)
            if node.trait(ScoresRegions) or type(node.layer).losses is Loss.losses:
                message = f'the loss of "{port.name}" cannot weigh its labels by class.'
                raise ConfigError(message, "class_weight")

    def batch_transforms(self) -> Sequence[Transform]:
        return [_Weighing(setting=self.class_weight)] if self.class_weight else []


class _Weighing(Transform):
    name = "class_weight"
    changes_inputs = False

    setting: Setting

    def prepare(
        self, inputs: Sequence[Port], labels: Sequence[Port], batches: Iterable[Batch]
    ) -> Callable[[Batch], Batch]:
        ports = _weighted_ports(self.setting, labels)
        if self.setting == _BALANCED:
            return class_weight_torch.balanced(ports, batches)
        return class_weight_torch.listed(ports, [float(number) for number in self.setting])


def _weighted_ports(setting: Setting, labels: Sequence[Port]) -> list[Port]:
    ports = [port for port in labels if port.task in ("classes", "flags")]
    if not ports:
        message = "class_weight needs a loss for classes or flags, such as loss = cross."
        raise ConfigError(message, "class_weight")
    fitting = [port for port in ports if setting == _BALANCED or len(setting) == _classes(port)]
    if not fitting:
        raise ConfigError(
            f'class_weight has {len(setting)} numbers, and "{ports[0].name}" needs '
            f"{_classes(ports[0])}.",
            "class_weight",
        )
    return fitting


def _classes(port: Port) -> int:
    """A single flag, or a map of them, has the classes off and on."""
    width = port.spec.shape[-1]
    return width if port.task == "classes" or 1 < width == port.spec.size else 2

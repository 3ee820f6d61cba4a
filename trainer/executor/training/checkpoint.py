"""Everything that resuming needs, in one file so that it changes all at once."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from trainer.errors import ConfigError, listing
from trainer.executor.network.upgrades import upgraded
from trainer.executor.runtime.packing import pack, unpack
from trainer.executor.training.identity import identify_layers
from trainer.plugin.training import Weights
from trainer.realize.blueprint import Blueprint


class Stateful(Protocol):
    """A part of a run that resumes. Its state is JSON values and tensors, nested in any way."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


@dataclass
class Progress:
    """Shuffling and dropout are seeded from counters, so no generator needs storing."""

    #: Finished epochs and updates.
    epoch: int = 0
    step: int = 0
    #: Finished batches of the current epoch and, for each of its figures, a sum and a count.
    batch: int = 0
    sums: dict[str, tuple[float, float]] = field(default_factory=dict)
    #: The epoch whose weights a callback chose as the result.
    kept_epoch: int | None = None
    kept_by: str = ""
    callback_state: dict[str, Any] = field(default_factory=dict)

    def add(self, figure: str, total: float, count: float) -> None:
        earlier = self.sums.get(figure, (0, 0))
        self.sums[figure] = earlier[0] + total, earlier[1] + count

    def state_dict(self) -> dict[str, Any]:
        return vars(self)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


@dataclass(frozen=True)
class Checkpoint:
    identity: Mapping[str, str]
    weights: Mapping[str, Tensor]
    kept_weights: Mapping[str, Tensor]
    #: The state of each `Stateful` part.
    parts: Mapping[str, Any]
    #: As JSON lines, which a long run cannot afford to encode each time.
    history: str

    def contents(self) -> tuple[dict[str, Tensor], dict[str, str]]:
        tensors = {f"weights:{name}": tensor for name, tensor in self.weights.items()}
        tensors |= {f"kept:{name}": tensor for name, tensor in self.kept_weights.items()}
        rest = {"identity": self.identity, "parts": pack(self.parts, tensors)}
        tensors["history"] = torch.from_numpy(np.array(bytearray(self.history, "ascii")))
        return tensors, {"run": json.dumps(rest)}

    @classmethod
    def of(
        cls, tensors: Mapping[str, Tensor], metadata: Mapping[str, str], samples: int, size: int
    ) -> Self:
        """Format 1 needs the samples of an epoch, and the size of a batch."""
        rest = json.loads(metadata["run"])
        if "parts" in rest:
            parts = unpack(rest["parts"], tensors)
        else:
            parts = _parts_of_format_1(rest, _named("optimizer", tensors), samples, size)
        weights = _named("weights", tensors), _named("kept", tensors)
        return cls(rest["identity"], *weights, parts, tensors["history"].numpy().tobytes().decode())

    def upgraded(self, blueprint: Blueprint) -> Self:
        """With the names that the layers give their weights today."""
        optimizer = self.parts["optimizer"]
        last = upgraded(Weights(self.weights, optimizer["weights"]), blueprint)
        identity = dict(self.identity)
        if last.tensors.keys() != self.weights.keys():
            then, now = (identify_layers(blueprint, w) for w in (self.weights, last.tensors))
            identity |= {name: now[name] for name in now if identity.get(name) == then[name]}
        return replace(
            self,
            identity=identity,
            weights=last.tensors,
            kept_weights=upgraded(Weights(self.kept_weights), blueprint).tensors,
            parts={**self.parts, "optimizer": optimizer | {"weights": last.optimizer_state}},
        )

    def refuse_changes(self, identity: Mapping[str, str], folder: Path) -> None:
        names = dict.fromkeys([*identity, *self.identity])
        if changed := [name for name in names if identity.get(name) != self.identity.get(name)]:
            raise ConfigError(
                f"cannot resume {folder}: changed since it started: {listing(changed)}. To go on "
                f"with the config that it stored, run `trainer train {folder} --resume`. To go on "
                f"from its weights in a new run, use --weights {folder} and another --out."
            )


def _named(group: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    prefix = f"{group}:"
    return {n.removeprefix(prefix): t.clone() for n, t in tensors.items() if n.startswith(prefix)}


def _parts_of_format_1(
    rest: dict[str, Any], moments: Mapping[str, Tensor], samples: int, batch_size: int
) -> dict[str, Any]:
    progress, state = rest["progress"], rest["optimizer"]
    for stored_name, tensor in moments.items():
        name, key = stored_name.split(":", 1)
        state.setdefault(name, {})[key] = tensor
    seen = progress.pop("loss_sum"), min(samples, progress["batch"] * batch_size)
    return {
        "optimizer": {"weights": state, "scaler": progress.pop("scaler_state")},
        "source": {"pass": progress["epoch"], "position": progress["batch"]},
        "progress": progress | {"sums": {"train_loss": seen}},
    }

"""What the modules of all pretrained models share: weights under the names of their files."""

from collections.abc import Collection, Mapping
from typing import Any

from torch import Tensor, nn

from trainer.api import ConfigError, TensorSpec, listing
from trainer_realizers.pretrained import hub
from trainer_realizers.pretrained.file_named import FileNamed
from trainer_realizers.pretrained.translation import translation_to_files

CHOOSE = "Say which output describes its input: features = first_token or mean."


class HubModule(nn.Module):
    def adopt(self, network: Any, *, pools: bool) -> None:
        _remove_unused_state(network, pools=pools)
        to_files = translation_to_files(network)
        self.model: Any = FileNamed(network, to_files) if to_files.changes_anything else network
        #: A reparametrization may add further weights, which no model's files have.
        self.own_weights = tuple(self.model.state_dict(prefix="model."))

    def check_input(self, sample: TensorSpec) -> None:
        """Raise `ConfigError` for what a run on the meta device would let pass."""

    @property
    def build_options(self) -> dict[str, Any]:
        """What its network was built with, for `hub.trained_weights`."""
        raise NotImplementedError

    @property
    def network(self) -> Any:
        return self.model.network if isinstance(self.model, FileNamed) else self.model

    def upgraded(self, stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Weights under our names, from those of the model's files or of this transformers."""
        wanted = self.model.state_dict().keys()
        result = {name: w for name, w in stored.items() if not name.startswith("model.")}
        weights = {n.removeprefix("model."): w for n, w in stored.items() if n not in result}
        hosts = {_host(name, weights) for name in weights}
        if isinstance(self.model, FileNamed) and not hosts <= wanted:
            weights = self.model.to_files(weights)
        # Some versions have all of a model inside one more module, such as `vision_model`.
        root = next(iter(wanted)).partition(".")[0]
        for name, tensor in weights.items():
            host = _host(name, weights)
            spellings = host, f"{root}.{host}", host.partition(".")[2]
            ours = next((spelling for spelling in spellings if spelling in wanted), None)
            if ours or not _is_index(name, tensor):
                result[f"model.{ours or host}{name.removeprefix(host)}"] = tensor
        return result

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any) -> None:
        names = [name for name in state_dict if name.startswith(prefix)]
        stored = {name.removeprefix(prefix): state_dict.pop(name) for name in names}
        state_dict.update({prefix + name: w for name, w in self.upgraded(stored).items()})
        super()._load_from_state_dict(state_dict, prefix, *rest)


def load_weights(module: HubModule, source: str) -> None:
    trained = hub.trained_weights(source, module.network.config, **module.build_options)
    stored = module.upgraded({f"model.{name}": tensor for name, tensor in trained.items()})
    state = module.model.state_dict(prefix="model.")
    wanted = {name: state[name] for name in module.own_weights}
    if missing := [name.removeprefix("model.") for name in wanted if name not in stored]:
        hint = f" {CHOOSE}" if all(name.startswith("pooler.") for name in missing) else ""
        raise ConfigError(f'"{source}" lacks the weights {listing(missing)}.{hint}', "model")
    for name, tensor in wanted.items():
        tensor.copy_(stored[name])


def _remove_unused_state(network: Any, *, pools: bool) -> None:
    pooler = getattr(network, "pooler", None)
    if not pools and pooler is not None and list(pooler.parameters()):
        network.pooler = None  # The file may have no weights for it.
    for inner in network.modules():
        if isinstance(inner, nn.BatchNorm2d) and inner.momentum is not None:
            inner.num_batches_tracked = None
        for name, buffer in list(inner.named_buffers(recurse=False)):
            if _is_index(name, buffer):
                inner.register_buffer(name, buffer, persistent=False)


def _host(name: str, names: Collection[str]) -> str:
    """The weight that a reparametrization has added this one to, as `NAME_SUFFIX`, or itself."""
    stems = (name[:index] for index, letter in enumerate(name) if letter == "_")
    return next((stem for stem in stems if stem in names), name)


def _is_index(name: str, tensor: Tensor) -> bool:
    """A table of positions that the model computes. Only some versions of transformers store it."""
    return not tensor.is_floating_point() and name.endswith(("_index", "_ids", "_idxs"))

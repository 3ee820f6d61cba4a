"""The members of a written module: torch's own modules, tensors, and classes of ours."""

import inspect
import keyword
import re
import unicodedata
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from trainer_export.common.names import Namespace
from trainer_export.common.tracing import Part
from trainer_export.python.expressions import literal

#: What the file's own code needs, and what `nn.Module` has.
RESERVED = frozenset(
    {
        *keyword.kwlist,
        *dir(nn.Module()),
        *("self", "torch", "nn", "math", "abs", "float", "weights", "load_file", "loop"),
        *("F", "Model", "Path", "Callable", "CLASSES", "WEIGHTS"),
    }
)


class Members:
    """Nodes that share their weights, and do the same with them, share a member."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], str] = {}
        self.names = Namespace(RESERVED)
        #: The lines of `__init__`.
        self.declarations: list[str] = []
        #: The module's `state_dict`, and where each of the model's weights is in it.
        self.tensors: dict[str, Tensor] = {}
        self.own_names: dict[str, str] = {}

    def module(self, part: Part, name: str, made: str, tensors: Mapping[str, Tensor]) -> str:
        """The expression of the module that the call `made` gives."""
        if not tensors and (plain := re.fullmatch(r"nn\.(\w+)\(\)", made)):
            name = plain[1].lower()  # One `relu` serves all.
        own = {weight.data_ptr() for weight in part.tensors().values()}
        key = name, made, *(t.data_ptr() for t in tensors.values() if t.data_ptr() in own)
        if key not in self._known:
            self._known[key] = attribute = self.names.claim(identifier(name))
            self.declarations.append(f"self.{attribute} = {made}")
            self._store(part, {f"{attribute}.{path}": t for path, t in tensors.items()})
        return f"self.{self._known[key]}"

    def weight(self, part: Part, name: str) -> str:
        """The expression of one weight that belongs to no module."""
        key = (f"{part.node.weight_key}.{name}",)
        if key not in self._known:
            weight = part.module.state_dict(keep_vars=True)[name]
            self._known[key] = attribute = self.names.claim(identifier(*key))
            self.declarations.append(declaration(attribute, weight))
            self._store(part, {attribute: weight})
        return f"self.{self._known[key]}"

    def _store(self, part: Part, tensors: Mapping[str, Tensor]) -> None:
        self.tensors |= {path: tensor.detach().clone() for path, tensor in tensors.items()}
        paths = {tensor.data_ptr(): path for path, tensor in tensors.items()}
        for name, weight in part.module.state_dict().items():
            if weight.data_ptr() in paths:
                self.own_names[f"{part.node.weight_key}.{name}"] = paths[weight.data_ptr()]


def identifier(name: str) -> str:
    text = unicodedata.normalize("NFKC", name)  # As Python reads identifiers.
    text = "".join(c if f"_{c}".isidentifier() else "_" for c in text)
    return text if text.isidentifier() and not text.startswith("_") else f"layer_{text}"


def class_name(name: str) -> str:
    return identifier("".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]", name)))


def constructor(module: nn.Module, kind: type[nn.Module] | None = None) -> str | None:
    """The call that makes one of torch's own modules, if its attributes tell."""
    kind = kind or type(module)
    if kind not in vars(nn).values() or any(module.children()):
        return None
    arguments = []
    for name, parameter in inspect.signature(kind).parameters.items():
        if name in ("device", "dtype") or name.startswith("_"):
            continue
        if not hasattr(module, name):
            return None
        value = getattr(module, name)
        value = value is not None if name == "bias" else value
        if isinstance(value, tuple) and len(set(value)) == 1 and value[0] == parameter.default:
            continue
        try:
            if parameter.default is parameter.empty:
                arguments.append(literal(value))
            elif value != parameter.default:
                arguments.append(f"{name}={literal(value)}")
        except NotImplementedError:
            return None
    return f"nn.{kind.__name__}({', '.join(arguments)})"


def declaration(name: str, value: Tensor | nn.Module) -> str:
    if isinstance(value, nn.Module):
        if (made := constructor(value)) is None:
            raise NotImplementedError("its code has branches or loops of torch's own")
        return f"self.{name} = {made}"
    dtype = "" if value.dtype == torch.float32 else f", dtype={value.dtype}"
    zeros = f"torch.zeros({list(value.shape)}{dtype})"
    if isinstance(value, nn.Parameter) and value.is_floating_point():
        return f"self.{name} = nn.Parameter({zeros})"
    return f'self.register_buffer("{name}", {zeros})'


def function(signature: str, lines: Sequence[str]) -> str:
    """The source of a method."""
    return "\n".join([f"    def {signature}:", *(f"        {line}" for line in lines)])

"""Torch's own modules, for layers that declare that they do the same work."""

import re

import torch
from torch import nn
from torch.nn import functional

from trainer.api import Affine, BatchNorm, Node, Recurrent
from trainer_export.common.tracing import random_batch, same_results
from trainer_export.python.members import constructor
from trainer_export.python.target import Target


@torch.no_grad()
def write_padded_convolution(node: Node, target: Target) -> str | None:
    trait, module = node.trait(Affine), target.module
    if trait is None or constructor(module) or not isinstance(module, nn.Conv2d):
        return None
    made, x = constructor(module, nn.Conv2d), random_batch(node.input_specs[0], 2)
    plain = nn.Conv2d.forward(module, functional.pad(x, trait.padding))
    # The trait says that it is linear, and not that it is nothing but a convolution.
    if made is None or not same_results(plain, module(x)):
        return None
    return f"{target.member(made, module.state_dict())}(F.pad({target.inputs[0]}, {trait.padding}))"


def write_batch_norm(node: Node, target: Target) -> str | None:
    trait, weights = node.trait(BatchNorm), target.module.state_dict()
    if trait is None or "weight" not in weights or len(node.input_specs[0].shape) != 3:
        return None
    length = len(weights["weight"])
    made = f"nn.BatchNorm2d({length}, eps={trait.epsilon}, momentum={trait.momentum:.6g})"
    member = target.member(made, {**nn.BatchNorm2d(length).state_dict(), **weights})
    swap = f".transpose(1, {trait.axis})" if trait.axis > 1 else ""
    return f"{member}({target.inputs[0]}{swap}){swap}"


def write_recurrent(node: Node, target: Target) -> str | None:
    trait, weights = node.trait(Recurrent), target.module.state_dict()
    if trait is None or not _torch_has(trait):
        return None
    options = {
        "nonlinearity='relu'": trait.activation == "relu",
        "bias=False": "bias_ih" not in weights,
        "batch_first=True": True,
        "bidirectional=True": trait.bidirectional,
    }
    sizes = node.input_specs[0].shape[-1], trait.unit
    arguments = [*map(str, sizes), *(option for option, applies in options.items() if applies)]
    tensors = {re.sub("(?<=_[ih]h)", "_l0", name): weight for name, weight in weights.items()}
    for name in [name for name in tensors if name.startswith("bias_ih")]:
        tensors.setdefault(name.replace("_ih", "_hh"), torch.zeros_like(tensors[name]))
    member = target.member(f"nn.{trait.cell.upper()}({', '.join(arguments)})", tensors)
    steps = "" if trait.return_sequences else ", -1:"
    return f"{member}({target.inputs[0]}[:, 0])[0][:, None{steps}]"


def _torch_has(trait: Recurrent) -> bool:
    if trait.cell == "rnn":
        return trait.activation in ("tanh", "relu")
    usual = (trait.activation, trait.gate_activation) == ("tanh", "sigmoid")
    return usual and (trait.cell == "lstm" or trait.reset_after)

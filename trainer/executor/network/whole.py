"""A model as a plain `nn.Module`."""

from typing import Self

from torch import Tensor, nn

from trainer.errors import DataError, listing
from trainer.executor.data import edges
from trainer.executor.data.columns import check_input
from trainer.executor.network.lowering import lower
from trainer.executor.network.modules import Layers, fixed_norms
from trainer.realize.blueprint import Blueprint
from trainer.runs.preprocessing import Preprocessing


class Network(nn.Module):
    """Takes a batch of each input, in file order, and gives what `predict` gives.

    Each layer is a child under its section's name. Characters and names that `nn.Module` refuses
    are escaped with `%`.
    """

    def __init__(self, blueprint: Blueprint, layers: Layers, preprocessing: Preprocessing) -> None:
        super().__init__()
        graph, needed = blueprint.graph, blueprint.for_prediction
        inlets = edges.inlets(needed, preprocessing)
        self._inlets = nn.ModuleList(inlets.values()).to(layers.device)
        self._outlets = nn.ModuleList(edges.outlets(needed, preprocessing)).to(layers.device)
        self._ports = needed.inputs
        modules = [(node, layers.module_for(node)) for node in graph.walk()]
        self._frozen = [module for node, module in modules if node.frozen]
        self._frozen += [norm for node, module in modules for norm in fixed_norms(node, module)]
        self._program = lower(needed.graph, layers, list(inlets), needed.graph.outputs, inlets)
        for node in graph.walk():
            name = node.name.replace(".", "%2E")
            self.add_module(f"{name}%" if hasattr(self, name) else name, layers.module_for(node))
        self.eval()

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        self._check(inputs)
        results = zip(self._outlets, self._program(*inputs), strict=True)
        outputs = tuple(outlet(result) for outlet, result in results)
        return outputs[0] if len(outputs) == 1 else outputs

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._frozen:
            module.eval()
        return self

    def _check(self, inputs: tuple[Tensor, ...]) -> None:
        """The inlets reshape, so they would take any tensor with a fitting number of values."""
        if len(inputs) != len(self._ports):
            names = listing(port.name for port in self._ports)
            raise DataError(f"expected a tensor for each of {names}, and found {len(inputs)}.")
        for x, port in zip(inputs, self._ports, strict=True):
            if not (isinstance(x, Tensor) and isinstance(x.numel(), int)):
                return  # A tracer has no plain sizes.
            fills_a_vector = x.shape[1:].numel() == port.spec.size == port.spec.shape[-1]
            if not fills_a_vector:
                check_input(x, port)

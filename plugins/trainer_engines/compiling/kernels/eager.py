"""Operators that keep torch's own kernel. Under another name, Inductor leaves them alone."""

from collections.abc import Callable
from typing import Any

import torch

from trainer_engines.compiling.failures import Uncompilable

aten = torch.ops.aten
_LIBRARY = torch.library.Library("trainer", "FRAGMENT")

#: Inductor's would end the process on an index that is out of range.
_LOOKUPS = aten.embedding.default, aten.gather.default, aten.index_select.default
#: Inductor's would add in the order in which the threads arrive, and a resume would not be exact.
_SUMS = (
    aten.embedding_dense_backward.default,
    aten.index_add.default,
    aten.scatter_add.default,
    aten.max_pool2d_with_indices_backward.default,
)


def define(name: str, signature: str, kernel: Callable[..., Any], shapes: Any = None) -> Any:
    """An operator whose results are contiguous. `shapes` stands in for it while compiling."""
    _LIBRARY.define(name + signature)
    _LIBRARY.impl(name, kernel, "CPU")
    _LIBRARY.impl(name, shapes or kernel, "Meta")
    return getattr(torch.ops.trainer, name).default


def _renamed(op: Any) -> Any:
    signature = "(" + str(op._schema).partition("(")[2]
    return define(op.overloadpacket.__name__, signature, lambda *a, **k: op(*a, **k).contiguous())


def _product_rules() -> dict[Any, Any]:
    """For `fast_products`. Inductor takes oneDNN's only for weights that never change."""
    if not torch.backends.mkldnn.is_available():
        return {}
    op = torch.ops.mkldnn._linear_pointwise.default
    product = define(
        "product",
        "(Tensor x, Tensor weight, Tensor? bias) -> Tensor",
        lambda x, weight, bias: op(x, weight, bias, "none", [], ""),
        lambda x, weight, bias: x.new_empty(*x.shape[:-1], len(weight)),
    )
    return {op: lambda *args: product(*args[:3]) if args[3] == "none" else NotImplemented}


def _refuse_lstm(*arguments: Any) -> None:
    raise Uncompilable("oneDNN's LSTM is not for Inductor, and fused_lstm is switched off")


ONEDNN_PRODUCTS = _product_rules()
RULES = {op: _renamed(op) for op in (*_LOOKUPS, *_SUMS)} | ONEDNN_PRODUCTS
RULES[aten.mkldnn_rnn_layer.default] = _refuse_lstm

"""Where a `model.module` that release 0.1.0 pickled looks for this."""

from trainer.graph.layers_torch import Function

__all__ = ["Function"]

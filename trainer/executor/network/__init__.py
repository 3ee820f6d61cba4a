"""From a graph to torch. A `model.module` that release 0.1.0 pickled looks for `Network` here."""

from trainer.executor.network.whole import Network

__all__ = ["Network"]

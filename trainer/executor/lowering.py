"""Where a `model.module` that release 0.1.0 pickled looks for these."""

from trainer.executor.network.lowering import Program, only

__all__ = ["Program", "only"]

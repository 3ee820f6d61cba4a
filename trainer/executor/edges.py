"""Where a `model.module` that release 0.1.0 pickled looks for these."""

from trainer.executor.data.edges import Inlet, Outlet

__all__ = ["Inlet", "Outlet"]

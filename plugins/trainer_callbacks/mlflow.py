"""Logs a run to MLflow."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from trainer.api import Field, Run, Step, lazy_module, require_extra
from trainer_callbacks.logger import Logger

if TYPE_CHECKING:
    from trainer_callbacks import mlflow_record
else:
    mlflow_record = lazy_module("trainer_callbacks.mlflow_record")


class MLflow(Logger):
    """Logs the config's keys and each epoch's figures to MLflow. Needs its extra.

    The variable `MLFLOW_TRACKING_URI` says where, as it does for any use of MLflow.
    """

    name = "mlflow"
    gives_way = True

    experiment: str = Field("trainer", description="It is made if it does not exist.")
    run_name: str | None = Field(None, description="By default, the name of the run folder.")

    #: A `Record`. Pydantic would import MLflow to read that type.
    _record: Any = None

    def on_start(self, run: Run) -> None:
        require_extra("mlflow", "mlflow")
        if run.leads:
            name = self.run_name or (run.folder.absolute().name if run.folder else None)
            config, earlier = run.model.blueprint.config, run.state.get(self.name)
            self._record = mlflow_record.Record(self.experiment, name, config, earlier)
            run.state[self.name] = self._record.run_id

    def on_step(self, run: Run, step: Step) -> None:
        if self._record:
            self._record.add({"step_loss": step.loss, "learning_rate": step.rate}, step.index)

    def on_epoch_end(self, run: Run) -> None:
        if self._record:
            figures = dict(run.history[-1])
            epoch = int(figures.pop("epoch"))
            self._record.add(figures, epoch)
            self._record.send()

    def on_end(self, run: Run) -> None:
        if self._record:
            epoch = run.kept_epoch or len(run.history)
            kept = (figures for figures in run.history if figures["epoch"] == epoch)
            self._record.add({f"result/{name}": x for name, x in next(kept, {}).items()}, epoch)
            self._record.end("FINISHED")

    def on_failure(self, run: Run, error: BaseException) -> None:
        if self._record:
            self._record.end("FAILED" if isinstance(error, Exception) else "KILLED")

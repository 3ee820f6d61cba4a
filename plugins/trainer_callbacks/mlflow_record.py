"""One run in MLflow's store. Its figures are sent in batches, since each call may be a request."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from trainer.api import Config, RunError, as_text, warn

#: MLflow's limits for one call, and for a key and a value.
_MOST_METRICS, _MOST_PARAMS, _LONGEST_KEY, _LONGEST_VALUE = 1000, 100, 250, 6000


class Record:
    def __init__(
        self, experiment: str, name: str | None, config: Config, earlier: str | None
    ) -> None:
        """`earlier` is the id of the run that is being resumed."""
        self._unsent: list[Any] = []
        self._has_warned = False
        try:
            self._client = MlflowClient()
            self.run_id = self._continued(earlier) or self._started(experiment, name, config)
        except Exception as error:  # It passes on those of its database and of its network.
            raise RunError(f"MLflow cannot start a run: {_first_line(error)}") from error

    def add(self, figures: Mapping[str, float], step: int) -> None:
        now = int(time.time() * 1000)
        self._unsent += [Metric(_key(name), value, now, step) for name, value in figures.items()]

    def send(self) -> None:
        """What cannot be sent waits for the next call."""
        with self._going_on():
            while self._unsent:
                self._client.log_batch(self.run_id, self._unsent[:_MOST_METRICS])
                del self._unsent[:_MOST_METRICS]

    def end(self, status: str) -> None:
        self.send()
        with self._going_on():
            self._client.set_terminated(self.run_id, status)

    def _continued(self, run_id: str | None) -> str | None:
        try:
            if run_id:
                self._client.update_run(run_id, status="RUNNING")
        except MlflowException:  # It was deleted, or this is another store.
            return None
        return run_id

    def _started(self, experiment: str, name: str | None, config: Config) -> str:
        found = self._client.get_experiment_by_name(experiment)
        place = found.experiment_id if found else self._client.create_experiment(experiment)
        run_id = str(self._client.create_run(place, run_name=name).info.run_id)
        values = {
            _key(f"{title}.{key}"): as_text(value)[:_LONGEST_VALUE]
            for title, section in (*config.settings.items(), *config.layers.items())
            for key, value in section.values.items()
        }
        params = [Param(*pair) for pair in values.items()]
        for start in range(0, len(params), _MOST_PARAMS):
            self._client.log_batch(run_id, params=params[start : start + _MOST_PARAMS])
        return run_id

    @contextmanager
    def _going_on(self) -> Iterator[None]:
        """A store that is away for a while must not cost the training."""
        try:
            yield
        except Exception as error:
            if not self._has_warned:
                warn(f"MLflow takes no figures, and training goes on: {_first_line(error)}")
            self._has_warned = True


def _key(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)[:_LONGEST_KEY]


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]

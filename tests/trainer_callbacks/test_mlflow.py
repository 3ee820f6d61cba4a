import pytest

import trainer

SECTION = "[callbacks.mlflow]\nsteps = true\n"


@pytest.fixture
def store(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")


def test_a_resumed_run_is_one_run_with_its_keys_epochs_and_steps(fit, store):
    client = pytest.importorskip("mlflow").MlflowClient()
    losses = fit(SECTION, epochs=2)[1].train_loss
    losses += fit(SECTION, epochs=4, resume=True)[1].train_loss

    (run,) = client.search_runs(client.get_experiment_by_name("trainer").experiment_id)

    assert (run.info.status, run.info.run_name) == ("FINISHED", "run")
    assert run.data.params["optimizer.learning_rate"] == "0.05"
    for name, steps in (("train_loss", [1, 2, 3, 4]), ("step_loss", [0, 1, 2, 3])):
        logged = client.get_metric_history(run.info.run_id, name)
        assert [each.step for each in logged] == steps
        assert [each.value for each in logged] == pytest.approx(losses)


def test_a_store_that_cannot_be_opened_stops_the_run_at_its_start(fit, store, monkeypatch):
    pytest.importorskip("mlflow")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nothing://here")
    with pytest.raises(trainer.TrainerError, match="MLflow cannot start"):
        fit(SECTION)

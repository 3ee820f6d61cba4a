import numpy as np
import pytest
from sklearn import metrics

import trainer


@pytest.mark.parametrize("batch", [1, 7, 100])
def test_each_sample_counts_once(job, monkeypatch, batch):
    monkeypatch.setattr("trainer.plan.memory.inference_batch", lambda *_: batch)
    model = job.load(overrides={"model.metrics": "accuracy, top_k, macro_f1", "model.top_k": 2})
    scores = model.predict(job.x).astype(np.float64)

    assert model.evaluate(job.x, job.y) == pytest.approx(
        {
            "loss": -np.log(scores[np.arange(44), job.y]).mean(),
            "accuracy": metrics.accuracy_score(job.y, scores.argmax(1)),
            "top_k": metrics.top_k_accuracy_score(job.y, scores, k=2),
            "macro_f1": metrics.f1_score(job.y, scores.argmax(1), average="macro"),
            "samples": 44,
        }
    )


def test_values_are_measured_in_their_own_units(job):
    job.edit("activation = softmax", "")
    model, y = job.load(overrides={"model.loss": "mse"}), 5000 + 100 * job.x[:, :3]
    model.fit(job.x, y, quiet=True)

    figures, predicted = model.evaluate(job.x, y), model.predict(job.x)

    assert list(figures)[:4] == ["loss", "mae", "rmse", "samples"]
    assert figures["mae"] == pytest.approx(metrics.mean_absolute_error(y, predicted), 1e-4)
    assert figures["rmse"] == pytest.approx(metrics.mean_squared_error(y, predicted) ** 0.5, 1e-4)


def test_a_metric_for_other_labels_is_refused(job):
    job.edit("activation = softmax", "")
    model = job.load(overrides={"model.loss": "mse", "model.metrics": "top_k"})

    with pytest.raises(trainer.ConfigError, match='"top_k" is for labels that are classes'):
        model.fit(job.x, job.x[:, :3])

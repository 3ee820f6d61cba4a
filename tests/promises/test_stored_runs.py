"""What a release stored opens whole, predicts the same, and resumes to that release's result."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import trainer

RELEASES = Path(__file__).with_name("releases")
RUNS = sorted(RELEASES.glob("*/runs/*"))
every_run = pytest.mark.parametrize(
    "stored", RUNS, indirect=True, ids=lambda path: f"{path.parents[1].name}-{path.name}"
)
TOLERANCE = {"rtol": 1e-5, "atol": 1e-5}


class StoredRun:
    """A copy of a run, whose config and data are no longer where it remembers them."""

    def __init__(self, source, project):
        self.recorded = json.loads((source / "recorded.json").read_bytes())
        self.folder = shutil.copytree(source / "run", project.with_name("run"))
        self.config = project / self.recorded["config"]
        self.plugins = [project / path for path in self.recorded["plugins"]]
        self.data = {key: str(project / path) for key, path in self.recorded["data"].items()}

    def load(self, **overrides):
        overrides["model.device"] = "cpu"
        return trainer.load(self.folder, plugins=self.plugins, overrides=overrides)

    def resuming_the_folder(self):
        changes = self.data | {"model.epochs": self.recorded["epochs"]}
        return [self.folder, *self._options(), *(f"--set={k}={v}" for k, v in changes.items())]

    def resuming_the_config(self):
        return [self.config, "--out", self.folder, *self._options()]

    def _options(self):
        return ["--resume", "--set=model.device=cpu", *(f"--plugin={p}" for p in self.plugins)]


@pytest.fixture
def stored(request, project):
    return StoredRun(request.param, project)


def assert_close(actual, recorded, name):
    assert list(actual.shape) == recorded["shape"], name
    np.testing.assert_allclose(actual.ravel(), recorded["values"], **TOLERANCE, err_msg=name)


def assert_resumed_weights(stored):
    weights = stored.load().weights
    assert weights.keys() == stored.recorded["resumed_weights"].keys()
    for name, recorded in stored.recorded["resumed_weights"].items():
        assert_close(weights[name].numpy(), recorded, name)


@every_run
@pytest.mark.filterwarnings("error::trainer.TrainerWarning")
def test_it_opens_whole_and_predicts_the_same(stored):
    model = stored.load()

    weights = {name: weight.numpy() for name, weight in model.weights.items()}
    np.testing.assert_equal(weights, load_file(stored.folder / "weights.safetensors"))
    assert list(model.classes) == stored.recorded["classes"]
    predictions = model.predict(stored.data["train_set.path"])
    assert_close(predictions, stored.recorded["predictions"], "predictions")


@every_run
def test_it_evaluates_the_same(stored):
    figures, recorded = stored.load(**stored.data).evaluate(), stored.recorded["figures"]

    assert {name: figures[name] for name in recorded} == pytest.approx(recorded, rel=1e-5)


@every_run
@pytest.mark.parametrize("way", [StoredRun.resuming_the_folder, StoredRun.resuming_the_config])
def test_it_resumes_to_the_recorded_result(stored, way, cli):
    metrics = stored.folder / "metrics.jsonl"
    before = [json.loads(line) for line in metrics.read_bytes().splitlines()]

    result = cli("train", *way(stored))

    assert (result.status, "warning" in result.err) == (0, False), result.err
    history = [json.loads(line) for line in metrics.read_bytes().splitlines()]
    # The times of the stored epochs show that the run did not simply start again.
    assert history[: len(before)] == before
    assert len(history) > len(before) > 0
    for epoch, recorded in zip(history, stored.recorded["resumed_history"], strict=True):
        assert {name: epoch[name] for name in recorded} == pytest.approx(recorded, rel=1e-5)
    assert_resumed_weights(stored)


@pytest.mark.parametrize("stored", [RELEASES / "0.1.0" / "runs" / "table"], indirect=True)
def test_what_does_not_decide_the_result_may_change(stored, cli):
    changes = ["memory_budget=1GB", "checkpoint_seconds=0", "metrics=top_k", "top_k=2"]

    result = cli("train", *stored.resuming_the_config(), *(f"--set=model.{c}" for c in changes))

    assert result.status == 0, result.err
    assert_resumed_weights(stored)


@pytest.mark.parametrize(
    ("stored", "change", "named"),
    [
        (RELEASES / "0.1.0" / "runs" / run, change, named)
        for run, change, named in [
            ("table", "model.seed=0", "[model] seed"),
            ("table", "model.batch_size=4", "[model] batch_size"),
            ("table", "model.precision=bf16", "[model] precision"),
            ("series", "model.drop_last=false", "[model] drop_last"),
            ("frozen", "model.micro_batch=2", "[model] micro_batch"),
            ("frozen", "optimizer.beta1=0.9", "[optimizer]"),
            ("best", "scheduler.decay_steps=8", "[scheduler]"),
            ("frozen", "train_set.scale=1", "[train_set]"),
            ("images", "train_set.standardize=false", "[train_set]"),
            ("tokens_uint8", "train_set.validation_split=0.5", "the training data"),
            ("series", "train_set.horizon=1", "the training data"),
            ("table", "drop.dropout_rate=0.5", "[drop]"),
            ("blocks", "stage.params.width=5", "[out]"),
            ("frozen", "fixed.trainable=true", "[fixed]"),
            ("frozen", "fixed.freeze=true", "[fixed]"),
            ("best", "hidden.clip_grad_by_norm=1", "[hidden]"),
            ("plugin", "hidden.swing=1", "[hidden]"),
        ]
    ],
    indirect=["stored"],
)
def test_a_change_to_what_decides_the_result_is_refused(stored, change, named, cli):
    checkpoint = (stored.folder / "checkpoint.safetensors").read_bytes()

    result = cli("train", *stored.resuming_the_config(), "--set", change)

    assert (result.status, named in result.err) == (2, True), result.err
    assert "cannot resume" in result.err
    assert (stored.folder / "checkpoint.safetensors").read_bytes() == checkpoint

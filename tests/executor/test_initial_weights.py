import pytest
import torch

import trainer
from trainer.api import TrainerWarning


@pytest.fixture
def trained(job):
    model = job.load()
    model.fit(out=job.out, quiet=True)
    return model.weights


@pytest.mark.parametrize("source", ["run", "run/weights.safetensors"])
def test_weights_come_from_a_run_or_a_file(job, trained, source):
    loaded = job.load(weights=job.folder / source).weights

    torch.testing.assert_close(loaded, trained, rtol=0, atol=0)


def test_resuming_says_that_other_weights_are_not_used(job, trained, capsys):
    assert job.train("--resume", "--weights", job.out) == 0
    assert "is not used: the checkpoint has the weights" in capsys.readouterr().err

    job.out = job.folder / "fresh"
    assert job.train("--resume", "--weights", job.folder / "run") == 0
    assert "is not used" not in capsys.readouterr().err


def test_weights_that_do_not_fit_are_listed(job, trained):
    job.edit("[norm]", "[renamed]")

    with pytest.raises(trainer.DataError) as error:
        job.load(weights=job.out, overrides={"y.unit": 5})

    for finding in ("missing: renamed.", "unused: norm.", "y.bias is [3], not [5]", "--partial"):
        assert finding in str(error.value)


def test_partial_loading_takes_what_fits(job, trained):
    with pytest.warns(TrainerWarning, match="misshapen: y.weight"):
        loaded = job.load(weights=job.out, partial=True, overrides={"y.unit": 5}).weights

    assert torch.equal(loaded["hidden.weight"], trained["hidden.weight"])
    assert torch.equal(loaded["y.weight"], job.load(overrides={"y.unit": 5}).weights["y.weight"])


BASE = "[model] | loss = mse | [optimizer] | type = sgd | [x] | type = input | input_shape = 2\n"
BASE += "[h] | type = fully_connected | unit = 2"


def test_a_second_reparametrization_may_join_a_trained_one(load, tmp_path):
    first = load(BASE + " | spectral_norm = true")
    first.fit([[1, 2]], [[3, 4]], out=tmp_path / "run", quiet=True)
    second = load(BASE + " | spectral_norm = true | lora = 1", weights=tmp_path / "run")
    assert second.predict([[1, 2]]) == pytest.approx(first.predict([[1, 2]]))


def test_a_block_names_the_trained_weights_that_it_does_without(load, tmp_path):
    base = load(BASE, "base.ini", overrides={"h.lora": 1})
    base.fit([[1, 2]], [[3, 4]], out=tmp_path / "run", quiet=True)
    with pytest.warns(TrainerWarning, match="which this layer does without"):
        load("[b] | type = block | source = base.ini | weights = run")

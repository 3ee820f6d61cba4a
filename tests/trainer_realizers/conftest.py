import onnxruntime
import pytest
import torch

import trainer


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def assert_same_function():
    """Compares two functions of `x` in their value, and in their gradients for `x` and weights."""

    def compare(x, first, first_weights, second, second_weights):
        results = []
        for function, weights in ((first, first_weights), (second, second_weights)):
            value = function(x.requires_grad_())
            pull = torch.linspace(-1, 2, value.numel())
            gradients = torch.autograd.grad(value.flatten() @ pull, [x, *weights])
            results.append([value.flatten(), *gradients])
        torch.testing.assert_close(*results, atol=2e-5, rtol=1e-4)

    return compare


@pytest.fixture
def assert_resumes(write, tmp_path):
    """Four epochs of a config must give the same weights at once as in two halves."""

    def compare(text, *data):
        config = write(text)
        whole = trainer.load(config, overrides={"model.epochs": 4})
        whole.fit(*data, quiet=True)
        trainer.load(config, overrides={"model.epochs": 2}).fit(
            *data, out=tmp_path / "r", quiet=True
        )
        resumed = trainer.load(config, overrides={"model.epochs": 4})
        resumed.fit(*data, out=tmp_path / "r", resume=True, quiet=True)
        torch.testing.assert_close(resumed.weights, whole.weights, rtol=0, atol=0)
        torch.testing.assert_close(trainer.load(tmp_path / "r").weights, whole.weights)

    return compare


@pytest.fixture
def assert_exports(tmp_path):
    """Runs the model's ONNX file with onnxruntime."""

    def compare(model, x):
        model.export(tmp_path / "model.onnx")
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        (found,) = session.run(None, {session.get_inputs()[0].name: x})
        torch.testing.assert_close(found, model.predict(x), atol=1e-5, rtol=1e-4)

    return compare

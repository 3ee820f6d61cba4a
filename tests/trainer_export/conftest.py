import functools
import runpy
import textwrap

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter

import trainer

BATCH_SIZES = (1, 2, 7)


@pytest.fixture
def shuffled(load):
    """A model in which no weight has its starting value, so that each one matters."""

    def make(text, **options):
        model = load(text, **options)
        generator = torch.Generator().manual_seed(0)
        for name, weight in model.weights.items():
            weight.normal_(0, 0.5, generator=generator)
            if name.endswith("running_var"):
                weight.abs_().add_(0.1)
        return model

    return make


@pytest.fixture(scope="session")
def assert_agrees():
    """Runs an exported file beside its model. Inputs are random, unless a pool of them is given."""

    def check(model, path, pool=None):
        run = RUNNERS[path.suffix](path)
        generator, ports = np.random.default_rng(0), model.blueprint.inputs
        pool = pool or {port.name: generator.normal(size=(7, *port.shape)) for port in ports}
        for size in BATCH_SIZES:
            inputs = {p.name: np.resize(pool[p.name], (size, *p.shape)).astype("f4") for p in ports}
            expected = model.predict(inputs)
            expected = expected.values() if isinstance(expected, dict) else [expected]
            for found, wanted in zip(run(inputs), expected, strict=True):
                np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-4, strict=True)

    return check


@pytest.fixture
def exported(tmp_path, assert_agrees):
    """Exports a model, checks that the file agrees with it, and gives the file's path."""

    def export(model, suffix, pool=None):
        path = tmp_path / f"exported.{suffix}"
        model.export(path)
        assert_agrees(model, path, pool)
        return path

    return export


@pytest.fixture
def imported(run, tmp_path):
    """The model that `trainer import` makes of a file."""

    def load(path, *flags):
        run("import", path, "--output", "imported.toml", "--force", *flags)
        return trainer.load(tmp_path / "imported.toml", weights=tmp_path / "imported.safetensors")

    return load


def _onnx_runner(path):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    return lambda inputs: session.run(None, inputs)


def _python_runner(path):
    module = runpy.run_path(str(path))["Model"]()

    def run(inputs):
        results = module(*map(torch.from_numpy, inputs.values()))
        return [x.detach().numpy() for x in (results if isinstance(results, tuple) else [results])]

    return run


def _litert_runner(path):
    interpreter = Interpreter(str(path))
    outputs = [details["name"] for details in interpreter.get_output_details()]
    run = interpreter.get_signature_runner()
    return _one_by_one(lambda sample: list(map(run(**sample).get, outputs)))


def _onert_runner(path):
    session = pytest.importorskip("onert").infer.session(str(path))
    return _one_by_one(lambda sample: [x.copy() for x in session.infer(list(sample.values()))])


def _one_by_one(run_one):
    def run(inputs):
        rows = zip(*inputs.values(), strict=True)
        results = [run_one({n: x[None] for n, x in zip(inputs, row, strict=True)}) for row in rows]
        return list(map(np.concatenate, zip(*results, strict=True)))

    return run


RUNNERS = {
    ".onnx": _onnx_runner,
    ".py": _python_runner,
    ".tflite": _litert_runner,
    ".circle": _onert_runner,
}


@pytest.fixture(scope="session")
def runner():
    """For a file, a function from its inputs by name to its outputs."""
    return lambda path: RUNNERS[path.suffix](path)


@pytest.fixture(scope="session")
def digits(repository, tmp_path_factory):
    """The run folder of a small net with two convolutions, whose test set is its training set."""
    folder, data = tmp_path_factory.mktemp("digits"), repository / "configs/data/digits.csv"
    config = f"""
        [model] | epochs = 3 | batch_size = 32 | loss = cross
        [optimizer] | type = adam | learning_rate = 0.01
        [train_set] | type = csv | path = {data} | label = digit | scale = 0.0625
        validation_split = 0.1
        [image] | type = input | input_shape = 1:8:8
        [first] | type = conv2d | filters = 6 | kernel_size = 3 | padding = same
        activation = relu6
        [pool] | type = pooling2d | pooling = max | pool_size = 2 | stride = 2
        [second] | type = conv2d | filters = 8 | kernel_size = 2 | norm = batch
        norm_momentum = 0.8 | activation = relu | flatten = true
        [classes] | type = fully_connected | unit = 10 | activation = softmax
    """
    (folder / "digits.ini").write_text(textwrap.dedent(config).replace(" | ", "\n"))
    trainer.load(folder / "digits.ini").fit(out=folder / "run", quiet=True)
    return folder / "run"


@pytest.fixture(scope="session")
def digit_images(repository):
    rows = np.genfromtxt(
        repository / "configs/data/digits.csv", np.float32, delimiter=",", names=True, max_rows=100
    )
    pixels = [rows[name] for name in rows.dtype.names if name != "digit"]
    return np.stack(pixels, 1).reshape(-1, 1, 8, 8)


@pytest.fixture(scope="session")
def digits_file(digits):
    """That model in a format, exported once for all tests."""

    @functools.cache
    def export(suffix, **options):
        path = digits.with_name("_".join(["digits", *options]) + f".{suffix}")
        trainer.load(digits).export(path, **options)
        return path

    return export

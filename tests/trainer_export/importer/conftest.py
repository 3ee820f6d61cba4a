import numpy as np
import onnx
import pytest
from onnx import numpy_helper


@pytest.fixture
def onnx_file(tmp_path):
    """Writes a graph in ONNX's own text form. A keyword is a constant, or a random one's shape."""

    def write(graph, opset=18, **constants):
        file = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> {graph}')
        generator = np.random.default_rng(0)
        for name, given in constants.items():
            array = generator.normal(size=given).astype("f4") if type(given) is tuple else given
            file.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        onnx.save(file, tmp_path / "source.onnx")
        return tmp_path / "source.onnx"

    return write


@pytest.fixture(scope="session")
def sections():
    return lambda model: {n: dict(s.values) for n, s in model.blueprint.config.layers.items()}

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import trainer

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items()}


def operators(path):
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    codes = (model.operatorCodes[each.opcodeIndex] for each in model.subgraphs[0].operators)
    return [NAMES[code.builtinCode] for code in codes]


def test_a_channels_last_file_is_what_a_person_would_write(digits, digits_file, digit_images):
    path = digits_file("tflite", layout="NHWC")
    assert operators(path) == [
        *("MUL", "CONV_2D", "MAX_POOL_2D", "CONV_2D"),
        *("RESHAPE", "FULLY_CONNECTED", "SOFTMAX"),
    ]
    whole_batch = Interpreter(str(path)).get_signature_runner()
    found = whole_batch(image=digit_images.transpose(0, 2, 3, 1))["classes"]
    np.testing.assert_allclose(found, trainer.load(digits).predict(digit_images), atol=1e-5)


def test_int8_has_a_scale_for_each_filter_and_may_take_integers(digits, digits_file, digit_images):
    interpreter = Interpreter(str(digits_file("tflite", int8=True, integer_io=True)))
    tensors = {details["name"]: details for details in interpreter.get_tensor_details()}
    assert {details["dtype"] for details in tensors.values()} == {np.int8, np.int32}
    for name, filters in (("first", 6), ("second", 8), ("classes", 10)):
        assert len(set(tensors[f"{name}.weight"]["quantization_parameters"]["scales"])) == filters
    scale, zero = tensors["image"]["quantization"]
    integers = np.rint(digit_images / scale + zero).astype(np.int8)
    found = interpreter.get_signature_runner()(image=integers)["classes"]
    expected = trainer.load(digits).predict(digit_images)
    assert np.abs((found + 128.0) / 256 - expected).mean() < 0.005


def test_onert_runs_an_int8_file(digits, digits_file, digit_images, runner):
    pytest.importorskip("onert")
    (found,) = runner(digits_file("circle", int8=True))({"image": digit_images})
    assert 0 < np.abs(found - trainer.load(digits).predict(digit_images)).mean() < 0.005


def test_what_a_runtime_lacks_is_refused_at_its_line(load, tmp_path):
    pytest.importorskip("onert")
    model = load("""
        [x] | type = input | input_shape = 3
        [sums] | type = scatter_sum | input_layers = x, ids | axis = 3 | length = 2
        [ids] | type = constant | value = 0, 1, 0
    """)
    with pytest.raises(trainer.ConfigError, match=r"model.ini:4: \[sums\] .* onert lacks"):
        model.export(tmp_path / "out.circle")
    with pytest.raises(trainer.ConfigError, match="--integer-io needs --int8"):
        model.export(tmp_path / "out.circle", integer_io=True)
    assert not (tmp_path / "out.circle").exists()


def test_a_scatter_fixes_the_batch(shuffled, tmp_path):
    np.savez(tmp_path / "ids.npz", x=np.arange(40).reshape(10, 4) % 3)
    model = shuffled("""
        [train_set] | type = npz | path = ids.npz
        [x] | type = input | input_shape = 4
        [sums] | type = scatter_sum | input_layers = x, x | axis = 3 | length = 3
        [out] | type = fully_connected | unit = 2
    """)
    model.export(path := tmp_path / "out.tflite")
    assert Interpreter(str(path)).get_input_details()[0]["shape_signature"].tolist() == [1, 4]

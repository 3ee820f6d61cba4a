from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from transformers import audio_utils

WAVES = np.random.default_rng(0).normal(0, 0.1, (3, 2000)).astype(np.float32)
MODEL = "[clip] | type = sound | rate = 8000 | seconds = 0.25\n[mel] | type = log_mel | {}"


@pytest.mark.parametrize(("milliseconds", "window"), [(32, 256), (15.625, 125)])
def test_it_is_the_spectrogram_of_transformers(load, milliseconds, window):
    found = load(MODEL.format(f"bands = 12 | window_ms = {milliseconds}")).predict(WAVES)
    top = 8000 * (window // 2) / window  # That library spreads the bins up to half of its rate.
    filters = audio_utils.mel_filter_bank(window // 2 + 1, 12, 20, 4000, 2 * top, mel_scale="htk")
    taper = audio_utils.window_function(window, "hann") * 4 / window
    keys = {"power": 2, "center": False, "mel_filters": filters}
    expected = [audio_utils.spectrogram(wave, taper, window, 160, **keys).T for wave in WAVES]
    assert_allclose(found, np.log(np.array(expected) + 1e-8), atol=1e-4)


def test_an_exported_file_takes_the_waveform_and_has_no_fourier_operator(load):
    model = load(MODEL.format(""))
    model.export("m.onnx")
    waves = np.concatenate([WAVES, 0 * WAVES])
    (found,) = onnxruntime.InferenceSession("m.onnx").run(None, {"clip": waves})
    assert_allclose(found, model.predict(waves), atol=1e-3)
    assert b"DFT" not in Path("m.onnx").read_bytes()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("rate = 16000", "has rate = 8000"),
        ("highest_hz = 5000", "at most 4000"),
        ("window_ms = 300", "fewer"),
    ],
)
def test_keys_that_do_not_suit_the_sound_are_refused(mistakes, keys, message):
    assert message in mistakes(MODEL.format(keys))

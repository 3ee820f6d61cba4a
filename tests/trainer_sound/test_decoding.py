from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

from trainer import DataError, TrainerWarning


@pytest.fixture
def hear(load):
    return lambda name, keys="": (
        load(f"[clip] | type = sound | {keys}\n[train_set] | type = dir | path = .")
        .data.read_file(Path(name), labelled=False)
        .inputs[0]
    )


pytestmark = pytest.mark.filterwarnings("ignore:going on without")


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [
        ("a.wav", 8000, 1),
        ("a.WAV", 44_100, 6),
        ("a.flac", 96_000, 2),
        ("a.ogg", 22_050, 2),
        ("a.mp3", 48_000, 2),
    ],
)
def test_any_file_gives_the_same_tone(record, hear, name, rate, channels):
    clip = hear(record(name, rate=rate, channels=channels), "keep = start")
    spectrum = np.abs(np.fft.rfft(clip)) / 8000
    assert (clip.shape, spectrum.argmax()) == ((16_000,), 440)
    assert spectrum.max() == pytest.approx(0.5, abs=0.03)


def test_what_the_rate_cannot_hold_is_not_folded_back(record, hear):
    assert np.abs(hear(record("a.wav", 12_000, 48_000))[200:-200]).max() < 1e-3


def test_a_short_recording_lies_in_the_middle(record, hear):
    heard = np.flatnonzero(hear(record("a.wav", seconds=0.5)))
    assert_allclose(heard[[0, -1]], [4000, 12_000], atol=2)


@pytest.mark.parametrize("start", [0, 700, 2950, 3500])
def test_of_a_long_one_the_loudest_part_is_taken_and_counted(hear, start):
    wave = np.random.default_rng(0).uniform(-0.01, 0.01, 4500).astype(np.float32)
    wave[start : start + 1000] += 0.5
    soundfile.write("a.wav", wave, 1000, "FLOAT")
    with pytest.warns(TrainerWarning, match="1 of 1 files are cut to seconds = 1: a.wav"):
        assert_allclose(hear("a.wav", "rate = 1000"), wave[start : start + 1000])
        assert_allclose(hear("a.wav", "rate = 1000 | keep = start"), wave[:1000])


def test_a_broken_an_empty_and_an_infinite_recording_are_named(hear):
    Path("a.wav").write_text("RIFF, but no more")
    soundfile.write("b.wav", np.zeros(0), 8000)
    soundfile.write("c.wav", np.full(9, np.nan), 8000, "FLOAT")
    for name in ("a.wav", "b.wav", "c.wav"):
        with pytest.raises(DataError, match=name):
            hear(name)

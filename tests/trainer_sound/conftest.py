from pathlib import Path

import numpy as np
import pytest
import soundfile


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def record():
    """Writes a tone, and gives its path."""

    def write(name, hertz=440, rate=16_000, seconds=1, channels=1, level=0.5):
        wave = level * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(name, np.tile(wave[:, None], channels), rate)
        return name

    return write

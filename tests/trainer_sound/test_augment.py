import pytest
import torch

from trainer.api import Batch

WAVES = torch.randn(200, 1000, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def augment(blueprint):
    def apply(name, keys, waves=WAVES):
        made = blueprint(f"[augment.{name}] | {keys}\n[clip] | type = sound | rate = 1000")
        torch.manual_seed(0)
        function = made.settings.transforms[0].prepare(made.inputs, [], [])
        return function(Batch({"clip": waves})).inputs["clip"]

    return apply


def test_each_recording_is_shifted_by_its_own_amount(augment):
    shifts = augment("time_shift", "share = 0.1", torch.eye(1000)[[500] * 200]).argmax(1) - 500
    assert -100 <= shifts.min() < -90 < 90 < shifts.max() <= 100


def test_noise_lies_that_far_below(augment):
    added = augment("noise", "decibels = 20, 20 | probability = 1", 3 * WAVES) - 3 * WAVES
    assert added.std().item() == pytest.approx(0.3, 0.02)


def test_masking_mutes_a_stretch_or_a_range(augment):
    muted = (augment("masking", "time = 0.2 | frequency = 0") == 0).float().mean(1)
    assert 0.18 < muted.max() <= 0.201
    spectrum = torch.fft.rfft(augment("masking", "time = 0 | frequency = 0.2")).abs()
    assert 0.04 < (spectrum < 1e-3).float().mean() < 0.15


def test_a_model_without_sound_is_refused(mistakes):
    assert "type = sound" in mistakes("[augment.noise]\n[a] | type = input | input_shape = 9")

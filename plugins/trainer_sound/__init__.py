"""Sound: recordings as an input, their spectrogram, and their augmentation."""

from trainer.api import Component, hookimpl
from trainer_sound.augment import CheckSoundTransforms, Masking, Noise, TimeShift
from trainer_sound.recordings import SoundInput, Sounds
from trainer_sound.spectrogram import FindRates, LogMel


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Sounds, SoundInput, LogMel, FindRates, TimeShift, Masking, Noise, CheckSoundTransforms]

"""The samples that an 8-bit file is made for, and how much noise it adds to their outputs."""

from collections.abc import Sequence

from trainer.api import DataError, Model, warn
from trainer_export.checks import samples
from trainer_export.checks.agreement import Agreement
from trainer_export.checks.limits import MIN_SNR
from trainer_export.checks.samples import Batch
from trainer_export.checks.session import Session

_SAMPLES, _BATCH_SIZE = 512, 16


def batches_of(model: Model) -> list[Batch]:
    batches = list(samples.real_batches(model, _SAMPLES, _BATCH_SIZE))
    if not batches:
        raise DataError(
            "int8 is calibrated on the model's own data, and none could be read. Give the config "
            "a [train_set], or point to its file with --set train_set.path=FILE."
        )
    return batches


def check_noise(
    names: Sequence[str], before: Session, after: Session, batches: Sequence[Batch]
) -> None:
    agreements = [Agreement() for _ in names]
    for batch in batches:
        for agreement, *pair in zip(
            agreements, before.predict(batch), after.predict(batch), strict=True
        ):
            agreement.add(*pair)
    for name, agreement in zip(names, agreements, strict=True):
        if agreement.snr < MIN_SNR:
            warn(
                f'in int8, "{name}" has a signal-to-noise ratio of only {agreement.snr:.1f} dB. '
                "trainer verify shows where the precision is lost."
            )

"""Shows a sample as the texts and files that it was made of."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from trainer.api import Column, Exhibit, Port
from trainer_data.encoders.cells import Array

Show = Callable[[int], Exhibit]


def of_files(port: Port, names: Sequence[str], samples: Column) -> Show:
    def show(row: int) -> Exhibit:
        assert port.reads
        sample = samples[np.array([row])][0]
        sample = np.moveaxis(sample, -1, 0) if port.channels_last else sample
        return port.reads.type.exhibit(names[row], sample)

    return show


def of_documents(texts: Array) -> Show:
    return lambda row: Exhibit(texts[row])


def together(by_column: Mapping[str, Show]) -> Callable[[int], Sequence[Exhibit]] | None:
    """For `Samples.exhibits`."""
    return (lambda row: [show(row) for show in by_column.values()]) if by_column else None

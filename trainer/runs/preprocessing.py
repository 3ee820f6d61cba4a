"""What was learnt from the training rows, and so belongs to the model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from trainer.atomic import write_atomically
from trainer.graph.layers import Task
from trainer.runs.folder import reading_stored


class Moments(NamedTuple):
    """Nested lists that broadcast against one sample, as the layers see it."""

    mean: Any
    deviation: Any


@dataclass(frozen=True)
class Preprocessing:
    #: By port name, for those that are standardized.
    inputs: Mapping[str, Moments] = field(default_factory=dict)
    outputs: Mapping[str, Moments] = field(default_factory=dict)
    #: What each output's labels turned out to be.
    tasks: Mapping[str, Task] = field(default_factory=dict)
    classes: Sequence[str] = ()
    #: The data set's own findings, such as a table's columns and categories.
    fitted: Mapping[str, Any] | None = None
    #: The size of the config's training set, and the rows of it that were held back.
    samples: int | None = None
    validation_rows: Sequence[int] = ()
    #: A checksum of some of those rows, to notice a file that has been sorted since.
    validation_checksum: int | None = None
    #: The column names of each `DataFrame` that was trained on by position.
    frame_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    other_classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Each output's baseline: class shares, or means like those of `Moments`. No layer needs them.
    label_means: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def write(self, path: Path) -> None:
        write_atomically(path, json.dumps(asdict(self)) + "\n")

    @classmethod
    def read(cls, path: Path) -> Self:
        with reading_stored(path):
            stored = json.loads(path.read_bytes())
            for side in ("inputs", "outputs"):
                stored[side] = {name: Moments(*pair) for name, pair in stored[side].items()}
            return cls(**stored)

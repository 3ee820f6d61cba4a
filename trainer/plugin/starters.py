"""What `trainer init` asks of a column type, and what that answers."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from trainer.graph.layers import Task


class StarterJob(NamedTuple):
    """A column, or a folder, that needs layers."""

    #: The name for its first section. The others start with it.
    section: str
    #: `None` for a folder.
    column: str | None
    #: An even share of its documents, or of its files' paths.
    cells: Sequence[str]
    #: How many there are in all.
    samples: int
    #: `None` for one file without a label, the only cell. The starter is then the whole config.
    task: Task | None
    #: Whether a section of `type = columns` takes other columns beside it.
    has_company: bool = False
    #: The arguments `--pretrained` and `--tuning`.
    pretrained: str | None = None
    #: Which of that model's weights train.
    tuning: Literal["frozen", "lora", "full"] | None = None


class StarterSection(NamedTuple):
    """A section to write."""

    #: As TOML has it.
    name: str
    #: By key.
    values: Mapping[str, Any]
    #: Stands above it.
    comment: str = ""


class Starter(NamedTuple):
    """Without layers, the column goes to the section of `type = columns`."""

    #: Such as `model`, `optimizer` and `augment.NAME`. The loss and the data's keys are added.
    settings: Sequence[StarterSection] = ()
    #: From an input to a row of features, `1:1:F`.
    layers: Sequence[StarterSection] = ()

"""For data that can feed only one input, or give only one label."""

from collections.abc import Sequence

from trainer.api import DataError, Port, listing


def only_port(ports: Sequence[Port], what: str, source: str) -> Port:
    if len(ports) != 1:
        raise DataError(
            f"{source} is for a model with one {what}, and this one has {len(ports)}: "
            f"{listing(port.name for port in ports)}. An .npz file can hold an array for each."
        )
    return ports[0]

"""The inputs and labels of a model that its data has to give."""

from collections.abc import Sequence

from trainer.api import DataError, DataRequest, Port, listing


def wanted_inputs(request: DataRequest) -> Sequence[Port]:
    """To predict, an input that only a loss reads is not needed."""
    return request.inputs if request.needs_labels else request.blueprint.for_prediction.inputs


def only_port(ports: Sequence[Port], what: str, source: str) -> Port:
    if len(ports) != 1:
        raise DataError(
            f"{source} is for a model with one {what}, and this one has {len(ports)}: "
            f"{listing(port.name for port in ports)}. An .npz file can hold an array for each, and "
            "a table feeds any number of sections of type = columns."
        )
    return ports[0]

"""Which of a model's inputs are images, and which of its labels are maps of those."""

from collections.abc import Sequence

from trainer.api import Port


def image_inputs(inputs: Sequence[Port]) -> list[Port]:
    """Sections of `type = image`, or else the plain inputs that have a height and a width."""
    declared = [port for port in inputs if port.reads and port.reads.type.name == "image"]
    plain = (port for port in inputs if not port.raw and port.padding is None)
    return declared or [port for port in plain if port.dtype == "float32" and _is_flat(port)]


def is_map(label: Port, image: Port) -> bool:
    """It may be smaller than the image, by one factor."""
    shape, (height, width) = label.spec.shape, image.spec.shape[-2:]
    if len(shape) != 3:
        return False
    rows, columns = shape[:2] if label.task == "classes" else shape[1:]
    return rows > 1 and rows * width == columns * height


def _is_flat(port: Port) -> bool:
    return len(port.spec.shape) == 3 and min(port.spec.shape[1:]) > 1

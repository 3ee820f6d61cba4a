"""Writes the mask that a model predicts for each image, at the image's own size."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from trainer.api import ConfigError, Model, Samples, write_atomically
from trainer_data.encoders.cells import Array
from trainer_data.images.components import Images
from trainer_data.images.decoding import upright_size
from trainer_data.images.mask_classes import STORED
from trainer_data.images.masks import Value, as_mask_file, is_predicted
from trainer_data.readers.suffixes import IMAGE_SUFFIXES, is_table
from trainer_data.sets.files.finding import find_files, name_within
from trainer_data.sets.files.options import FolderOptions

_VALUES_AT_A_TIME = 2**24


def were_learnt(model: Model) -> bool:
    """Whether it was trained on a folder of masks."""
    return STORED in (model.data.preprocessing().fitted or {})


def _predicts_masks(model: Model) -> bool:
    """Whether its only output has classes, or one flag, for each pixel of its only input."""
    blueprint = model.blueprint.for_prediction
    if len(blueprint.inputs) != 1 or len(blueprint.outputs) != 1:
        return False
    image, output = blueprint.inputs[0].spec.shape, blueprint.outputs[0]
    shape = output.spec.shape
    is_map = shape[:-1] == image[1:] if output.task == "classes" else shape == (1, *image[1:])
    return were_learnt(model) or (is_map and image[1] > 1 and output.task in ("classes", "flags"))


def write_masks(model: Model, source: Path, output: Path) -> int:
    """Into the folder `output` or, for one image, into that PNG file. Gives their number."""
    if not _predicts_masks(model) or is_table(source):
        raise ConfigError(
            f"{output}: a folder or a .png file takes the masks that a model predicts for images. "
            "Other predictions go to .csv, .npy or .npz."
        )
    if isinstance(own := model.blueprint.settings.data_sets.get("train_set"), FolderOptions):
        source = own.at(source).path
    files = find_files(source, IMAGE_SUFFIXES) if source.is_dir() else [source]
    by_name = {name_within(source, file): file for file in files}
    targets = _targets(list(by_name), source, output)
    _refuse_to_mix(model, source, output)
    for file in (file for file in targets.values() if file.exists() and not is_predicted(file)):
        raise ConfigError(
            f"{file} is no predicted mask, and would be lost. Choose another --output."
        )
    samples = model.data.read_file(source, labelled=False)
    reads = model.blueprint.for_prediction.inputs[0].reads
    resize = reads.type.resize if reads and isinstance(reads.type, Images) else "stretch"
    for name, scores in zip(samples.names, _scores(model, samples), strict=True):
        classes, size = _classes(model, scores.shape[-1]), upright_size(by_name[name])
        write_atomically(targets[name], as_mask_file(scores, classes, size, resize))
    return len(samples.names)


def _targets(names: Sequence[str], source: Path, output: Path) -> dict[str, Path]:
    if output.suffix.lower() == ".png":
        if source.is_dir():
            raise ConfigError(f"{output} can hold one mask. For those of {source}, name a folder.")
        return dict.fromkeys(names, output)
    owners: dict[Path, str] = {}
    for name in names:
        if (twin := owners.setdefault((output / name).with_suffix(".png"), name)) != name:
            raise ConfigError(f"the masks of {twin} and {name} would have one name. Rename one.")
    return {name: target for target, name in owners.items()}


def _refuse_to_mix(model: Model, source: Path, output: Path) -> None:
    folders = [source if source.is_dir() else None]
    for settings in model.blueprint.settings.data_sets.values():
        if isinstance(settings, FolderOptions):
            folders += [settings.path, settings.masks]
    is_beside = output.resolve() == source.resolve().parent and not source.is_dir()
    for folder in filter(None, [output if is_beside else None, *folders]):
        if output.resolve().is_relative_to(folder.resolve()):
            raise ConfigError(f"{folder} holds images or true masks. Choose another --output.")


def _scores(model: Model, samples: Samples) -> Iterator[Array]:
    """`H:W:C` for each sample. All of them at once could fill the memory."""
    port, inputs = model.blueprint.outputs[0], samples.inputs
    (pixels,) = inputs.values() if isinstance(inputs, Mapping) else [inputs]
    step, rows = max(_VALUES_AT_A_TIME // port.spec.size, 1), np.arange(pixels.shape[0])
    for start in rows[::step]:
        scores = model.predict(replace(samples, inputs=pixels[rows[start : start + step]]))
        if port.task != "classes":
            flags = scores.reshape(-1, *port.spec.shape[1:])
            scores = np.stack([1 - flags, flags], -1)
        yield from scores


def _classes(model: Model, count: int) -> list[Value]:
    """A model that has learnt from arrays has its classes' numbers as their values."""
    stored = (model.data.preprocessing().fitted or {}).get(STORED)
    if count > 256:
        raise ConfigError(f"a PNG mask has room for 256 classes, not {count:,}. Use .npy.")
    return [Value(*value) for value in stored or ((n * 0x010101, n) for n in range(count))]

"""Finds images with their masks, and drafts a U-Net for them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trainer.api import DataError, listing
from trainer_data.commands import recipe
from trainer_data.commands.media.folders import named_parts, parts, subfolders
from trainer_data.commands.parts import Draft, Part, with_data
from trainer_data.images import mask_classes, starters
from trainer_data.images.masks import MaskReader
from trainer_data.sets.files.decoding import decode_all
from trainer_data.sets.folders.mask_labels import mask_files, pair
from trainer_data.sets.kinds import Dir

_IMAGE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages")
_MASK_FOLDERS = ("masks", "mask", "labels", "label", "annotations", "segmentationclass", "gt")
#: By custom, it marks what does not count among classes that are numbered from 0.
_VOID = 255

Sections = dict[str, dict[str, Any]]


def find_sections(path: Path, keys: Mapping[str, Any]) -> Sections:
    """The data sections, if there are masks."""
    if "masks" in keys:
        return {"train_set": {"type": Dir.name, "path": path, **keys, "masks": Path(keys["masks"])}}
    sections: Sections = {}
    for name, folder in parts(path).items():
        inside = subfolders(folder)
        images = next((inside[each] for each in _IMAGE_FOLDERS if each in inside), None)
        masks = next((inside[each] for each in _MASK_FOLDERS if each in inside), None)
        if not (images and masks):
            continue
        sections[name] = {"type": Dir.name, "path": images, "masks": masks}
        image_parts, mask_parts = named_parts(images), named_parts(masks)
        if "train_set" in image_parts and "train_set" in mask_parts:
            for part in (part for part in image_parts if part in mask_parts):
                sections[part] = {
                    **sections[name],
                    "path": image_parts[part],
                    "masks": mask_parts[part],
                }
    if "train_set" not in sections:
        return {}
    return sections | {"train_set": {**sections["train_set"], **keys}}


def draft(sections: Sections) -> Draft:
    settings = Dir.parse({k: v for k, v in sections["train_set"].items() if k != "type"})
    assert settings.masks
    pairs = pair(settings.path, settings.masks)
    shape = starters.u_net_shape(list(map(str, pairs)))
    reader = MaskReader(shape[1:], "stretch")
    samples = len(decode_all([mask_files(pairs, reader)], settings.skip_broken).kept)
    ignored = _VOID if _has_void(reader) else None
    values = [value for value in reader.values if ignored is None or value.number != ignored]
    are_blurred = mask_classes.are_blurred(values, reader.solid)
    count = 2 if are_blurred else len(mask_classes.distinct_classes(values))
    if not 2 <= count <= _VOID:
        raise DataError(
            f"the masks in {settings.masks} have {count:,} different values in all. Each class "
            "needs one colour, in a PNG. What is transparent counts as black."
        )
    names = mask_classes.MaskClasses(reader, count, ignored).names
    findings = [f"The classes are the masks' values: {listing(names, 30)}."]
    starter = starters.u_net(shape, samples, count)
    added: Sections = {
        "train_set": {"validation_split": recipe.validation_split(samples)},
        "model": {"ignore_label": ignored} if ignored else {},
    }
    if ignored:
        findings.append(f"ignore_label: pixels of {ignored} do not count.")
    filled = (Part(n, {**keys, **added.get(n, {})}, note) for n, keys, note in starter.settings)
    summary = f"{samples:,} images of {':'.join(map(str, shape))} with masks, {count} classes"
    return Draft(summary, findings, list(with_data(filled, sections, ())), starter.layers)


def _has_void(reader: MaskReader) -> bool:
    values = list(reader.values)
    others = {value.number for value in values} - {_VOID}
    are_numbered = all(number is not None and number < _VOID // 4 for number in others)
    has_it = any(value.number == _VOID for value in reader.in_company)
    return has_it and are_numbered and not mask_classes.are_blurred(values, reader.solid)

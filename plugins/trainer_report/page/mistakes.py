"""The validation samples that a model gets most wrong, as the texts and files that they are."""

import base64
import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from trainer.api import Batch, Exhibit, Run, Task
from trainer_report.page.importance import cost_of_a_row, predict_all
from trainer_report.page.outcomes import Array, class_names
from trainer_report.page.row_errors import RowErrors

MOST_SHOWN, MOST_CHARACTERS, _MOST_IN_LEGEND = 12, 400, 20
#: The samples that are searched: as many as these operations and these values allow.
_BUDGET, _MOST_VALUES, _MOST_ROWS = 3e12, 2**24, 2000
_MEDIA_TYPES = ("image/png", "audio/wav")
_CLASS_COLOURS = ("#1f2328", "#2f6fd6", "#dd6b13", "#2a8a5b", "#c2378f", "#39a9c4", "#e3c300")
_NOT_COUNTED = "#ffffff"


class Shown(NamedTuple):
    caption: str
    #: `image`, `audio` or nothing, and then the content as an address.
    kind: str = ""
    address: str = ""


class Mistake(NamedTuple):
    shown: Sequence[Shown]
    #: What is true, and what was predicted.
    verdict: Sequence[tuple[str, str]]


class Gallery(NamedTuple):
    note: str
    mistakes: Sequence[Mistake]
    #: For masks: each class's name and colour.
    legend: Sequence[tuple[str, str]]


def worst_mistakes(run: Run) -> dict[str, Gallery]:
    """By output. Nothing without validation samples that can be shown."""
    blueprint = run.model.blueprint
    terms = [term for term in blueprint.terms if term.predicts_label]
    with run.trying_result(1) as batch:
        if not (terms and batch and batch.exhibits):
            return {}
    size = sum(port.spec.size for port in (*blueprint.inputs, *blueprint.outputs))
    most = min(_BUDGET / cost_of_a_row(blueprint), _MOST_VALUES / size, _MOST_ROWS)
    with run.trying_result(max(int(most), MOST_SHOWN)) as batch:
        assert batch
        ports = blueprint.for_prediction.inputs
        inputs = {port.name: batch.inputs[port.name].cpu().numpy() for port in ports}
        (predicted,) = predict_all(run.model, [inputs])
    galleries = {term.name: _gallery(run, batch, term.name, predicted[term.name]) for term in terms}
    return {name: gallery for name, gallery in galleries.items() if gallery.mistakes}


def _gallery(run: Run, batch: Batch, output: str, predicted: Array) -> Gallery:
    assert batch.exhibits
    learnt = run.model.data.preprocessing()
    task, names = learnt.tasks[output], run.model.data.classes_of(output)
    names = names or (learnt.fitted or {}).get("labels", ())
    errors = RowErrors(batch, output, task, predicted)
    order = np.argsort(-errors(predicted), kind="stable") if errors.rows else np.arange(0)
    is_mask = _is_mask(predicted.shape[1:], task)
    mistakes: list[Mistake] = []
    for place, true in zip(errors.places[order], errors.true[order], strict=True):
        if is_mask:
            weights = batch.weights[output][place].cpu().numpy() if output in batch.weights else 1
            masks, verdict = _of_mask(predicted[place], true, task, np.greater(weights, 0))
        else:
            masks, verdict = [], list(_of_row(predicted[place], true, task, names))
        if verdict:
            mistakes.append(Mistake([*map(_shown, batch.exhibits(int(place))), *masks], verdict))
        if len(mistakes) == MOST_SHOWN:
            break
    names = class_names(names, predicted.shape[-1] if task == "classes" else 2) if is_mask else []
    legend = [(name, _colour(number)) for number, name in enumerate(names[:_MOST_IN_LEGEND])]
    return Gallery(f"Among {errors.rows:,} validation samples.", mistakes, legend)


def _is_mask(shape: Sequence[int], task: Task) -> bool:
    if len(shape) != 3 or task == "values":
        return False
    return min(shape[:2]) > 1 if task == "classes" else shape[0] == 1 < shape[1]


def _of_row(
    predicted: Array, true: Array, task: Task, names: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Nothing if it is right, or if it has more than one row."""
    if predicted.size > predicted.shape[-1]:
        return
    predicted, true = predicted.ravel(), true.ravel().astype(float)
    if task == "flags" and len(true) == 1:
        task, predicted, true = (
            "classes",
            np.append(1 - predicted, predicted),
            np.append(1 - true, true),
        )
    names = class_names(names, len(true))
    if task == "values":
        yield "true", ", ".join(f"{value:.4g}" for value in true[:6])
        yield "predicted", ", ".join(f"{value:.4g}" for value in predicted[:6])
    elif task == "classes" and predicted.argmax() != true.argmax():
        yield "true", names[true.argmax()]
        yield "predicted", f"{names[predicted.argmax()]} ({predicted.max():.0%})"
    elif task == "flags" and ((predicted > 0.5) != (true > 0.5)).any():
        for title, flags in (("true", true), ("predicted", predicted)):
            yield title, ", ".join(names[on] for on in np.flatnonzero(flags > 0.5)) or "none"


def _of_mask(
    predicted: Array, true: Array, task: Task, counts: Array
) -> tuple[list[Shown], list[tuple[str, str]]]:
    def decided(scores: Array) -> Array:
        return np.asarray(scores.argmax(-1) if task == "classes" else scores[0] > 0.5, int)

    counts = np.asarray(np.broadcast_to(counts, true.shape).any(-1 if task == "classes" else 0))
    true, predicted = decided(true), decided(predicted)
    wrong = (true != predicted)[counts].mean()
    masks = [_picture("true", np.where(counts, true, -1)), _picture("predicted", predicted)]
    return masks, [("wrong pixels", f"{wrong:.1%}")] if wrong else []


def _picture(caption: str, classes: Array) -> Shown:
    colours = [*map(_colour, range(classes.max() + 1)), _NOT_COUNTED]
    pixels = np.array(list(map(ImageColor.getrgb, colours)), np.uint8)[classes]
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return _shown(Exhibit(caption, "image/png", file.getvalue()))


def _colour(number: int) -> str:
    if number < len(_CLASS_COLOURS):
        return _CLASS_COLOURS[number]
    return f"hsl({number * 137 % 360}, 60%, {35 + number % 3 * 15}%)"


def _shown(exhibit: Exhibit) -> Shown:
    caption, media_type, content = exhibit
    caption = caption[:MOST_CHARACTERS] + "…" if len(caption) > MOST_CHARACTERS else caption
    if media_type not in _MEDIA_TYPES:
        return Shown(caption or "(empty)")
    address = f"data:{media_type};base64,{base64.b64encode(content).decode()}"
    return Shown(caption, media_type.partition("/")[0], address)

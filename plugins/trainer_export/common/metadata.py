"""What an exported file says of its model."""

import json

from trainer.api import Model

#: The values of all but the layout are JSON.
CLASSES, LAYOUT, DATA, TENSORS = "classes", "layout", "trainer.data", "trainer.tensors"


def describe(model: Model, layout: str) -> dict[str, str]:
    learnt = model.data.preprocessing()
    found = {CLASSES: list(learnt.classes), DATA: learnt.fitted}
    texts = {key: json.dumps(value, ensure_ascii=False) for key, value in found.items() if value}
    return {LAYOUT: layout, **texts}

import base64
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

#: With a rate of 0 and weights of 1, the brighter an image is, the larger the prediction.
MODEL = """
[model] | loss = mse | epochs = 1
[optimizer] | type = sgd | learning_rate = 0
[train_set] | type = csv | path = t.csv | label = y
[valid_set] | type = csv | path = v.csv
[photo] | type = image | input_shape = 1:2:2 | flatten = true
[out] | type = fully_connected | unit = 1 | weight_initializer = ones
"""


def pictures_in(page):
    found = re.findall(r'<img src="data:image/png;base64,([^"]*)"', page)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(each)))) for each in found]


def test_the_worst_validation_samples_are_shown_in_order_with_their_names(load, tmp_path):
    levels = np.random.default_rng(0).permutation(20)
    for level in levels:
        Image.new("L", (2, 2), int(level)).save(tmp_path / f"<b>{level}.png")
    rows = pd.DataFrame({"file": [f"<b>{level}.png" for level in levels], "y": levels / 10})
    rows[:3].to_csv(tmp_path / "t.csv", index=False)
    rows.to_csv(tmp_path / "v.csv", index=False)
    load(MODEL).fit(out=tmp_path / "run", quiet=True)
    page = (tmp_path / "run/report.html").read_text()
    assert [picture[0, 0] for picture in pictures_in(page)] == list(range(19, 7, -1))
    assert "&lt;b&gt;19.png" in page
    assert "predicted <b>76</b>" in page


def test_a_mask_is_shown_beside_its_image_and_its_prediction(load, tmp_path):
    mask = np.array([[0, 1], [1, 1]], np.uint8)
    for folder in ("images", "masks"):
        Path(tmp_path, folder).mkdir()
        for number in range(4):
            Image.fromarray(mask).save(tmp_path / folder / f"{number}.png")
    text = """
    [model] | loss = cross | epochs = 1
    [optimizer] | type = sgd | learning_rate = 0
    [train_set] | type = dir | path = images | masks = masks | validation_split = 0.25
    [c] | type = conv2d | input_shape = 1:2:2 | filters = 2 | kernel_size = 1
    weight_initializer = zeros | activation = softmax | softmax_axis = 1
    """
    load(text).fit(out=tmp_path / "run", quiet=True)
    page = (tmp_path / "run/report.html").read_text()
    image, true, predicted = pictures_in(page)
    assert image.tolist() == (true != predicted).any(-1).tolist() == mask.tolist()
    assert "wrong pixels <b>75.0%</b>" in page

"""`init` on images, whose type is this plugin's own."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import trainer

BRIEFLY = ("--set", "model.epochs=1")


@pytest.fixture
def photos():
    Path("shots").mkdir()
    for number in range(30):
        Image.new("RGB", (12, 8), (8 * number, 0, 0)).save(f"shots/{number}.png")
    numbers = np.random.default_rng(0).permutation(30)
    files = [f"{number}.png" for number in numbers]
    return pd.DataFrame({"shot": files, "size": numbers * 0.7, "red": numbers > 15})


@pytest.mark.parametrize("labels", [["size"], ["red"], ["size", "red"]])
def test_a_column_of_paths_is_found_with_its_folder(photos, run, labels):
    photos.assign(noise=np.arange(30) % 7 * 0.3)[["shot", "noise", *labels]].to_csv("t.csv")
    said = run("init", "t.csv", "--label", ",".join(labels), "--output", "m.toml")
    run("train", "m.toml", "--out", "run", *BRIEFLY)
    assert 'Read as image: "shot"' in said
    assert [port.spec.shape for port in trainer.load("run").blueprint.inputs] == [
        (3, 8, 12),
        (1, 1, 1),
    ]


def test_paths_that_lead_nowhere_are_no_images(photos, run):
    photos.assign(shot="gone/" + photos.shot).to_csv("t.csv", index=False)
    assert "not found" in run("init", "t.csv", "--label", "red", "--output", "m.ini")
    assert "type = image" not in Path("m.ini").read_text()


def test_images_and_masks_get_a_u_net(run):
    for folder in ("set/Images", "set/masks"):
        Path(folder).mkdir(parents=True)
    for number in range(8):
        mask = np.random.default_rng(number).choice([0, 1, 255], (10, 14)).astype(np.uint8)
        Image.fromarray(mask).save(f"set/masks/{number}.png")
        Image.fromarray(mask).save(f"set/Images/{number}.png")
    assert "pixels of 255 do not count" in run("init", "set", "--output", "m.ini")
    assert "iou" in run("train", "m.ini", "--out", "run", *BRIEFLY)
    assert trainer.load("run").predict("set/Images").shape == (8, 16, 16, 2)


@pytest.mark.parametrize("flag", [("--pretrained", "any"), ("--tuning", "lora")])
def test_a_pretrained_model_is_not_silently_left_out(photos, run, flag):
    photos[["size", "red"]].to_csv("t.csv", index=False)
    said = run("init", "t.csv", "--label", "red", "--output", "m.ini", *flag, status=2)
    assert "--pretrained" in said

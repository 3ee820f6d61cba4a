"""Makes the data of the configs for text, sound and masks, from Debian's packages.

apt install fortunes espeak-ng dataset-fashion-mnist asterisk-core-sounds-{en,es,fr,it}-wav
"""

import argparse
import csv
import gzip
import random
import shutil
import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_FORTUNES = Path("/usr/share/games/fortunes")
_PROMPTS = Path("/usr/share/asterisk/sounds")
_FASHION = Path("/usr/share/datasets/fashion-mnist")

_TOPICS = ("computers", "food", "politics", "science", "startrek", "work")
_SPEAKERS = {
    "en": "en_US_f_Allison",
    "es": "es_MX_f_Allison",
    "fr": "fr_CA_f_June",
    "it": "it_IT_m_Carlo",
}
_KEYWORDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")
_ACCENTS = ("en-us", "en-gb", "en-gb-scotland", "en-gb-x-rp", "en-029")
_VOICES = {"train": "m1 m2 m3 m4 m5 f1 f2 f3 klatt", "test": "m6 m7 f4 f5"}
#: For each class of Fashion-MNIST: clothes, shoes or a bag. The background is 0.
_KINDS = (1, 1, 1, 1, 1, 2, 1, 2, 3, 2)


def write_split(folder: Path, rows: Sequence[tuple[str, str]]) -> None:
    """A quarter of the different texts are the test set."""
    shuffled = list(dict(rows).items())
    random.Random(0).shuffle(shuffled)
    folder.mkdir(parents=True, exist_ok=True)
    cut = len(shuffled) // 4
    for name, part in (("test", shuffled[:cut]), ("train", shuffled[cut:])):
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "label"), *part])


def fortunes_of(topics: Iterable[str]) -> list[tuple[str, str]]:
    texts = {topic: (_FORTUNES / topic).read_text(errors="replace") for topic in topics}
    rows = ((each.strip(), topic) for topic, text in texts.items() for each in text.split("\n%\n"))
    return [row for row in rows if row[0]]


def _fortunes(folder: Path) -> None:
    write_split(folder, fortunes_of(_TOPICS))


def _sayings(folder: Path) -> None:
    texts = [text for text, _ in fortunes_of(["literature", "people", "wisdom", "work"])]
    random.Random(0).shuffle(texts)
    _made(folder / "sayings.txt").write_text("\n\n".join(texts), encoding="utf-8")


def _keywords(folder: Path) -> None:
    """Synthetic speech. The test set has other voices."""
    draw = random.Random(0).randint
    for part, voices in _VOICES.items():
        speakers = [f"{accent}+{voice}" for accent in _ACCENTS for voice in voices.split()]
        for word, speaker, take in ((w, s, t) for w in _KEYWORDS for s in speakers for t in "ab"):
            file = _made(folder / part / word / f"{speaker}-{take}.wav")
            manner = ["-s", str(draw(120, 200)), "-p", str(draw(25, 75)), "-a", str(draw(30, 120))]
            subprocess.run(["espeak-ng", "-v", speaker, *manner, "-w", file, word], check=True)


def _languages(folder: Path) -> None:
    for language, speaker in _SPEAKERS.items():
        files = sorted(f for f in (_PROMPTS / speaker).rglob("*.wav") if "silence" not in f.parts)
        random.Random(0).shuffle(files)
        for number, file in enumerate(files):
            part = "train" if number % 4 else "test"
            shutil.copy(file, _made(folder / part / language / f"{number}-{file.name}"))


def _fashion(folder: Path) -> None:
    for part, name, count in (("train", "train", 600), ("test", "t10k", 1000)):
        images, labels = _fashion_mnist(name)
        for number in range(count):
            file = _made(folder / part / str(labels[number]) / f"{number}.png")
            Image.fromarray(images[number]).save(file)


def _scenes(folder: Path) -> None:
    """Two articles on noise. An article's pixels are those above a threshold."""
    draw = np.random.default_rng(0)
    for part, name, count in (("train", "train", 400), ("test", "t10k", 100)):
        images, labels = _fashion_mnist(name)
        for number in range(count):
            scene = draw.normal(60, 25, (56, 56)).clip(0, 255).astype(np.uint8)
            mask = np.zeros_like(scene)
            for article in draw.integers(len(images), size=2):
                top, left = draw.integers(29, size=2)
                box, covered = np.s_[top : top + 28, left : left + 28], images[article] > 30
                scene[box][covered] = images[article][covered]
                mask[box][covered] = _KINDS[labels[article]]
            Image.fromarray(scene).save(_made(folder / part / "images" / f"{number}.png"))
            Image.fromarray(mask).save(_made(folder / part / "masks" / f"{number}.png"))


def _fashion_mnist(name: str) -> tuple[NDArray[Any], NDArray[Any]]:
    def values(kind: str, header: int) -> NDArray[Any]:
        content = gzip.decompress((_FASHION / f"{name}-{kind}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    return values("images-idx3", 16).reshape(-1, 28, 28), values("labels-idx1", 8)


def _made(file: Path) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def main() -> None:
    parser = argparse.ArgumentParser("make data", description=__doc__)
    parser.add_argument("folder", type=Path)
    root = parser.parse_args().folder
    makers: list[Callable[[Path], None]]
    makers = [_fortunes, _sayings, _keywords, _languages, _fashion, _scenes]
    for make in makers:
        folder = root / make.__name__.lstrip("_")
        try:
            if not folder.exists():
                make(folder)
        except FileNotFoundError as error:
            shutil.rmtree(folder, ignore_errors=True)
            print(f"{folder} is left out, since {error.filename} is not installed.")


if __name__ == "__main__":
    main()

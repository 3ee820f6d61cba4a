"""Made the files in `project/data/`. They are stored: a later NumPy may draw other numbers."""

from pathlib import Path

import numpy as np
from PIL import Image

DATA = Path(__file__).parents[1] / "project" / "data"


def write_arrays(random):
    def save(name, **arrays):
        np.savez_compressed(DATA / f"{name}.npz", **arrays)

    points = random.normal(size=(40, 4)).astype(np.float32)
    kinds = points[:, :3].argmax(1)
    save("points", x=points, y=kinds)
    save("points_mislabelled", x=points[:12], y=(kinds[:12] + 1) % 3)
    save("two_outputs", point=points, kind=kinds, size=10 + 3 * points[:, 3:])

    classes = np.arange(40) % 3
    sequences = random.normal(size=(40, 4, 3)).round(1) + np.eye(3)[classes, None]
    save("sequences", x=sequences, y=np.eye(3)[classes])

    pictures = random.integers(0, 160, (40, 2, 6, 6), dtype=np.uint8)
    pictures[np.arange(40), :, 2 * classes] += 90
    save("pictures", x=pictures, y=classes)
    save("pictures_nhwc", x=pictures.transpose(0, 2, 3, 1), y=classes)

    ids = random.integers(0, 11, (40, 5))
    for dtype in ("int64", "uint8"):
        save(f"tokens_{dtype}", x=ids.astype(dtype), y=(ids[:, -1] % 3).astype(dtype))

    many = random.normal(size=(160, 2)).astype(np.float32)
    save("many_rows", x=many, y=many[:, 0] > many[:, 1])


def write_tables(random):
    lines = ["id,weight,colour,crate,sugar,fruit"]
    for row in range(44):
        kind = row % 3
        weight = "" if row % 7 == 3 else f"{random.normal(120 + 30 * kind, 15):.1f}"
        colour = "" if row % 11 == 5 else random.choice(["green", "red", "rosé"])
        sugar = "NA" if row % 9 == 4 else f"{random.normal(12 - kind, 1):.2f}"
        fruit = ["plum", "apple", "pear"][kind]
        lines.append(f"{row},{weight},{colour},{random.choice([10, 20])},{sugar},{fruit}")
    (DATA / "fruit.csv").write_text("\n".join(lines) + "\n", "utf-8")

    rows = [f"{random.normal(5, 2):.1f},{300 + 40 * np.sin(t / 3):.1f}\n" for t in range(50)]
    (DATA / "tide.csv").write_text("wind,level\n" + "".join(rows), "utf-8")


def write_images(random):
    for name, stripes in {"across": np.s_[::2], "down": np.s_[:, ::2]}.items():
        folder = DATA / "stripes" / name
        folder.mkdir(parents=True, exist_ok=True)
        for index in range(8):
            pixels = random.integers(0, 180, (8, 8, 3), dtype=np.uint8)
            pixels[stripes] += 70
            Image.fromarray(pixels).save(folder / f"{index}.png")


if __name__ == "__main__":
    for write in (write_arrays, write_tables, write_images):
        write(np.random.default_rng(0))

"""What is trained, and on which data."""

import gzip
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

#: Where Debian's `dataset-fashion-mnist` puts it.
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


@dataclass(frozen=True)
class Workload:
    model: str
    samples: int
    batch_size: int
    epochs: int
    optimizer: str = "adam"
    learning_rate: float = 0.001
    frozen_base: bool = False
    memory_budget: str | None = None

    def data_file(self, folder: Path) -> Path:
        if self.model == "table":
            return folder / "fashion.parquet"
        return folder / f"fashion-{self.samples}.dat"


_BIG_BATCH = Workload("vgg", 2048, 2048, 2, "sgd", 0.05)
WORKLOADS = {
    "mlp": Workload("mlp", 12800, 64, 3),
    "lenet": Workload("lenet", 12800, 32, 3),
    "lstm": Workload("lstm", 12800, 64, 3),
    "resnet": Workload("resnet", 2048, 64, 3),
    "table": Workload("table", 12800, 256, 6, "muon", 0.007),
    "transformer": Workload("transformer", 4096, 64, 3),
    "transfer": Workload("vgg", 2048, 64, 10, frozen_base=True),
    "bigbatch": _BIG_BATCH,
    "bigbatch-64MB": replace(_BIG_BATCH, memory_budget="64MB"),
    "resnet-1024": Workload("resnet", 2048, 1024, 1, memory_budget="750MB"),
}


def write_data(folder: Path, source: Path) -> None:
    """Rows of 784 pixels from 0 to 1 and a one-hot label, as raw float32."""
    count = max(workload.samples for workload in WORKLOADS.values())
    if source.is_dir():
        pixels = _idx(source / "train-images-idx3-ubyte.gz", 16).reshape(-1, 784)[:count]
        labels = _idx(source / "train-labels-idx1-ubyte.gz", 8)[:count]
    else:
        print(f"{source} is missing, so the images are random.", file=sys.stderr)
        random = np.random.default_rng(0)
        pixels = random.integers(256, size=(count, 784), dtype=np.uint8)
        labels = random.integers(10, size=count, dtype=np.uint8)
    rows = np.hstack([pixels / 255, np.eye(10)[labels]]).astype("<f4")
    for workload in WORKLOADS.values():
        if workload.model == "table":
            _write_table(rows[: workload.samples], workload.data_file(folder))
        else:
            rows[: workload.samples].tofile(workload.data_file(folder))


def _write_table(rows: np.typing.NDArray[np.float32], path: Path) -> None:
    """The mean of each of an image's 16 squares, and its class."""
    import pyarrow.parquet  # The other workloads' processes do without it.

    means = rows[:, :784].reshape(-1, 4, 7, 4, 7).mean((2, 4)).reshape(-1, 16)
    columns = {f"square{number}": column for number, column in enumerate(means.T)}
    pyarrow.parquet.write_table(pyarrow.table(columns | {"label": rows[:, 784:].argmax(1)}), path)


def _idx(path: Path, header: int) -> np.typing.NDArray[np.uint8]:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

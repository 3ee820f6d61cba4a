"""Ways to train a workload. Each prepares, and gives the function that is timed.

That function takes a callback for the end of the first step.
"""

import importlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

from benchmarks import table_recipe, torch_models
from benchmarks.workloads import Workload

Training = Callable[[Callable[[], None]], object]


def load_trainer(workload: Workload, folder: Path, compile: bool = False) -> Any:
    import trainer  # Each contender's imports count towards its own time to the first step.

    settings = {
        "model.loss": "cross",
        "model.epochs": workload.epochs,
        "model.batch_size": workload.batch_size,
        "model.compile": compile,
        "model.memory_budget": workload.memory_budget,
        "optimizer.type": workload.optimizer,
        "optimizer.learning_rate": workload.learning_rate,
        "train_set.type": "csv" if workload.model == "table" else "file",
        "train_set.label": "label" if workload.model == "table" else None,
        "train_set.path": workload.data_file(folder),
        "params.trainable": False if workload.frozen_base else None,
    }
    config = Path(__file__).parent / "models" / f"{workload.model}.toml"
    return trainer.load(config, overrides={k: v for k, v in settings.items() if v is not None})


def compiled(workload: Workload, folder: Path) -> Training:
    return trainer(workload, folder, compile=True)


def trainer(workload: Workload, folder: Path, compile: bool = False) -> Training:
    model = load_trainer(workload, folder, compile)

    def train(stepped: Callable[[], None]) -> None:
        from trainer.executor.step.groups import Groups

        # A step callback would be the plain way, but the run would then pay for step events.
        def apply_and_tell(groups: Groups, steppers: Any) -> None:
            apply(groups, steppers)
            Groups.apply = apply  # type: ignore[method-assign]
            stepped()

        apply = Groups.apply
        Groups.apply = apply_and_tell  # type: ignore[method-assign, assignment]
        model.fit(out=folder / f"run-{os.getpid()}")

    return train


def baseline(workload: Workload, folder: Path) -> Training:
    model = _model(workload, folder)
    optimizer, loader = _optimizer(model, workload), _loader(workload, folder)

    def train(stepped: Callable[[], None]) -> None:
        for _ in range(workload.epochs):
            for images, labels in loader:
                optimizer.zero_grad()
                _loss(model(images), labels).backward()
                optimizer.step()
                stepped()

    return train


def tuned(workload: Workload, folder: Path) -> Training:
    """Batches by index, a fused optimizer, channels last, and no denormals."""
    torch.set_flush_denormal(True)
    model = _model(workload, folder).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer, (images, labels) = _optimizer(model, workload, fused=True), _data(workload, folder)

    def train(stepped: Callable[[], None]) -> None:
        for _ in range(workload.epochs):
            for rows in torch.randperm(len(images)).split(workload.batch_size):
                optimizer.zero_grad()
                _loss(model(images.index_select(0, rows)), labels[rows]).backward()
                optimizer.step()
                stepped()

    return train


def lightning(workload: Workload, folder: Path) -> Training:
    library: Any = importlib.import_module("lightning")

    class Module(library.LightningModule):  # type: ignore[misc]
        def training_step(self, batch: list[Tensor]) -> Tensor:
            return cross_entropy(self.model(batch[0]), batch[1])

        def configure_optimizers(self) -> Any:
            return optimizer

    module, loader = Module(), _loader(workload, folder)
    module.model = torch_models.build(workload)
    optimizer = _optimizer(module.model, workload)

    def train(stepped: Callable[[], None]) -> None:
        module.on_train_batch_end = lambda *_: stepped()
        options = {"accelerator": "cpu", "default_root_dir": folder, "enable_progress_bar": False}
        library.Trainer(max_epochs=workload.epochs, **options).fit(module, loader)

    return train


def keras(workload: Workload, folder: Path) -> Training:
    os.environ["KERAS_BACKEND"] = "jax"
    from benchmarks import keras_models

    images, labels = (tensor.numpy() for tensor in _data(workload, folder))
    return keras_models.prepare(workload, images.reshape(-1, 28, 28, 1), labels)


def _model(workload: Workload, folder: Path) -> nn.Module:
    if workload.model == "table":
        return table_recipe.Ensemble(_data(workload, folder)[0])
    return torch_models.build(workload)


def _loss(logits: Tensor, labels: Tensor) -> Tensor:
    is_ensemble = logits.dim() == 3
    return cross_entropy(logits, labels[:, None].expand_as(logits[:, 0]) if is_ensemble else labels)


def _data(workload: Workload, folder: Path) -> tuple[Tensor, Tensor]:
    if workload.model == "table":
        table = importlib.import_module("pyarrow.parquet").read_table(workload.data_file(folder))
        *columns, labels = (torch.tensor(column.to_numpy()) for column in table.columns)
        return torch.stack(columns, 1), labels
    rows = torch.from_numpy(np.fromfile(workload.data_file(folder), "<f4").reshape(-1, 794))
    return rows[:, :784].contiguous().view(-1, 1, 28, 28), rows[:, 784:].argmax(1)


def _loader(workload: Workload, folder: Path) -> DataLoader[tuple[Tensor, ...]]:
    return DataLoader(TensorDataset(*_data(workload, folder)), workload.batch_size, shuffle=True)


def _optimizer(model: nn.Module, workload: Workload, **options: Any) -> Any:
    if workload.optimizer == "muon":
        return table_recipe.Optimizers(model, workload, **options)
    kind = torch.optim.SGD if workload.optimizer == "sgd" else torch.optim.Adam
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    return kind(trained, lr=workload.learning_rate, **options)

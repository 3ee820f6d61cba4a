"""What `init` writes for text: a bag of words, a pretrained encoder, or a language model."""

import math
from pathlib import Path
from typing import Any

from trainer.api import Starter, StarterJob, StarterSection
from trainer_text import fetching

_TUNING: dict[str, dict[str, Any]] = {
    "frozen": {"freeze": True},
    "lora": {"lora": 8},
    "full": {"learning_rate_scale": 0.04},
}
#: Each step through a pretrained model that trains takes time in proportion to this.
_TUNED_LENGTH = 128
_BYTES_IN_A_TOKEN = 3.5
_KEEP_BEST = StarterSection(
    "callbacks.keep_best", {}, "The result is the epoch with the best validation loss."
)


def for_job(job: StarterJob) -> Starter:
    if job.task is None:
        return _language_model(job)
    if job.pretrained:
        return _encoder(job, job.pretrained)
    return Starter() if job.has_company else _bag(job)


def _bag(job: StarterJob) -> Starter:
    batch_size = 64 if job.samples < 20_000 else 256
    model = {"epochs": _epochs(job.samples / batch_size, 1500, 5, 100), "batch_size": batch_size}
    settings = [
        StarterSection("model", model),
        StarterSection(
            "optimizer",
            {"type": "adamw", "learning_rate": 0.02, "epsilon": 0.001},
            "A large epsilon keeps a rare word from learning as fast as a common one.",
        ),
        StarterSection("callbacks.ema", {"decay": 0.95}, "The result has averaged weights."),
        StarterSection("callbacks.early_stopping", {"patience": max(model["epochs"] // 5, 3)}),
        _KEEP_BEST,
    ]
    features = {"features": [job.column]} if job.column else {}
    keys = {"type": "columns", **features, "unit": 32, "dropout": 0.3}
    comment = "The words, and their pieces, weighted by TF-IDF."
    return Starter(settings, [StarterSection(job.section, keys, comment)])


def _encoder(job: StarterJob, model: str) -> Starter:
    tuning, length = job.tuning or "frozen", fetching.usual_length(model)
    if tuning == "frozen":
        duration = {"epochs": _epochs(job.samples / 64, 800, 10, 40), "batch_size": 64}
    else:
        duration = {"epochs": _epochs(job.samples / 32, 300, 2, 8), "batch_size": 32}
        length = min(length, _TUNED_LENGTH)
    settings = [
        StarterSection("model", duration),
        StarterSection("optimizer", {"type": "adamw", "weight_decay": 0.5}),
        StarterSection("scheduler", {"type": "one_cycle", "max_learning_rate": 0.002}),
        _KEEP_BEST,
    ]
    source = {"type": "text", **({"column": job.column} if job.column else {}), "length": length}
    encoder = {"type": "pretrained", "model": model, **_TUNING[tuning]}
    dropout = {"dropout": 0.5 if job.task == "classes" else 0.1}
    scaled = {"type": "batch_normalization", "axis": 3, "momentum": 0.9, **dropout}
    dense = {"type": "fully_connected", "unit": 256, "activation": "relu", **dropout}
    layers = [
        StarterSection(job.section, source, "The tokenizer is that of the model below."),
        StarterSection(f"{job.section}_encoder", encoder, "It pools as it was trained to."),
        StarterSection(f"{job.section}_scaled", scaled),
        StarterSection(f"{job.section}_features", dense),
    ]
    return Starter(settings, layers)


def _language_model(job: StarterJob) -> Starter:
    path, length = Path(job.cells[0]), 64
    windows = max(path.stat().st_size / _BYTES_IN_A_TOKEN / length, 1)
    batch_size, updates, rate = (4, 100, 0.002) if job.pretrained else (16, 1500, 0.004)
    duration = {"epochs": _epochs(windows / batch_size, updates, 1, 20), "batch_size": batch_size}
    held_back = float(f"{min(0.1, (50 if job.pretrained else 500) / windows):.1g}")
    settings = [
        StarterSection("model", {**duration, "metrics": ["perplexity", "accuracy"]}),
        StarterSection("optimizer", {"type": "adamw", "weight_decay": 0.1}),
        StarterSection("scheduler", {"type": "one_cycle", "max_learning_rate": rate}),
        StarterSection(
            "train_set", {"type": "corpus", "path": path, "validation_split": held_back}
        ),
        _KEEP_BEST,
    ]
    source = {"type": "text", "length": length}
    if job.pretrained:
        model = {"type": "pretrained", "model": job.pretrained, "features": "next_token"}
        layers = [StarterSection("next", model | _TUNING[job.tuning or "lora"])]
    else:
        source["vocabulary_size"] = size = 512 if windows < 2000 else 2000
        layers = [
            StarterSection("embed", {"type": "embedding", "in_dim": size, "out_dim": 128}),
            StarterSection("memory", _memory(256)),
            StarterSection("next", {"type": "fully_connected", "unit": size}),
        ]
    loss = StarterSection("token", {"type": "cross_softmax"}, "Each step predicts the next token.")
    return Starter(settings, [StarterSection("tokens", source), *layers, loss])


def _memory(unit: int) -> dict[str, Any]:
    return {"type": "lstm", "unit": unit, "return_sequences": True, "dropout": 0.2}


def _epochs(updates_in_one: float, updates: int, fewest: int, most: int) -> int:
    return min(max(math.ceil(updates / updates_in_one), fewest), most)

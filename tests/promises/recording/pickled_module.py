"""Stores a trained `model.module` as `torch.save` writes it, with some inputs and its outputs."""

import numpy as np
import torch

import trainer


def record(project, target):
    model = trainer.load(project / "module.toml")
    model.fit(quiet=True)
    inputs = np.load(project / "data" / "pictures.npz")["x"][:5].astype(np.float32)
    torch.save(model.module, target / "module.pt")
    np.savez_compressed(target / "module.npz", inputs=inputs, outputs=model.predict(inputs))

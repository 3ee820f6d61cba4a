"""`torch.save(model.module)` names the modules of its classes, so those must stay importable."""

from pathlib import Path

import numpy as np
import pytest
import torch

PICKLES = sorted(Path(__file__).parent.glob("releases/*/module.pt"))


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: path.parent.name)
def test_it_loads_predicts_the_same_and_can_be_trained(path):
    module, recorded = torch.load(path, weights_only=False), np.load(path.with_suffix(".npz"))
    inputs = torch.from_numpy(recorded["inputs"])

    np.testing.assert_allclose(module(inputs).detach(), recorded["outputs"], atol=1e-6)
    module.train()(inputs)[:, 0].sum().backward()
    assert module.conv.weight.grad.any()

import pytest
import torch

from benchmarks import contenders, torch_models
from benchmarks.workloads import WORKLOADS


@pytest.mark.parametrize("name", ["mlp", "lenet", "lstm", "resnet", "transfer", "bigbatch"])
def test_both_sides_train_the_same_model(name, tmp_path):
    ours = contenders.load_trainer(WORKLOADS[name], tmp_path).module.train()
    theirs = torch_models.build(WORKLOADS[name]).train()
    for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert mine.requires_grad == other.requires_grad
        other.data.copy_(mine)
    images = torch.rand(3, 1, 28, 28)
    torch.testing.assert_close(ours(images), theirs(images).softmax(-1))

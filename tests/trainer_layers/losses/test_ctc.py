from itertools import groupby, product

import pytest
import torch
from torch.nn.functional import ctc_loss

from trainer.api import DataError
from trainer_layers.losses.ctc import Ctc


def test_it_adds_up_all_alignments_of_the_real_steps():
    logits, mask = torch.randn(1, 1, 6, 3), (torch.arange(6) < 4).float().view(1, 1, 6, 1)
    steps = logits[0, 0].softmax(1)
    likelihood = sum(
        steps[range(4), path].prod()
        for path in product(range(3), repeat=4)
        if [symbol for symbol, _ in groupby(path) if symbol != 2] == [0, 0]
    )
    loss = Ctc(blank=2, masked=True).losses(logits, mask, torch.tensor([[[[0, 0, -1]]]]))
    torch.testing.assert_close(loss.squeeze(), -likelihood.log() / 2)


def test_training_is_pytorchs(trains_like):
    x, y = torch.randn(3, 6, 2), torch.tensor([[1, 2, 2], [3, -1, -1], [-1, -1, -1]])
    trains_like(
        "unit = 4 | [end] | type = ctc | label_length = 3",
        x,
        y,
        lambda out: ctc_loss(out.log_softmax(2).transpose(0, 1), y, (6, 6, 6), (3, 1, 0)),
    )


@pytest.mark.parametrize(
    ("label", "message"),
    [([1, 0], "holds 0"), ([4], "holds 4"), ([-2], "holds -2"), ([1, 1, 2], "fit in 3 steps")],
)
def test_an_impossible_label_is_refused(label, message):
    with pytest.raises(DataError, match=message):
        Ctc().losses(torch.randn(1, 1, 3, 4), torch.tensor([[[label]]]))

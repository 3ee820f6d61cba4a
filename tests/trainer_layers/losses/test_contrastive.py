import torch
from torch.nn.functional import cosine_similarity, cross_entropy

from trainer_layers.losses.contrastive import Contrastive


def test_two_inputs_find_each_other(trains_like):
    x, own = torch.randn(6, 3), torch.arange(6)

    def info_nce(out):
        scores = cosine_similarity(out[:, None], x[None], dim=2) / 0.5
        return (cross_entropy(scores, own) + cross_entropy(scores.T, own)) / 2

    net = "unit = 3 | [end] | type = contrastive | input_layers = net, x | temperature = 0.5"
    trains_like(net, x, None, info_nce)


def test_samples_of_one_class_find_each_other(trains_like):
    x, y = torch.randn(6, 3), torch.tensor([7, 7, 7, 2, 2, 5])

    def supervised(out):
        odds = (cosine_similarity(out[:, None], out[None], dim=2) / 0.5).exp()
        losses = []
        for anchor in range(5):  # The last has no partner.
            others = torch.arange(6) != anchor
            shares = odds[anchor, others & (y == y[anchor])] / odds[anchor, others].sum()
            losses.append(-shares.log().mean())
        return torch.stack(losses).mean()

    trains_like("unit = 4 | [end] | type = contrastive | temperature = 0.5", x, y, supervised)


def test_a_batch_of_one_teaches_nothing():
    embedding = torch.randn(1, 1, 1, 4, requires_grad=True)
    loss = Contrastive().loss(embedding, torch.tensor([[[[3]]]]))
    assert loss == 0
    assert not torch.autograd.grad(loss, embedding)[0].any()


def test_a_sequence_is_refused(mistakes):
    assert "1:1:F" in mistakes("[x] | type = input | input_shape = 2:3 | [y] | type = contrastive")

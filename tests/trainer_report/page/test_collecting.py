import torch

from trainer_report.page import collecting


def test_too_many_rows_are_thinned_evenly_and_stay_in_pairs(monkeypatch):
    monkeypatch.setattr(collecting, "MOST_VALUES", 1000)
    collector = collecting.Collector()

    for batch in torch.arange(10_000.0).view(-1, 1, 1, 1).split(300):
        collector("y", batch, -batch)

    predicted, true = collector.pairs()["y"].unbind(1)
    assert torch.equal(predicted, -true)
    assert collector.shares["y"] == 1 / 16
    assert all(120 < count < 190 for count in predicted.histc(4, 0, 10_000))

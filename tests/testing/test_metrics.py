import pytest
import torch

from trainer.api import Metric
from trainer.testing import check_metric, isolated_registry


class Errors(Metric):
    name = "errors"

    def measure(self, predictions, labels, task):
        return (predictions - labels).abs().sum()


class MeanOfEachBatch(Errors):
    def measure(self, predictions, labels, task):
        return (predictions - labels).abs().mean()


class Overwrites(Errors):
    def measure(self, predictions, labels, task):
        return predictions.sub_(labels).abs().sum()


class AddsInPlace(Errors):
    def merge_measures(self, measures):
        for measure in measures[1:]:
            measures[0].add_(measure)
        return measures[0]


class CountsOnTheOrder(Errors):
    def measure(self, predictions, labels, task):
        return predictions.flatten()

    def merge_measures(self, measures):
        return torch.cat(measures)

    def summarize(self, total, samples):
        return total[0]


@pytest.mark.parametrize(
    ("metric", "complaint"),
    [
        (MeanOfEachBatch, "batches of 1 that are merged at once"),
        (Overwrites, "measure changes its arguments"),
        (AddsInPlace, "merge_measures changes its arguments"),
        (CountsOnTheOrder, "merged from the last"),
    ],
)
def test_a_broken_metric_is_caught(metric, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_metric(metric)


@pytest.mark.parametrize("metric", isolated_registry().components(Metric))
def test_ours_pass(metric):
    check_metric(metric)

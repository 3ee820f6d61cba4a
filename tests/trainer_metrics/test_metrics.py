import numpy as np
import pytest
import torch
from sklearn import metrics

from trainer.api import TrainerWarning
from trainer_metrics.classification import (
    Accuracy,
    Iou,
    MacroF1,
    Perplexity,
    Precision,
    Recall,
    TopK,
)
from trainer_metrics.ranking import Auc, AveragePrecision
from trainer_metrics.regression import R2, MeanAbsoluteError, RootMeanSquaredError

SAMPLES = 53


@pytest.fixture(params=[1, 16, SAMPLES], ids="batch of {}".format)
def figure(request):
    def measure(metric, predictions, labels, task):
        batches = (
            torch.tensor(values, dtype=torch.float32)[:, None].split(request.param)
            for values in (predictions, labels)
        )
        measures = [metric.measure(*pair, task) for pair in zip(*batches, strict=True)]
        of_processes = [metric.merge_measures(m) for m in (measures[1::2], measures[::2]) if m]
        total = metric.merge_measures(of_processes)
        return pytest.approx(metric.summarize(total, SAMPLES), nan_ok=True)

    return measure


@pytest.fixture(params=[1, 4], ids="{} steps".format)
def steps(request):
    return request.param


def scores(steps, units, seed=0):
    return np.random.default_rng(seed).random((SAMPLES, steps, units))


def test_classes(figure, steps):
    predicted, true = scores(steps, 7), scores(steps, 5, seed=1).argmax(-1)
    predicted[..., 6] = 0  # Class 5 is only predicted, and class 6 never occurs.
    given = predicted, np.eye(7)[true], "classes"
    true, predicted = true.ravel(), predicted.reshape(-1, 7)

    assert figure(Accuracy(), *given) == metrics.accuracy_score(true, predicted.argmax(1))
    assert figure(MacroF1(), *given) == metrics.f1_score(true, predicted.argmax(1), average="macro")
    top_3 = metrics.top_k_accuracy_score(true, predicted, k=3, labels=range(7))
    assert figure(TopK(top_k=3), *given) == top_3


def test_one_sigmoid_unit(figure, steps):
    predicted, true = scores(steps, 1), scores(steps, 1, seed=1) > 0.7
    given, decisions = (predicted, true, "flags"), (true.ravel(), predicted.ravel() > 0.5)

    assert figure(Accuracy(), *given) == metrics.accuracy_score(*decisions)
    assert figure(MacroF1(), *given) == metrics.f1_score(*decisions, average="macro")


def test_several_flags(figure, steps):
    predicted, true = scores(steps, 3), scores(steps, 3, seed=1) > 0.7
    given = predicted, true, "flags"
    decisions = true.reshape(-1, 3), predicted.reshape(-1, 3) > 0.5

    assert figure(Accuracy(), *given) == 1 - metrics.hamming_loss(*decisions)
    assert figure(MacroF1(), *given) == metrics.f1_score(*decisions, average="macro")


def test_values(figure, steps):
    given = scores(steps, 3), scores(steps, 3, seed=1), "values"
    flat = given[0].ravel(), given[1].ravel()

    assert figure(MeanAbsoluteError(), *given) == metrics.mean_absolute_error(*flat)
    assert figure(RootMeanSquaredError(), *given) == metrics.root_mean_squared_error(*flat)


def test_equal_scores_earn_no_more_than_chance(figure):
    true = np.arange(SAMPLES)[:, None]
    given = np.zeros((SAMPLES, 1, SAMPLES)), np.eye(SAMPLES)[true], "classes"

    assert figure(Accuracy(), *given) == 1 / SAMPLES
    assert figure(TopK(top_k=5), *given) == 5 / SAMPLES
    assert figure(TopK(top_k=100), *given) == 1


@pytest.mark.parametrize("task", ["flags", "classes"], ids=["one sigmoid", "two softmax units"])
def test_of_two_classes_the_second_is_measured(figure, steps, task):
    """Many of the probabilities tie, or have rounded to 0 or 1."""
    true = scores(steps, 1, seed=1) > 0.7
    logits = (8 * scores(steps, 1) + 2 * true - 5).round() ** 5
    predicted = torch.tensor(logits).float().sigmoid().numpy()
    pair = [np.concatenate([1 - x, x], -1) if task == "classes" else x for x in (predicted, true)]
    true, predicted = true.ravel(), predicted.ravel()

    assert figure(Auc(), *pair, task) == metrics.roc_auc_score(true, predicted)
    assert figure(AveragePrecision(), *pair, task) == metrics.average_precision_score(
        true, predicted
    )
    assert figure(Precision(), *pair, task) == metrics.precision_score(true, predicted > 0.5)
    assert figure(Recall(), *pair, task) == metrics.recall_score(true, predicted > 0.5)
    assert figure(Iou(), *pair, task) == metrics.jaccard_score(true, predicted > 0.5)


def test_many_classes_are_averaged(figure, steps):
    predicted, true = scores(steps, 7), scores(steps, 5, seed=1).argmax(-1)
    predicted[..., 6] = 0  # Class 5 is only predicted, and class 6 never occurs.
    predicted /= predicted.sum(-1, keepdims=True)
    given = predicted, np.eye(7)[true], "classes"
    true, predicted = true.ravel(), predicted.reshape(-1, 7)
    ranked, decided = (np.eye(5)[true], predicted[:, :5]), (true, predicted.argmax(1))
    macro = {"average": "macro", "zero_division": 0}

    assert figure(Auc(), *given) == metrics.roc_auc_score(*ranked)
    assert figure(AveragePrecision(), *given) == metrics.average_precision_score(*ranked)
    assert figure(Precision(), *given) == metrics.precision_score(*decided, **macro)
    assert figure(Recall(), *given) == metrics.recall_score(*decided, labels=range(5), **macro)
    assert figure(Iou(), *given) == metrics.jaccard_score(*decided, **macro)
    entropy = metrics.log_loss(true, predicted, labels=range(7))
    assert figure(Perplexity(), *given) == np.exp(entropy)


@pytest.mark.parametrize("units", [2, 3])
def test_flags_are_averaged_but_pooled_for_iou(figure, steps, units):
    predicted, true = scores(steps, units).round(1), scores(steps, units, seed=1) > 0.7
    given = predicted, true, "flags"
    ranked = true.reshape(-1, units), predicted.reshape(-1, units)
    decided = ranked[0], ranked[1] > 0.5

    assert figure(Auc(), *given) == metrics.roc_auc_score(*ranked)
    assert figure(AveragePrecision(), *given) == metrics.average_precision_score(*ranked)
    assert figure(Precision(), *given) == metrics.precision_score(*decided, average="macro")
    assert figure(Recall(), *given) == metrics.recall_score(*decided, average="macro")
    assert figure(Iou(), *given) == metrics.jaccard_score(*decided, average="micro")


def test_with_one_class_only(figure):
    given = scores(1, 1) / 2, np.zeros((SAMPLES, 1, 1)), "flags"
    for metric in (Auc(), AveragePrecision()):
        with pytest.warns(TrainerWarning, match="all the labels are the same"):
            assert figure(metric, *given) == np.nan
    assert [figure(metric, *given) for metric in (Precision(), Recall(), Iou())] == [0, np.nan, 0]


def test_a_probability_of_zero_leaves_perplexity_finite(figure):
    wrong = np.tile([1, 0], (SAMPLES, 1, 1))
    assert figure(Perplexity(), wrong, 1 - wrong, "classes") == 2.0**126


@pytest.mark.parametrize("offset", [0, 1e7])
def test_r2(figure, steps, offset):
    true = 9 * scores(steps, 4) + offset
    predicted = true + 3 * scores(steps, 4, seed=1)
    true[..., 2:] = predicted[..., 3] = offset + 0.1  # Constant, and one of them is hit.
    flat = (x.astype("float32").astype("float64").reshape(-1, 4) for x in (true, predicted))

    assert figure(R2(), predicted, true, "values") == metrics.r2_score(*flat)

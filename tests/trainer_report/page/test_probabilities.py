import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score, roc_curve

from trainer_report.page.outcomes import Outcomes
from trainer_report.page.probabilities import MOST_CURVES, calibration, probability_curves, roc

random = np.random.default_rng(0)
SCORES = random.random(500).round(2) ** 3
TRUTH = random.random(500) < SCORES


def test_the_curves_are_those_of_scikit_learn():
    false, true, _ = roc_curve(TRUTH, SCORES, drop_intermediate=False)
    came_true, predicted = calibration_curve(TRUTH, SCORES, n_bins=10, strategy="quantile")

    np.testing.assert_allclose(roc(SCORES, TRUTH).T, [false, true])
    np.testing.assert_allclose(calibration(SCORES, TRUTH).T, [predicted, came_true])


@pytest.mark.parametrize("units", [1, 2])
def test_of_two_classes_the_rarer_is_drawn(units):
    predicted, true = (np.stack([side, 1 - side], 1)[:, -units:] for side in (SCORES, TRUTH))
    task = "flags" if units == 1 else "classes"

    ranked, calibrated = probability_curves(Outcomes(predicted, true, task, ["bad", "good"], ""))

    assert ranked.legend == [("bad", f"AUC {roc_auc_score(TRUTH, SCORES):.3f}")]
    assert calibrated.legend == [("bad", "")]


def test_of_many_classes_the_worst_are_drawn():
    predicted, true = random.dirichlet(np.ones(12), 300), random.integers(0, 11, 300)

    ranked, _ = probability_curves(Outcomes(predicted, np.eye(12)[true], "classes", [], ""))

    areas = sorted((roc_auc_score(true == unit, predicted[:, unit]), unit) for unit in range(11))
    assert ranked.legend == [(str(unit), f"AUC {area:.3f}") for area, unit in areas[:MOST_CURVES]]


@pytest.mark.parametrize(
    ("predicted", "true", "titles"),
    [
        (SCORES, TRUTH * 0, []),
        (SCORES * np.nan, TRUTH, []),
        (SCORES * 5, TRUTH, ["ROC"]),
        (SCORES * 0, TRUTH, ["ROC", "Calibration"]),
    ],
    ids=["one class", "NaN", "no probabilities", "constant"],
)
def test_only_what_means_something_is_drawn(predicted, true, titles):
    outcomes = Outcomes(predicted[:, None], true[:, None], "flags", [], "")

    assert [curves.title for curves in probability_curves(outcomes)] == titles


def test_an_area_from_few_positives_says_how_few():
    true = np.eye(3)[[0] * 20 + [1] * 20 + [2] * 2]

    curves, _ = probability_curves(Outcomes(true, true, "classes", "abc", ""))

    assert [text for _, text in curves.legend] == [*["AUC 1.000"] * 2, "AUC 1.000 (2 samples)"]

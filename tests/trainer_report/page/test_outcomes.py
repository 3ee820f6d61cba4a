from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, multilabel_confusion_matrix

from trainer_report.page.outcomes import MOST_CLASSES, Outcomes, count_table, scatter_plots

random = np.random.default_rng


def counts(table):
    return [[cell.number for cell in row.cells] for row in table.rows]


def test_the_confusion_matrix_is_that_of_scikit_learn():
    scores, true = random(0).random((200, 4)), random(1).integers(0, 3, 200)

    table = count_table(Outcomes(scores, np.eye(4)[true], "classes", "abcd", ""))

    assert counts(table) == confusion_matrix(true, scores.argmax(1)).tolist()
    assert table.columns == list("abcd")
    assert table.rows[3].score == ""


def test_one_unit_is_two_classes():
    scores, true = random(0).random((50, 1)), random(1).integers(0, 2, (50, 1))

    table = count_table(Outcomes(scores, true, "flags", ["no", "yes"], ""))

    assert counts(table) == confusion_matrix(true, scores > 0.5).tolist()
    assert table.columns == ["no", "yes"]


def test_each_flag_has_its_own_counts():
    scores, true = random(0).random((50, 3)), random(1).integers(0, 2, (50, 3))

    table = count_table(Outcomes(scores, true, "flags", [], ""))

    expected = multilabel_confusion_matrix(true, scores > 0.5).reshape(3, 4)[:, ::-1]
    assert counts(table) == expected.tolist()


def test_of_many_classes_the_most_confused_are_shown():
    true = np.arange(1000) % 500
    predicted = np.where(true == 400, 450, true)

    table = count_table(Outcomes(np.eye(500)[predicted], np.eye(500)[true], "classes", [], ""))

    assert len(table.rows) == MOST_CLASSES
    assert table.columns[-3:] == ["400", "450", "any other"]
    assert counts(table)[-2][-3:] == [0, 2, 0]
    assert "of 500 classes" in table.note


@pytest.mark.parametrize(("units", "plots"), [(1, 1), (3, 3), (64, 1)])
def test_values_are_plotted_inside_the_picture(units, plots):
    true = random(0).normal(5e5, 1e5, (900, units))
    predicted = true * 1.1
    predicted[::2] = np.nan
    outcomes = Outcomes(predicted, true, "values", [], "")

    pictures = scatter_plots(outcomes)

    assert count_table(outcomes) is None
    assert len(pictures) == plots
    for root in (ElementTree.fromstring(plot.svg) for plot in pictures.values()):
        dots = root.findall("{*}circle")
        assert 200 < len(dots) <= 600
        assert all(0 < float(dot.get("cx")) < float(root.get("width")) for dot in dots)
        assert all(0 < float(dot.get("cy")) < float(root.get("height")) for dot in dots)


def test_each_label_column_has_its_own_plot_and_error():
    true = random(0).random((700, 5))

    plots = scatter_plots(Outcomes(true + np.arange(5), true, "values", [], "", columns="abcde"))

    assert [title[-3:] for title in plots] == [", a", ", b", ", c", ", d", ", e"]
    assert [plot.error for plot in plots.values()] == pytest.approx(range(5))
    assert all("random 600" in plot.note for plot in plots.values())

from trainer_report.page.headlines import Headline, by_output


def test_each_output_has_its_own_figures():
    names = ["training loss", "validation a/auc", "validation b/c/mae", "validation a/recall"]

    groups = by_output(Headline(name, 0) for name in names)

    assert {output: [each.name for each in group] for output, group in groups.items()} == {
        "": ["training loss"],
        "a": ["validation auc", "validation recall"],
        "b/c": ["validation mae"],
    }

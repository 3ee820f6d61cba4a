import pytest

from trainer_report.svg import fitted_apart, text_width

START, END = "How satisfied were you with the ", " during your most recent stay with us?"


@pytest.mark.parametrize(
    "names",
    [
        [f"{START}{thing}{END}" for thing in ("bed", "food", "staff")],
        [f"{'x' * 60}{number}{'y' * 60}" for number in range(12)],
        [f"{first}{'x' * 60}{second}{'y' * 60}" for first in "ab" for second in "ab"],
        ["same", "same"],
    ],
)
def test_shortened_names_fit_and_stay_apart(names):
    short = fitted_apart(names, 150, 12)

    assert len(set(short)) == len(names)
    assert all(text_width(text, 12) <= 150 for text in short)


def test_what_tells_names_apart_is_kept():
    short = fitted_apart([f"{START}bed{END}", f"{START}food{END}", "age"], 150, 12)

    assert [text.split()[0] for text in short] == ["…bed", "…food", "age"]


def test_capitals_get_the_room_that_they_take_in_arial():
    assert text_width("WORKLOAD", 1000) >= 944 + 778 + 722 + 667 + 556 + 778 + 667 + 722

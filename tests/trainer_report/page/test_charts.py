from xml.etree import ElementTree

from hypothesis import example, given
from hypothesis import strategies as st

from trainer_report.page.charts import curves


def draw(values):
    return ElementTree.fromstring(curves("loss", {"training": list(enumerate(values, 1))}, 1))


def labels(root):
    return [text.text for text in root.findall("{*}text[@class='y']")]


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1))
@example([0.0])
@example([1.0, 1.0])
@example([2e6, 2e6 + 3])
def test_any_finite_values_stay_inside_the_picture(values):
    root = draw(values)

    points = root.find("{*}polyline[@class='training']").get("points").split()
    assert len(points) == len(values)
    for x, y in (map(float, point.split(",")) for point in points):
        assert 0 < x < float(root.get("width"))
        assert 0 < y < float(root.get("height"))
    assert 2 <= len(set(labels(root))) == len(labels(root)) <= 9


def test_ticks_are_round_numbers():
    assert labels(draw([0.93, 0.12])) == ["0.0", "0.2", "0.4", "0.6", "0.8", "1.0"]


def test_a_wide_range_gets_powers_of_ten():
    assert labels(draw([2.3, 0.004])) == ["0.001", "0.01", "0.1", "1", "10"]


def test_a_flat_share_stays_between_0_and_1():
    for values in ([0.0, 0.0], [0.95, 0.95]):
        ticks = labels(draw(values))
        assert (ticks[0], ticks[-1]) == ("0.0", "1.0")

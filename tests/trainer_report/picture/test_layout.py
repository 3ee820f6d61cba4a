from itertools import combinations, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from trainer_report.picture.layout import Box, lay_out


@st.composite
def graphs(draw):
    boxes = []
    for _ in range(draw(st.integers(1, 14))):
        sources = draw(st.lists(st.sampled_from(boxes), max_size=3, unique=True)) if boxes else []
        height = draw(st.sampled_from([42, 42, 150]))
        boxes.append(Box(draw(st.integers(60, 300)), height, sources, sets_width=height == 42))
    return boxes


def corners(box):
    return (box.x, box.y), (box.x + box.width, box.y + box.height)


def reaches_into(box, one, other):
    """Whether the rectangle between two points, and so any curve in it, enters the box."""
    low, high = corners(box)
    return all(
        min(one[axis], other[axis]) < high[axis] and max(one[axis], other[axis]) > low[axis]
        for axis in (0, 1)
    )


def touches(box, point):
    low, high = corners(box)
    return all(low[axis] <= point[axis] <= high[axis] for axis in (0, 1))


@settings(max_examples=200)
@given(graphs())
def test_nothing_runs_through_a_box(boxes):
    layout = lay_out(boxes)

    for one, other in combinations(boxes, 2):
        assert not reaches_into(one, *corners(other))
    assert {(e.source, e.target) for e in layout.edges} == {
        (s, b) for b in boxes for s in b.sources
    }
    for edge in layout.edges:
        assert touches(edge.source, edge.points[0])
        assert touches(edge.target, edge.points[-1])
        assert all(0 <= x <= layout.width and 0 <= y <= layout.height for x, y in edge.points)
        for segment in pairwise(edge.points):
            assert not any(reaches_into(box, *segment) for box in boxes)


def test_a_deep_residual_net_is_one_column_with_one_lane():
    boxes = [Box(100, 42)]
    for _ in range(2000):
        layer = Box(100, 42, [boxes[-1]])
        boxes += [layer, Box(100, 42, [boxes[-1], layer])]

    layout = lay_out(boxes)

    assert {box.x for box in boxes} == {0}
    assert layout.width < 130


def test_the_longer_branch_goes_straight_on():
    start = Box(100, 42)
    shortcut, first = Box(100, 42, [start]), Box(100, 42, [start])
    second = Box(100, 42, [first])
    end = Box(100, 42, [shortcut, second])

    lay_out([start, shortcut, first, second, end])

    assert start.x == first.x == second.x == end.x < shortcut.x

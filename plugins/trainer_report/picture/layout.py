"""Places boxes on a grid, top to bottom, and routes the edges around them.

A box hands its column on to one reader, its heir, and the column stays empty between the two.
Any other long edge runs in a lane beside the column. Edges move sideways only between rows or
between a box and its own lanes, so none crosses a box.
"""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count

from trainer_report.svg import Point

_ROW_GAP, _BENDING_ROW_GAP, _COLUMN_GAP, _LANE_GAP = 20, 44, 24, 16
#: How far below a box's top an edge from a lane arrives, and one to a lane leaves.
_SIDE_IN, _SIDE_OUT = 13, 29


@dataclass(eq=False)
class Box:
    width: float
    height: float
    sources: Sequence["Box"] = ()
    #: Whether the other boxes of its column should become as wide as it is.
    sets_width: bool = True
    x: float = 0
    y: float = 0
    row: int = 0
    column: int = 0
    readers: list["Box"] = field(default_factory=list)
    heir: "Box | None" = None
    lane_x: float = 0

    @property
    def middle(self) -> float:
        return self.x + self.width / 2


@dataclass(frozen=True)
class Edge:
    source: Box
    target: Box
    #: Joined by level or upright lines, but for one slope between two rows.
    points: Sequence[Point]


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    edges: Sequence[Edge]


def lay_out(boxes: Sequence[Box]) -> Layout:
    """Move `boxes`, each of which comes after its distinct sources, to their places."""
    rows = _assign_rows(boxes)
    _assign_columns(rows)
    width = _place_columns(boxes, _assign_lanes(boxes))
    spans = _place_rows(rows)
    edges = [edge for box in boxes for edge in _route_into(box, spans)]
    return Layout(width, spans[-1][1] if spans else 0, edges)


def _assign_rows(boxes: Sequence[Box]) -> list[list[Box]]:
    for box in boxes:
        box.row = max((source.row + 1 for source in box.sources), default=0)
        for source in box.sources:
            source.readers.append(box)
    depth: dict[Box, int] = {}
    for box in reversed(boxes):
        depth[box] = max((depth[reader] + 1 for reader in box.readers), default=0)
        box.heir = min(box.readers, key=lambda reader: (reader.row, -depth[reader]), default=None)
        if box.heir and not box.sources:
            box.row = box.heir.row - 1
    rows: list[list[Box]] = [[] for _ in range(max((box.row + 1 for box in boxes), default=0))]
    for box in boxes:
        rows[box.row].append(box)
    return rows


def _assign_columns(rows: Sequence[Sequence[Box]]) -> None:
    free: list[int] = []
    unused = count()
    for row in rows:
        newcomers = []
        for box in row:
            inherited = sorted(source.column for source in box.sources if source.heir is box)
            if inherited:
                box.column = inherited[0]
            else:
                newcomers.append(box)
            for column in inherited[1:]:
                heapq.heappush(free, column)
        newcomers.sort(key=lambda box: min((source.column for source in box.sources), default=0))
        for box in newcomers:
            box.column = heapq.heappop(free) if free else next(unused)
        for box in row:
            if box.heir is None:
                heapq.heappush(free, box.column)


def _uses_lane(source: Box, target: Box) -> bool:
    return source.heir is not None and target.row > source.heir.row


def _assign_lanes(boxes: Sequence[Box]) -> dict[Box, float]:
    """Each lane's distance from its column. Inner skips end first, so they get inner lanes."""
    ends = {
        box: max(reader.row for reader in box.readers)
        for box in boxes
        if any(_uses_lane(box, reader) for reader in box.readers)
    }
    busy_until: dict[int, list[int]] = defaultdict(list)
    lanes = {}
    for box in sorted(ends, key=lambda box: (ends[box], -box.row)):
        gutter = busy_until[box.column]
        lane = next((lane for lane, end in enumerate(gutter) if end <= box.row), len(gutter))
        gutter[lane : lane + 1] = [ends[box]]
        lanes[box] = _LANE_GAP * (lane + 1.5)
    return lanes


def _place_columns(boxes: Sequence[Box], lanes: Mapping[Box, float]) -> float:
    columns = max((box.column + 1 for box in boxes), default=0)
    widths, shared_widths, gutters = [0.0] * columns, [0.0] * columns, [0.0] * columns
    for box in boxes:
        widths[box.column] = max(widths[box.column], box.width)
        shared_widths[box.column] = max(shared_widths[box.column], box.width * box.sets_width)
        gutters[box.column] = max(gutters[box.column], lanes.get(box, 0))
    steps = (width + gutter + _COLUMN_GAP for width, gutter in zip(widths, gutters, strict=True))
    lefts = list(accumulate(steps, initial=0.0))
    for box in boxes:
        box.width = max(box.width, shared_widths[box.column])
        box.x = lefts[box.column] + (widths[box.column] - box.width) / 2
        box.lane_x = lefts[box.column] + widths[box.column] + lanes.get(box, 0)
    return max(0, lefts[-1] - _COLUMN_GAP)


def _place_rows(rows: Sequence[Sequence[Box]]) -> list[tuple[float, float]]:
    """The top and the bottom of each row."""
    spans: list[tuple[float, float]] = []
    for row in rows:
        bends = any(source.column != box.column for box in row for source in box.sources)
        top = spans[-1][1] + (_BENDING_ROW_GAP if bends else _ROW_GAP) if spans else 0
        spans.append((top, top + max(box.height for box in row)))
        for box in row:
            box.y = top
    return spans


def _route_into(target: Box, spans: Sequence[tuple[float, float]]) -> list[Edge]:
    edges = []
    from_above: list[tuple[Box, list[Point]]] = []
    gap_top = spans[target.row - 1][1]
    for source in target.sources:
        if _uses_lane(source, target):
            x, y = source.lane_x, source.y + _SIDE_OUT
            route = [(source.x + source.width, y), (x, y)]
            if source.column == target.column:
                y = target.y + _SIDE_IN
                edges.append(Edge(source, target, [*route, (x, y), (target.x + target.width, y)]))
                continue
        else:
            route = [(source.middle, source.y + source.height)]
        from_above.append((source, [*route, (route[-1][0], gap_top)]))

    from_above.sort(key=lambda item: item[1][-1][0])
    starts = [route[-1][0] for _, route in from_above]
    # The edge from straight above stays straight, and the others line up on either side of it.
    centre = starts.index(target.middle) if target.middle in starts else (len(starts) - 1) / 2
    spacing = min(36, target.width / 2 / max(1, len(starts)))
    for index, (source, route) in enumerate(from_above):
        end = target.middle + (index - centre) * spacing, target.y
        edges.append(Edge(source, target, [*route, end]))
    return edges

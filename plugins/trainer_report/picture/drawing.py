"""Draws a realized graph as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from xml.etree.ElementTree import Element

from trainer.api import Graph, InputLayer, Node
from trainer_report import svg
from trainer_report.picture.layout import Box, Edge, lay_out

_MARGIN, _PADDING, _HEADER, _LEGEND, _CORNER, _ARROW = 16, 12, 42, 34, 8, 6
_LONGEST_LABEL = 44
_LEGEND_LABELS = {"input": "input", "layer": "layer", "generated": "added by a realizer"}

_STYLE = """
.graph text{font:11px Helvetica,Arial,sans-serif;fill:#59636e}
.graph .name{font-size:13px;font-weight:600;fill:#1f2328}
.graph .shape{font-size:12px;fill:#1f2328;text-anchor:end}
.graph .count{text-anchor:end}
.graph .layer{fill:#edf4ff;stroke:#6d9be0}
.graph .input{fill:#eaf7ee;stroke:#55a671}
.graph .generated{fill:#fffaeb;stroke:#c99a2e;stroke-dasharray:4 3}
.graph .port{fill:#f6f8fa;stroke:#afb8c1}
.graph .edge{fill:none;stroke:#78828d;stroke-width:1.3;marker-end:url(#arrow)}
"""


@dataclass(frozen=True)
class _Card:
    """What a box says: two lines, each with a left and a right part."""

    style: str
    name: str
    kind: str
    shape: str
    count: str = ""
    tooltip: str = ""
    node: Node | None = None
    body: "_Picture | None" = None

    def box(self, sources: Sequence[Box]) -> Box:
        first = svg.text_width(self.name, 13) + svg.text_width(self.shape, 12)
        width = max(150, first + 16, svg.text_width(self.kind + self.count, 11) + 16)
        if self.body is None:
            return Box(math.ceil(width) + 2 * _PADDING, _HEADER, sources)
        width = math.ceil(max(width, self.body.layout.width))
        height = _HEADER + self.body.layout.height + _PADDING
        return Box(width + 2 * _PADDING, height, sources, sets_width=False)


class _Picture:
    """One graph, laid out. A container's body is a picture of its own."""

    def __init__(self, graph: Graph) -> None:
        cards = _port_cards(graph) | {node.name: _node_card(node) for node in graph.in_order()}
        boxes: dict[str, Box] = {}
        for name, card in cards.items():
            reads = dict.fromkeys(ref.node for ref in card.node.inputs) if card.node else {}
            boxes[name] = card.box([boxes[source] for source in reads if source in boxes])
        self._cards = {boxes[name]: card for name, card in cards.items()}
        self.layout = lay_out(list(self._cards))

    def draw(self, parent: Element, x: float, y: float) -> None:
        group = svg.add(parent, "g", transform=f"translate({svg.points((x, y))})")
        for edge in self.layout.edges:
            svg.add(group, "path", "edge", d=_path(edge.points))
            if label := self._outputs_on(edge):
                end_x, end_y = edge.points[-1]
                svg.add(group, "text", text=label, x=end_x + 6, y=end_y - 4)
        for box, card in self._cards.items():
            _draw_card(svg.add(group, "g"), box, card)

    def _outputs_on(self, edge: Edge) -> str:
        """Which outputs an edge carries, if its source has several."""
        source, target = self._cards[edge.source].node, self._cards[edge.target].node
        if source is None or target is None or len(source.output_specs) == 1:
            return ""
        outputs = ",".join(str(ref.output) for ref in target.inputs if ref.node == source.name)
        return svg.shorten(f"({outputs})", 16)


def draw_graph(graph: Graph) -> str:
    """A whole SVG document, which can also stand inside an HTML page."""
    picture = _Picture(graph)
    legend_widths = [svg.text_width(label, 10) + 32 for label in _LEGEND_LABELS.values()]
    width = max(picture.layout.width, sum(legend_widths)) + 2 * _MARGIN
    height = picture.layout.height + _LEGEND + 2 * _MARGIN
    root = svg.document(width, height, "graph", "The model's graph")
    svg.add(root, "style", text=_STYLE)
    marker = svg.add(root, "marker", id="arrow", orient="auto", overflow="visible")
    svg.add(marker, "path", d="M-1,-2.8 4.6,0 -1,2.8z", fill="#78828d")
    svg.add(root, "rect", width="100%", height="100%", fill="#fff")
    x: float = _MARGIN + 10
    for (style, label), step in zip(_LEGEND_LABELS.items(), legend_widths, strict=True):
        svg.add(root, "rect", style, x=x, y=_MARGIN, width=14, height=14, rx=3)
        svg.add(root, "text", text=label, x=x + 19, y=_MARGIN + 11)
        x += step
    picture.draw(root, (width - picture.layout.width) // 2, _MARGIN + _LEGEND)
    return svg.to_text(root) + "\n"


def _port_cards(body: Graph) -> dict[str, _Card]:
    """A body's inputs, unless there is just one and it plainly goes to the first box."""
    if len(body.inputs) == 1 and len(body.readers(body.inputs[0])) == 1:
        return {}
    specs = {
        ref.node: spec
        for node in body
        for ref, spec in zip(node.inputs, node.input_specs, strict=True)
    }
    return {
        name: _Card("port", f"input {index}", "of the body", str(specs[name]), tooltip=name)
        for index, name in enumerate(body.inputs)
        if name in specs
    }


def _node_card(node: Node) -> _Card:
    style = "input" if isinstance(node.layer, InputLayer) and not node.inputs else "layer"
    runs = [(len(list(run)), spec) for spec, run in groupby(node.output_specs)]
    shapes = ", ".join(
        f"{spec} ({times} times)" if times > 1 else str(spec) for times, spec in runs
    )
    weights = sum(map(math.prod, node.weight_shapes.values()))
    count = {0: "", 1: "1 weight"}.get(weights, f"{weights:,} weights")
    if weights and node.weight_key != node.name:
        count += f" of {node.weight_key}"
    if weights and (node.frozen or not node.trainable):
        count += ", not trained"
    facts = [node.name, f"{node.type} → {shapes}", count]
    if node.origin.realizers:
        style = "generated"
        facts.append(f"added by {', '.join(node.origin.realizers)}")
    name, kind, shapes, count = (
        svg.shorten(text, _LONGEST_LABEL) for text in (node.name, node.type, shapes, count)
    )
    body = None if node.body is None else _Picture(node.body)
    return _Card(style, name, kind, shapes, count, "\n".join(filter(None, facts)), node, body)


def _draw_card(group: Element, box: Box, card: _Card) -> None:
    left, right = box.x + _PADDING, box.x + box.width - _PADDING
    svg.add(group, "title", text=card.tooltip)
    svg.add(group, "rect", card.style, x=box.x, y=box.y, width=box.width, height=box.height, rx=7)
    svg.add(group, "text", "name", card.name, x=left, y=box.y + 18)
    svg.add(group, "text", "shape", card.shape, x=right, y=box.y + 18)
    svg.add(group, "text", "", card.kind, x=left, y=box.y + 33)
    if card.count:
        svg.add(group, "text", "count", card.count, x=right, y=box.y + 33)
    if card.body:
        card.body.draw(group, box.middle - card.body.layout.width / 2, box.y + _HEADER)


def _path(route: Sequence[svg.Point]) -> str:
    """Round the corners, make the slope a curve, and leave room for the arrow's head."""
    start, *corners, before, end = route
    parts = [f"M{svg.points(start)}"]
    sloped = before[1] != end[1]
    turns = corners if sloped else [*corners, before]
    for previous, corner, following in zip(route, turns, route[2:], strict=False):
        enter, leave = _towards(corner, previous, _CORNER), _towards(corner, following, _CORNER)
        parts.append(f"L{svg.points(enter)}Q{svg.points(corner, leave)}")
    if not sloped:
        return "".join([*parts, f"L{svg.points(_towards(end, before, _ARROW))}"])
    x, y = end[0], end[1] - _ARROW
    middle = (before[1] + y) / 2
    curve = svg.points((before[0], middle + 4), (x, middle - 8), (x, y))
    return "".join([*parts, f"L{svg.points(before)}C{curve}"])


def _towards(point: svg.Point, other: svg.Point, distance: float) -> svg.Point:
    share = min(1, distance / (math.dist(point, other) or 1))
    return point[0] + (other[0] - point[0]) * share, point[1] + (other[1] - point[1]) * share

"""Builds SVG as an element tree, so that whatever a name holds stays text."""

from unicodedata import east_asian_width
from xml.etree.ElementTree import Element, SubElement, tostring

Value = str | float
Point = tuple[float, float]


def document(width: float, height: float, css_class: str, label: str) -> Element:
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "class": css_class})
    root.attrib |= {"viewBox": f"0 0 {width:.0f} {height:.0f}", "role": "img", "aria-label": label}
    root.attrib |= {"width": f"{width:.0f}", "height": f"{height:.0f}"}
    return root


def add(parent: Element, tag: str, css_class: str = "", text: str = "", **rest: Value) -> Element:
    attributes = {"class": css_class} if css_class else {}
    for name, value in rest.items():
        attributes[name] = value if isinstance(value, str) else number(value)
    child = SubElement(parent, tag, attributes)
    child.text = text
    return child


def to_text(root: Element) -> str:
    return tostring(root, encoding="unicode")


def number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def points(*pairs: Point) -> str:
    return " ".join(f"{number(x)},{number(y)}" for x, y in pairs)


def text_width(text: str, font_size: float) -> float:
    """A generous guess, since the viewer's font is not known."""
    wide = sum(letter in "mw" or east_asian_width(letter) in "WF" for letter in text)
    return font_size * (0.58 * len(text) + 0.42 * wide)


def shorten(text: str, most: int) -> str:
    """Cut in the middle: the end is what tells `block/3/conv` from its neighbours."""
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def fitted(text: str, width: float, font_size: float) -> str:
    """The longest shortening that is no wider."""
    lengths = range(int(width / font_size * 2), 3, -1)
    shortened = (shorten(text, length) for length in lengths)
    return next(short for short in shortened if text_width(short, font_size) <= width)

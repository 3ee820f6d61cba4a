"""Builds SVG as an element tree, so that whatever a name holds stays text."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from unicodedata import east_asian_width
from xml.etree.ElementTree import Element, SubElement, tostring

Value = str | float
Point = tuple[float, float]

_SHARED_LETTERS_KEPT = 4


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
    wide = sum(letter in "mwMW@%" or east_asian_width(letter) in "WF" for letter in text)
    capitals = sum(letter.isupper() and letter not in "IMW" for letter in text)
    return font_size * (0.58 * len(text) + 0.42 * wide + 0.16 * capitals)


def shorten(text: str, most: int) -> str:
    """Cut in the middle: the end is what tells `block/3/conv` from its neighbours."""
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def fitted(text: str, width: float, font_size: float) -> str:
    """The longest shortening that is no wider."""
    lengths = range(int(width / font_size * 2), 3, -1)
    shortened = (shorten(text, length) for length in lengths)
    return next(short for short in shortened if text_width(short, font_size) <= width)


def fitted_apart(names: Sequence[str], width: float, font_size: float) -> list[str]:
    """Names that would be shortened alike lose the start that they share, or else get a number."""
    short = [fitted(name, width, font_size) for name in names]
    for twin in [text for text, count in Counter(short).items() if count > 1]:
        places = [place for place, text in enumerate(short) if text == twin]
        shared = _shared_start([names[place] for place in places])
        start = max(shared.rfind(" ") + 1, len(shared) - _SHARED_LETTERS_KEPT)
        for place in places if start else ():
            short[place] = fitted(f"…{names[place][start:]}", width, font_size)
    counts = Counter(short)
    return [
        text if counts[text] == 1 else fitted(f"{place + 1}: {names[place]}", width, font_size)
        for place, text in enumerate(short)
    ]


def _shared_start(names: Sequence[str]) -> str:
    agreeing = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in agreeing)

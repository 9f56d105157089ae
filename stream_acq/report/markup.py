"""HTML and SVG as a tree. Strings enter it only as text or attribute values, so users' names stay text."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

Content = Element | str


def tag(name: str, *children: Content, **attributes: str | float) -> Element:
    """An attribute `class_` is written `class`, and `text_anchor` is written `text-anchor`."""
    element = Element(name)
    for key, value in attributes.items():
        element.set(key.rstrip("_").replace("_", "-"), value if isinstance(value, str) else f"{value:.1f}")
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def picture(description: str, width: float, height: float, *parts: Element, **attributes: str) -> Element:
    box = f"0 0 {width:.0f} {height:.0f}"
    return tag("svg", *parts, viewBox=box, role="img", aria_label=description, **attributes)


def table(heads: Sequence[str], rows: Iterable[Sequence[Content]]) -> Element:
    head = tag("thead", tag("tr", *(tag("th", head) for head in heads)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body), class_="scroll")


def note(*parts: Content) -> Element:
    return tag("p", *parts, class_="note")

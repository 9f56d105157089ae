"""A Bayesian network as SVG."""

from collections.abc import Sequence
from itertools import pairwise
from unicodedata import east_asian_width
from xml.etree.ElementTree import Element

from stream_acq.report.layout import Spot, lay_out
from stream_acq.report.markup import picture, tag
from stream_acq.service.messages import Arc

_ROOM, _LAYER, _BOX = 1000, 62, 24
_CHARACTER, _LONGEST_NAME = 7.3, 24


def draw_network(arcs: Sequence[Arc]) -> Element:
    labels = {name: _clipped(name) for arc in arcs for name in (arc.parent, arc.child)}
    widths = {name: 16 + _CHARACTER * _columns(label) for name, label in labels.items()}
    layout = lay_out(widths, [(arc.parent, arc.child) for arc in arcs], _ROOM)
    head = tag("path", d="M0,0 L10,4 L0,8 z")
    sizes = {"markerWidth": 10, "markerHeight": 8, "refX": 9, "refY": 4}
    parts = [tag("marker", head, id="head", orient="auto", markerUnits="userSpaceOnUse", **sizes)]
    strongest = max(arc.strength or 0 for arc in arcs) or 1
    for arc, route in zip(arcs, layout.routes, strict=True):
        strength = max(arc.strength or 0, 0)
        parts.append(
            tag(
                "path",
                tag("title", f"{arc.parent} → {arc.child}: worth {strength:,.1f}"),
                d=_curve(route),
                stroke_width=1 + 2.5 * (strength / abs(strongest)) ** 0.5,
                class_="arc" if arc.decided else "arc either",
            )
        )
    for name, (x, layer) in layout.nodes.items():
        box = tag(
            "rect", x=x - widths[name] / 2, y=_y(layer) - _BOX / 2, width=widths[name], height=_BOX, rx=6
        )
        label = tag("text", labels[name], x=x, y=_y(layer) + 4, text_anchor="middle")
        parts.append(tag("g", tag("title", name), box, label, class_="node"))
    height = _y(layout.layers - 1) + _BOX
    style = f"max-width: {layout.width:.0f}px; min-width: {0.6 * layout.width:.0f}px"
    return tag("figure", picture("The Bayesian network", layout.width, height, *parts, style=style))


def _y(layer: int) -> float:
    return _BOX + layer * _LAYER


def _curve(route: Sequence[Spot]) -> str:
    """Straight down beside the boxes of each layer, and curved between layers."""
    pieces = []
    for (x, layer), (to, _) in pairwise(route):
        top, bottom = _y(layer) + _BOX / 2, _y(layer + 1) - _BOX / 2
        middle, lean = (top + bottom) / 2, (to - x) / 6 * (layer + 1 == route[-1][1])
        pieces.append(
            f"{x:.0f},{top:.0f} C{x:.0f},{middle:.0f} {to - lean:.0f},{middle:.0f} {to:.0f},{bottom:.0f}"
        )
    return "M" + " L".join(pieces)


def _clipped(name: str) -> str:
    """The end is kept, since that is where an index is."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"


def _columns(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)

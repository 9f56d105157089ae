"""Line charts over the examples, on a logarithmic axis: most decisions come early."""

import math
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from stream_acq.report.history import History
from stream_acq.report.markup import picture, tag

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 1000, 76, 24, 14, 44
_COUNTED = ("open", "provisional", "accepted")


class _Chart:
    def __init__(self, height: int, history: History, low: float, high: float) -> None:
        self._height, self._low, self._high = height, low, high
        self._last = max(history.examples, 10)
        self._first = max(1, min(_first_movement(history), self._last // 5) // 2)
        self.parts: list[Element] = []

    def x(self, examples: int) -> float:
        return _LEFT + (_WIDTH - _LEFT - _RIGHT) * math.log(examples / self._first, self._last / self._first)

    def y(self, value: float) -> float:
        return _TOP + (self._height - _TOP - _BOTTOM) * (self._high - value) / (self._high - self._low)

    def level(self, value: float, label: str, style: str = "grid") -> None:
        y = self.y(value)
        self.parts.append(tag("line", x1=_LEFT, x2=_WIDTH - _RIGHT, y1=y, y2=y, class_=style))
        self.parts.append(tag("text", label, x=_LEFT - 8, y=y + 4, text_anchor="end"))

    def line(self, points: Sequence[tuple[int, float]], style: str, title: str) -> None:
        """With a dot at its end, and a wide invisible twin to point at."""
        points = [point for point in points if point[0] >= self._first] or [(self._first, points[-1][1])]
        # The middle of a level stretch adds nothing.
        kept = [
            f"{self.x(examples):.1f},{self.y(value):.1f}"
            for place, (examples, value) in enumerate(points)
            if place in (0, len(points) - 1) or not points[place - 1][1] == value == points[place + 1][1]
        ]
        lines = (tag("polyline", points=" ".join(kept), class_=kind) for kind in ("seen", "target"))
        dot = tag("circle", cx=self.x(points[-1][0]), cy=self.y(points[-1][1]), r=3)
        self.parts.append(tag("g", tag("title", title), *lines, dot, class_=f"series {style}"))

    def figure(self, description: str, legend: Iterable[str]) -> Element:
        floor, axis = self._height - _BOTTOM, []
        steps = (1, 2, 5) if self._last < 2000 * self._first else (1,)
        counts = (step * power for power in _powers_of_ten(self._last) for step in steps)
        for count in (count for count in counts if self._first <= count <= self._last):
            x = self.x(count)
            axis.append(tag("line", x1=x, x2=x, y1=_TOP, y2=floor, class_="grid"))
            axis.append(tag("text", _short(count), x=x, y=floor + 20, text_anchor="middle"))
        axis.append(tag("text", "examples", x=(_WIDTH + _LEFT) / 2, y=floor + 38, text_anchor="middle"))
        keys = tag("figcaption", *(tag("span", name, class_=f"key {name}") for name in legend))
        return tag("figure", keys, picture(description, _WIDTH, self._height, *axis, *self.parts))


def paths_chart(history: History) -> Element:
    chart = _Chart(420, history, -1, 1)
    chart.level(0, "no lead")
    chart.level(1, "accept", "threshold accepted")
    chart.level(-1, "reject", "threshold rejected")
    for trace in history.traces:
        chart.line(trace.points, trace.fate, f"{trace.constraint} ({trace.fate})")
    fates = dict.fromkeys(trace.fate for trace in history.traces)
    return chart.figure("Candidates' paths between the thresholds for rejecting and accepting", fates)


def progress_chart(history: History) -> Element:
    series = {
        name: [(examples, getattr(now, name)) for examples, now in history.progress] for name in _COUNTED
    }
    most = max(10, *(count for points in series.values() for _, count in points))
    chart = _Chart(300, history, 0, math.asinh(most))  # asinh is a logarithm with room for zero
    for count in (0, *_powers_of_ten(most)):
        chart.level(math.asinh(count), _short(count))
    for name, points in series.items():
        scaled = [(examples, math.asinh(count)) for examples, count in points]
        chart.line(scaled, f"bold {name}", f"{name}: {points[-1][1]:,} at the end")
    return chart.figure("Open, provisional and accepted candidates as examples arrive", _COUNTED)


def _first_movement(history: History) -> int:
    """Until then every line is level, which is not worth the room."""
    start = history.progress[0][1].open
    moves = [examples for examples, now in history.progress if now.open != start]
    moves += [
        examples for trace in history.traces for examples, standing in trace.points if abs(standing) > 0.01
    ]
    return min(moves, default=1)


def _powers_of_ten(most: int) -> list[int]:
    return [10**power for power in range(len(str(most)))]


def _short(count: int) -> str:
    return f"{count:,}" if count < 10**6 else f"{count:.0e}".replace("e+0", "e").replace("e+", "e")

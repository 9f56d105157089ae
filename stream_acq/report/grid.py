"""A schedule as a grid, with the places that break a rule marked."""

from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from stream_acq.expression.printing import printable
from stream_acq.report.markup import note, table, tag
from stream_acq.schedules.breaches import Breach
from stream_acq.schedules.listing import Listing
from stream_acq.schedules.measures import SATURDAY
from stream_acq.schedules.model import ScheduleModel
from stream_acq.schedules.schedule import Schedule

_MOST_PARTIES, _MOST_STEPS, _MOST_LISTED, _TONES = 120, 190, 200, 5


def schedule_sections(model: ScheduleModel, latest: Listing | None) -> dict[str, list[Element]]:
    sections = {"Model": [tag("pre", model.render().rstrip())]}
    if latest:
        verdict = model.verdict(latest)
        breaches = [*verdict.violated, *verdict.near]
        rows = [["near" if b.rule.near else "enforced", printable(b.text)] for b in breaches[:_MOST_LISTED]]
        sections["Latest schedule"] = [*_grid(model.schedule(latest), breaches)]
        sections["Broken rules"] = [table(["Rule", "Place"], rows) if rows else note("None.")]
    return sections


def _grid(schedule: Schedule, breaches: list[Breach]) -> Iterator[Element]:
    """Parties down and steps across. With no column that orders the rows, the last one runs across."""
    roles, solo = schedule.roles, schedule.solo
    across = roles.along or next((name for name in roles.free[::-1] if name != roles.party), None)
    if across is None:
        yield note("There is no second column to draw it by.")
        return
    shown = (
        [schedule.shift]
        if roles.has_grid
        else [name for name in roles.free if name not in (roles.party, across)]
    )
    texts: dict[tuple[int, int], list[str]] = defaultdict(list)
    tones = {}
    for row, cell in enumerate(
        zip(solo.codes[roles.party].tolist(), solo.codes[across].tolist(), strict=True)
    ):
        texts[cell].append(
            " ".join(solo.values[name][solo.codes[name][row]] for name in shown if name) or "x"
        )
        tones[cell] = f"tone{solo.codes[shown[0]][row] % _TONES}" if shown and shown[0] else "tone0"
    marks = _marks(solo, across, breaches)
    words = {text for own in texts.values() for text in own}
    letters = next(n for n in range(1, 202) if len({word[:n] for word in words}) == len(words) or n == 201)

    def box(name: str, text: str, cell: tuple[int, int], *classes: str) -> Element:
        own = marks.get(cell, [])
        mark = "broken" if any(not breach.rule.near for breach in own) else "near" * bool(own)
        title = "\n".join(map(printable, [*texts.get(cell, ()), *(breach.text for breach in own)]))
        return tag(name, printable(text), class_=" ".join(filter(None, [mark, *classes])), title=title)

    parties, steps = solo.values[roles.party][:_MOST_PARTIES], solo.values[across][:_MOST_STEPS]
    weekend = [schedule.weekdays is not None and schedule.weekdays[k] >= SATURDAY for k in range(len(steps))]
    heads = (box("th", step, (-1, k), "weekend" * bool(weekend[k])) for k, step in enumerate(steps))
    lines = [tag("tr", tag("td"), *heads)]
    for p, party in enumerate(parties):
        cells = ((p, k) for k in range(len(steps)))
        boxes = (
            box("td", "+".join(t[:letters] for t in texts.get(c, ())), c, tones.get(c, "")) for c in cells
        )
        lines.append(tag("tr", box("td", party, (p, -1), "party"), *boxes))
    yield tag("div", tag("table", *lines, class_="schedule"), class_="wide")
    part = " Only its first part is drawn." * (
        len(parties) * len(steps) < len(solo.values[roles.party]) * len(solo.values[across])
    )
    yield note(
        f"A red frame marks a broken rule, and an amber line a near rule; point at one to read it.{part}"
    )


def _marks(solo: Schedule, across: str, breaches: list[Breach]) -> dict[tuple[int, int], list[Breach]]:
    """-1 stands for the heading of a step or of a party."""
    roles, marks = solo.roles, defaultdict(list)
    parties, steps = ({text: code for code, text in enumerate(solo.values[n])} for n in (roles.party, across))
    for breach in breaches:
        named = [parties[breach.place[name]] for name in {*roles.who, roles.party} & breach.place.keys()]
        first = steps[breach.place[across]] if across in breach.place else -1
        for party in named or [-1]:
            for step in range(first, first + breach.length):
                marks[party, step].append(breach)
    return marks

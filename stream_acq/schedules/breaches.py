"""The places where a schedule breaks a rule, and what `check` prints of them."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_acq.model.description import counted
from stream_acq.schedules.rules import ScheduleRule
from stream_acq.schedules.schedule import Schedule
from stream_acq.schedules.words import Nouns

_PLACES_AS_JSON = 10_000  # of each schedule


class Breach(NamedTuple):
    """A place where a rule is broken."""

    rule: ScheduleRule
    place: dict[str, str]  # a value of each column that names it
    length: int  # in steps
    text: str
    sentence: str  # the rule alone


class CheckedSchedule(NamedTuple):
    """One schedule, checked. `notes` say which of its values or rules could not be judged."""

    name: str
    violated: list[Breach]
    near: list[Breach]
    notes: list[str]

    @property
    def satisfied(self) -> bool:
        return not self.violated


def breaches_of(rule: ScheduleRule, schedule: Schedule, nouns: Nouns) -> Iterator[Breach]:
    places = rule.measure.places(schedule)
    broken = (
        places.values > rule.limit if rule.relation == "<=" else (places.values < rule.limit) & places.whole
    )
    values, along, roles = schedule.solo.values, schedule.roles.along, schedule.roles
    sentence = msgspec.structs.replace(nouns, steps=len(values.get(along or "", ()))).sentence(rule)
    lengths = np.broadcast_to(places.length, broken.shape)
    counts = rule.measure.family in ("key", "cover", "run", "weekly")
    for index in np.flatnonzero(broken).tolist():
        names = sorted(places.keys, key=lambda name: (name not in (*roles.who, roles.party), name != along))
        place = {name: values[name][places.keys[name][index]] for name in names}
        parts = [
            text if text[:1].isalpha() or "-" in text else f"{name} {text}" for name, text in place.items()
        ]
        if (length := int(lengths[index])) > 1 and along:
            parts[-1] += f" to {values[along][places.keys[along][index] + length - 1]}"
        here = f" (here {places.values[index]})" * counts
        yield Breach(rule, place, length, f"{', '.join(parts)}: {sentence}{here}", sentence)


def checked_as_json(checked: Sequence[CheckedSchedule]) -> str:
    def entry(one: CheckedSchedule) -> dict[str, Any]:
        violated, near = (
            [breach.text for breach in some[:_PLACES_AS_JSON]] for some in (one.violated, one.near)
        )
        more = {"more": len(one.violated) - len(violated)} if len(one.violated) > len(violated) else {}
        return {"name": one.name, "satisfied": one.satisfied, "violated": violated, "near": near} | more

    failing = sum(not one.satisfied for one in checked)
    return json.dumps({"examples": [*map(entry, checked)], "violations": failing})


def checked_as_lines(checked: Sequence[CheckedSchedule], show: int) -> Iterator[str]:
    for name, violated, near, _ in checked:
        found = f"rules are broken in {counted(len(violated), 'place')}" if violated else "no rule is broken"
        yield f"{name}: {found}"
        yield from (f"  {breach.text}" for breach in violated[:show])
        if len(violated) > show:
            yield f"  and {len(violated) - show:,} more: see --show or --format json"
        for sentence, places in Counter(breach.sentence for breach in near).items():
            yield f"  Near rule, broken in {counted(places, 'place')}: {sentence}"
    passing = sum(one.satisfied for one in checked)
    yield ""
    yield f"Satisfy the model: {passing:,} of {counted(len(checked), 'schedule')}"

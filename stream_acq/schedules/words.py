"""Rules and places in the user's words."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import msgspec

from stream_acq.schedules.measures import Alone, Cover, Never, Return, Rows, Run, Succession, Weekend, Weekly
from stream_acq.schedules.rules import ScheduleRule

_HEADINGS = {
    "key": "Bookings",
    "pairing": "Bookings",
    "mirror": "Bookings",
    "cover": "Cover",
    "run": "Runs",
    "succession": "Successions",
    "weekly": "Weeks",
    "weekend": "Weeks",
    "never": "People",
}


class Nouns(msgspec.Struct, frozen=True):
    """The nouns of one kind of schedule."""

    who: tuple[str, ...]
    along: str | None
    shift: str | None
    step: str  # "day", or the name of the column
    steps: int  # in the latest schedule

    def sentence(self, *rules: ScheduleRule, values: Sequence[str] = ()) -> str:
        """For the one or two bounds of a measure; `values` stand in for its own."""
        measure, step, party = rules[0].measure, self.step, " or ".join(self.who)
        low, high = ([rule.limit for rule in rules if rule.relation == side] for side in (">=", "<="))
        if low and high:
            amount = f"exactly {low[0]}" if low == high else f"{low[0]} to {high[0]}"
        else:
            amount = f"at least {low[0]}" if low else f"at most {high[0]}" if high[0] else "no"
        plural = "s" * ((high or low) != [1])
        match measure:
            case Rows(by) if set(by) == {party, self.along}:
                what = self.shift or "row"
                return f"Each {party} has {amount.replace('1', 'one')} {what} a {step}"
            case Rows(_, True):
                return f"Any two meet {amount.replace('1', 'once')}"
            case Rows(by) if set(by) == set(self.who) and len(by) == 2:
                return f"Each pairing of {by[0]} and {by[1]} comes {amount.replace('1', 'once')}"
            case Rows(by):
                return f"There is {amount.replace('1', 'one')} row for each {_listed(by, 'and')}"
            case Cover(column, value, days):
                when = {
                    None: f"Each {step}",
                    "weekdays": "Each weekday",
                    "weekends": "Each Saturday and Sunday",
                }
                each = (
                    f"on each {column} of {_listed(values, 'and')}" if values[1:] else f"on {column} {value}"
                )
                what = each if column else "at work"
                return f"{when[days]} has {'nobody' if amount == 'no' else amount} {what}"
            case Run(shift, rest):
                return f"A run of {'rest' if rest else shift or 'work'} lasts {amount} {step}{plural}"
            case Weekly(shift):
                return f"Each {party} has {amount} day{plural} of {shift or 'work'} a week"
            case Succession(first, then):
                return f"No {_listed(values or [then or 'rest'], 'or')} follows {first or 'rest'}"
            case Weekend():
                return "A weekend is worked whole or not at all"
            case Never(people, column, value):
                return f"{_listed(people, 'and')} never {'have' if people[1:] else 'has'} {column} {value}"
            case Alone():
                return f"{self.who[0]} and {self.who[1]} differ"
            case Return():
                return (
                    f"Each pairing returns, sides swapped, half the schedule ({self.steps // 2} {step}s) away"
                )

    def lines(self, rules: Sequence[ScheduleRule]) -> Iterator[str]:
        """Under headings, with both bounds of a measure, and like rules for several shifts, on one line."""
        for heading in dict.fromkeys(_HEADINGS.values()):
            own = sorted(
                (rule for rule in rules if _HEADINGS[rule.measure.family] == heading), key=lambda r: r.text
            )
            merged: dict[object, tuple[list[ScheduleRule], list[str]]] = {}
            for measure, group in groupby(own, lambda rule: rule.measure):
                bounds = list(group)
                # A shift's upper bound is seldom another's, so each side of a cover has its own line.
                for part in [[rule] for rule in bounds] if isinstance(measure, Cover) else [bounds]:
                    key, value = _likeness(part[0])
                    merged.setdefault(key, (part, []))[1].append(value)
            if merged:
                yield f"  {heading}"
            for bounds, values in merged.values():
                exceptions = sum(rule.exceptions for rule in bounds)
                remarks = ["provisional"] * any(not rule.accepted for rule in bounds)
                remarks += [f"broken in {exceptions:,} of {bounds[0].trials:,} places"] * bool(exceptions)
                yield f"    {self.sentence(*bounds, values=values)}" + f"  # {'; '.join(remarks)}" * bool(
                    remarks
                )


def _likeness(rule: ScheduleRule) -> tuple[object, str]:
    measure, status = rule.measure, (rule.relation, rule.limit, rule.accepted, rule.exceptions and rule.text)
    if isinstance(measure, Cover):
        return (Cover(measure.column, None, measure.days), status), measure.value or ""
    return (
        ((measure.first, status), measure.then or "rest")
        if isinstance(measure, Succession)
        else (measure, "")
    )


def _listed(names: Sequence[str], last: str) -> str:
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else names[0]

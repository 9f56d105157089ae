"""A shop's orders, as plain JSON through the service's own decoder and loop, with no problem file."""

import json
import textwrap
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

from stream_acq.demo.narrator import Narrator
from stream_acq.demo.shop import MISTAKES, Order, Shop
from stream_acq.examples.records import RecordDecoder, infer_problem
from stream_acq.model import Model
from stream_acq.model.description import counted
from stream_acq.sequential.events import Event, Violation
from stream_acq.service.entries import Entry
from stream_acq.service.loop import Loop, Step
from stream_acq.service.state import State

_POLL, _FIRST, _BETWEEN_MISTAKES, _AFTER_CHANGE = 200, 6000, 150, 12_000  # orders
_NEW_RATE = 0.21
_ANNOUNCED = ("identity", "dependency", "key", "conditional")  # the rest would fill the screen


def tell(narrator: Narrator, folder: Path, seed: int) -> None:
    shop = Shop(seed)
    first = [shop.order("shipped"), *(shop.order() for _ in range(_FIRST - 1))]
    with State.for_learning(folder, infer_problem("orders", _records(first[:_POLL]))) as state:
        story = _Story(narrator, state, shop)
        story.rules_appear(first)
        story.records_go_wrong()
        story.a_rule_changes()


class _Story:
    def __init__(self, narrator: Narrator, state: State, shop: Shop) -> None:
        self._narrator, self._shop = narrator, shop
        self._loop, self._decoder = Loop(state.caught_up(), state), RecordDecoder(state.problem)
        self._engine = self._loop.learning.engine

    def rules_appear(self, orders: list[Order]) -> None:
        narrator = self._narrator
        narrator.chapter(
            "1. Rules appear",
            "A shop sends its orders as plain JSON. There is no schema, no label and no list of rules:",
        )
        for line in textwrap.wrap(json.dumps(orders[0]), 96):
            narrator.aside(line)
        narrator.say("Each rule is accepted when its evidence suffices. Among them:")
        self._announce(self._feed(orders)[0])
        narrator.say(f"After {len(orders):,} orders, the model reads as a contract:")
        narrator.show(
            Model(self._engine.problem, self._engine.findings()).text().split("\n\n")[1].splitlines()[1:]
        )

    def records_go_wrong(self) -> None:
        narrator, orders, planted = self._narrator, [], {}
        for name, mistake in MISTAKES.items():
            orders += [self._shop.order() for _ in range(_BETWEEN_MISTAKES)]
            planted[self._engine.examples + len(orders)] = name
            order = self._shop.order("shipped")
            orders.append(order | mistake(order))
        narrator.chapter(
            "2. A verdict on each record",
            f"Among the next {len(orders):,} orders, {len(planted)} have a mistake. The service is not told "
            "which. These are its records for the topic orders.violations:",
        )
        violations = self._feed(orders)[1]
        for one in violations:
            remark = planted.get(one.example, "no mistake")
            narrator.decision(one.example, "breaks", "; ".join(one.violated[:2]), remark)
        caught = sum(violation.example in planted for violation in violations)
        narrator.say(
            f"It caught {caught} of {len(planted)}, with {counted(len(violations) - caught, 'false alarm')}."
        )

    def a_rule_changes(self) -> None:
        self._narrator.chapter(
            "3. A rule changes",
            f"From order #{self._engine.examples} the tax is {_NEW_RATE:.0%}, not {self._shop.tax_rate:.0%}. "
            "The service is not told.",
        )
        self._shop.tax_rate = _NEW_RATE
        events, violations = self._feed([self._shop.order() for _ in range(_AFTER_CHANGE)])
        self._announce(events)
        self._narrator.say(f"Of these {_AFTER_CHANGE:,} orders it flagged {len(violations):,}.")

    def _feed(self, orders: list[Order]) -> tuple[list[Event], list[Violation]]:
        events: list[Event] = []
        violations: list[Violation] = []
        polls = (self._decoder.decode(_records(poll)) for poll in batched(orders, _POLL, strict=False))

        def publish(step: Step) -> None:
            events.extend(step.events.of_type("accept", "retract"))
            violations.extend(step.events.violations)

        self._loop.run((Entry(poll.examples) for poll in polls), publish)
        self._loop.snapshot()
        return events, violations

    def _announce(self, events: list[Event]) -> None:
        for event in events:
            if event.family in _ANNOUNCED:
                self._narrator.decision(event.example or 0, event.type, event.constraint or "")


def _records(orders: Sequence[Order]) -> list[bytes | None]:
    return [json.dumps(order).encode() for order in orders]

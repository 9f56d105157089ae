"""What `check` prints of a file: the examples that break a rule, and a count for each rule."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

import msgspec
import numpy as np

from stream_acq.examples.value import Examples
from stream_acq.expression.printing import printable, printable_json
from stream_acq.model.checking import Checked
from stream_acq.model.description import counted
from stream_acq.model.model import Model

_RULES_OF_AN_EXAMPLE, _RULES_COUNTED = 10, 100  # in the text
# The characters in one example's `violated`, so that the JSON grows no faster than the file.
_LEAST_ROOM, _ROOM_FOR_A_CELL = 400, 50


class _Verdict(msgspec.Struct, omit_defaults=True, gc=False):
    satisfied: bool
    violated: list[str]
    score: float
    where: str | None = None
    more: int = 0  # broken constraints that `violated` has no room for


class Verdicts:
    """Checks the batches of one file."""

    def __init__(self, model: Model) -> None:
        self._model, self._checker = model, model.checker
        self._counts = np.zeros(len(self._checker.compact_texts), np.int64)
        self.examples = self.violations = 0

    def as_json(self, batches: Iterable[Examples]) -> Iterator[bytes]:
        room = max(_LEAST_ROOM, _ROOM_FOR_A_CELL * len(self._model.problem.cells))
        chief = {
            *(e.text for e in self._model.compact_expressions),
            *self._checker.texts[len(self._model.constraints) :],
        }
        separator = b""
        yield b'{"examples":['
        for batch, whole in self._checked(batches):
            start = 0
            for checked in whole.pieces() if len(whole) else ():
                scores = checked.score.round(9).tolist()
                verdicts = [
                    *map(_Verdict, checked.satisfied.tolist(), checked.violated, scores, strict=False)
                ]
                for row in np.flatnonzero(~checked.satisfied).tolist():
                    verdicts[row].where = batch.where(start + row)
                    _shorten(verdicts[row], room, chief)
                yield separator + printable_json(msgspec.json.encode(verdicts))[1:-1]
                separator, start = b",", start + len(checked)
        rules = [{"rule": rule, "violations": count} for rule, count in self._broken_rules()]
        yield b'],"violations":%d,"rules":%s}\n' % (
            self.violations,
            printable_json(msgspec.json.encode(rules)),
        )

    def as_text(self, batches: Iterable[Examples], labelled: bool, show: int) -> Iterator[str]:
        refused = unexplained = 0
        for batch, checked in self._checked(batches):
            yield from self._listed(batch, checked, max(0, show - self.violations))
            refused += int((~checked.satisfied & batch.labels).sum())
            unexplained += int((checked.satisfied & ~batch.labels).sum())
        if self.violations > show:
            yield f"{self.violations - show:,} more break a rule: see --show or --format json."
        if rules := self._broken_rules():
            yield "\nExamples that break each rule:"
            yield from (f"{count:>10,}  {printable(rule)}" for rule, count in rules[:_RULES_COUNTED])
            if len(rules) > _RULES_COUNTED:
                yield f"  and {counted(len(rules) - _RULES_COUNTED, 'more rule')}: see --format json"
            yield ""
        yield f"Satisfy the model: {self.examples - self.violations:,} of {counted(self.examples, 'example')}"
        if labelled:
            yield f"Labelled a solution, yet break a rule: {refused:,}"
            yield f"Labelled a non-solution, yet break none: {unexplained:,}"

    def _checked(self, batches: Iterable[Examples]) -> Iterator[tuple[Examples, Checked]]:
        """The totals take in a batch once its reader is done with it."""
        check = self._checker.in_turn()
        for batch in batches:
            checked = check(batch.rows)
            yield batch, checked
            self._counts += checked.compact_counts()
            self.examples += len(checked)
            self.violations += int((~checked.satisfied).sum())

    def _listed(self, batch: Examples, checked: Checked, most: int) -> Iterator[str]:
        rows = np.flatnonzero(~checked.satisfied)[:most]
        listed = checked[rows]
        for row, rules, score in zip(rows.tolist(), listed.violated_compact, listed.score, strict=True):
            # Without non-solutions to learn from, a score tells nothing.
            place = printable(batch.where(row)) + f"; score {score:.1f}" * bool(
                self._model.findings.non_solutions
            )
            yield f"Example {self.examples + row} ({place}) breaks {counted(len(rules), 'rule')}:"
            yield from (f"  {printable(rule)}" for rule in rules[:_RULES_OF_AN_EXAMPLE])
            yield from ["  ..."] * (len(rules) > _RULES_OF_AN_EXAMPLE)

    def _broken_rules(self) -> list[tuple[str, int]]:
        places = np.argsort(-self._counts, kind="stable")[: np.count_nonzero(self._counts)]
        return [
            *zip(self._checker.compact_texts[places].tolist(), self._counts[places].tolist(), strict=True)
        ]


def _shorten(verdict: _Verdict, room: int, chief: set[str]) -> None:
    """Keeps the `chief` rules before those that follow from them."""
    if sum(map(len, verdict.violated)) > room:
        rules = sorted(verdict.violated, key=lambda rule: rule not in chief)
        fitting = max(1, sum(length <= room for length in accumulate(map(len, rules))))
        verdict.violated, verdict.more = rules[:fitting], len(rules) - fitting

"""Which constraints were accepted when, under any rule, and so which solutions were violations."""

from itertools import groupby
from operator import itemgetter

import numpy as np

from stream_acq.sequential.columns import Evaluator
from stream_acq.sequential.events import ACCEPT, CANDIDATE, EXAMPLE, NO_EVENTS, RETRACT, TYPE, Violation
from stream_acq.sequential.screen import Screen
from stream_acq.sequential.simd import WORD
from stream_acq.sequential.stepping import NEVER

MOST_NAMED = 5  # constraints in one violation
_WORDS_AT_ONCE = 1 << 18


class Ledger:
    """A log of the accepts and retractions. Nothing is worked out from it until someone asks."""

    def __init__(self, screen: Screen, accepts: np.ndarray = NO_EVENTS) -> None:
        self._screen = screen
        self.log = [accepts] if len(accepts) else []
        self._known, self._in_force = 0, NO_EVENTS  # after so many tables of the log
        self._evaluator: tuple[np.ndarray, object, np.ndarray, np.ndarray, Evaluator] | None = None

    def note(self, table: np.ndarray) -> None:
        kinds = table[:, TYPE]
        if len(changes := table[(kinds == ACCEPT) | (kinds == RETRACT)]):
            self.log.append(changes)

    def in_force(self, tables: int | None = None) -> np.ndarray:
        """The accepts not retracted after so many tables of the log, or after all, in their order."""
        tables = len(self.log) if tables is None else tables
        if tables < self._known:
            self._known, self._in_force = 0, NO_EVENTS
        if tables > self._known:
            table = np.concatenate([self._in_force, *self.log[self._known : tables]])
            self._known, self._in_force = tables, table[(table[:, TYPE] == ACCEPT) & (_ends(table) == NEVER)]
        return self._in_force

    def violations(
        self,
        tables: slice,
        rows: np.ndarray,
        offsets: np.ndarray,
        first_example: int,
        breaches: list[np.ndarray],
    ) -> list[Violation]:
        """Among some solutions of a batch that caused these `tables`. Added rules' `breaches` are known."""
        table = self.in_force(tables.start)
        if tables.stop > tables.start:
            table = np.concatenate([table, *self.log[tables]])
        places, examples = self._broken(table, rows, first_example + offsets)
        if breaches:
            known = np.concatenate(breaches)
            for added in np.flatnonzero(np.isin(table[:, CANDIDATE], known[:, 1])):
                examples.append(known[known[:, 1] == table[added, CANDIDATE], 0])
                places.append(np.full(len(examples[-1]), added))
        if not places:
            return []
        place, example = np.concatenate(places), np.concatenate(examples)
        applies = (
            (table[place, TYPE] == ACCEPT)
            & (table[place, EXAMPLE] < example)
            & (example <= _ends(table)[place])
        )
        example, place = np.divmod(np.sort(example[applies] * len(table) + place[applies]), len(table))
        named = np.arange(len(example)) - np.searchsorted(example, example) < MOST_NAMED
        wordings = self._screen.bias.describe(table[place[named], CANDIDATE])
        pairs = groupby(zip(example[named].tolist(), wordings, strict=True), itemgetter(0))
        return [Violation(number, [wording[0] for _, wording in group]) for number, group in pairs]

    def _broken(self, table: np.ndarray, rows: np.ndarray, numbers: np.ndarray) -> tuple[list, list]:
        """Places in the table, and the numbers of the rows that violate their candidates."""
        screen, cached = self._screen, self._evaluator
        if not cached or cached[0] is not table or cached[1] is not screen.tables:
            order = np.argsort(table[:, CANDIDATE], kind="stable")
            order = order[table[order, CANDIDATE] < screen.bias.size]
            codes = screen.bias.codes(table[order, CANDIDATE])
            cached = self._evaluator = (table, screen.tables, order, codes, Evaluator(screen.tables, codes))
        order, codes, evaluator = cached[2:]
        rows = rows.astype(
            np.float64 if screen.tables.wide else screen.bias.vocabulary.problem.dtype, copy=False
        )
        places, examples, step = [], [], WORD * (1 + _WORDS_AT_ONCE // max(len(codes), 1))
        for start in range(0, len(rows) if len(codes) else 0, step):
            masks = evaluator.masks(codes, [rows[start : start + step]], screen.threads)
            if len(hit := np.flatnonzero(masks)):
                bits = np.flatnonzero(np.unpackbits(masks.ravel()[hit].view(np.uint8), bitorder="little"))
                candidates, words = np.divmod(hit[bits // WORD], masks.shape[1])
                places.append(order[candidates])
                examples.append(numbers[start + WORD * words + bits % WORD])
        return places, examples


def _ends(table: np.ndarray) -> np.ndarray:
    """For each event, the example of its candidate's next one."""
    order = np.argsort(table[:, CANDIDATE], kind="stable")
    again = np.flatnonzero(np.diff(table[order, CANDIDATE]) == 0)
    ends = np.full(len(table), NEVER)
    ends[order[again]] = table[order[again + 1], EXAMPLE]
    return ends

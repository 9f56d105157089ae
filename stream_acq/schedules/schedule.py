"""A schedule as arrays, and decoys: the same rows, placed by chance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from stream_acq.schedules.listing import DATE, Listing
from stream_acq.schedules.roles import Roles, encode, matched, positions

MAX_GRID = 20_000_000
SIDE = "(side)"
Mixing = Literal["columns", "steps", "starts"]


@dataclass(frozen=True)
class Schedule:
    """Each column has its `values`, and a code for each row. The values of `along` have no gaps."""

    roles: Roles
    values: dict[str, list[str]]
    codes: dict[str, np.ndarray]
    weekdays: np.ndarray | None = None  # of each step, from Monday as 0, if the steps are days
    copies: int = 1  # several decoys may lie in one grid, each below the last

    @classmethod
    def of(cls, listing: Listing, roles: Roles, kinds: Mapping[str, Sequence[str]] = {}) -> Schedule:
        """`kinds` are values that a column has in other schedules, and may lack in this one."""
        values, codes, weekdays = {}, {}, None
        texts = {name: listing.columns[own] for name, own in matched(listing, roles).items()}
        for name, column in texts.items():
            if name in roles.kinds:
                known = {kind.casefold(): kind for kind in kinds.get(name, ())}
                usual = {
                    t: None if roles.is_rest(t) else known.get(t.casefold(), t) for t in set(column) if t
                }
                column = [usual.get(text or "") for text in column]
            shared = [text for other in roles.who if name in roles.who for text in texts[other]]
            values[name], coded = encode([*column, *shared, *kinds.get(name, ())])
            codes[name] = coded[: len(column)]
        for name in (*roles.who, *filter(None, [roles.along])):
            if len(missing := np.flatnonzero(codes[name] < 0)) or not len(codes[name]):
                raise InputError(
                    f"{listing.name or 'the schedule'}: row {missing[:1].sum() + 1} has no {name}"
                )
        if along := roles.along:
            at = positions(values[along])
            if at is None:
                raise InputError(
                    f"{listing.name}: {along} must hold dates or whole numbers: {shown(values[along])}"
                )
            is_date = bool(DATE.match(values[along][0]))
            stride = 7 if is_date and len(at) > 1 and not ((at - at[0]) % 7).any() else 1
            if ((at.max() - at.min()) // stride + 1) * len(values[roles.who[0]]) > MAX_GRID:
                span = f"{along} runs from {values[along][0]} to {values[along][-1]}"
                raise InputError(f"{listing.name}: {span}, past the limit of {MAX_GRID:,} cells; check those")
            steps = np.arange(at.min(), at.max() + 1, stride)
            values[along] = list(map(str, steps.astype("M8[D]") if is_date else steps))
            codes[along] = (at[codes[along]] - at.min()) // stride
            weekdays = (steps + 3) % 7 if is_date and stride == 1 else None
        assigned = codes[roles.kinds[0]] >= 0 if roles.kinds else slice(None)
        return cls(roles, values, {name: column[assigned] for name, column in codes.items()}, weekdays)

    @cached_property
    def solo(self) -> Schedule:
        """With two sides, a row for each: its party, and on which `SIDE`."""
        who, party = self.roles.who, self.roles.party
        if len(who) == 1:
            return self
        codes = {name: np.tile(column, 2) for name, column in self.codes.items()}
        codes[party] = np.concatenate([self.codes[side] for side in who])
        codes[SIDE] = np.repeat([0, 1], len(self.codes[who[0]]))
        return replace(self, values=self.values | {party: self.values[who[0]], SIDE: list(who)}, codes=codes)

    @property
    def shift(self) -> str | None:
        """The column of `solo` that the grid shows."""
        return SIDE if len(self.roles.who) == 2 else next(iter(self.roles.kinds), None)

    @property
    def shape(self) -> tuple[int, int]:
        return self.copies * len(self.values[self.roles.who[0]]), len(self.values[self.roles.along or ""])

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each row of `solo` lies in the grid."""
        return self.solo.codes[self.roles.party], self.solo.codes[self.roles.along or ""]

    def grid(self, shift: str | None = None) -> np.ndarray:
        """[party, step]: whether there is a row, or one of this shift."""
        if shift not in self._grids:
            grid = self._grids[shift] = np.zeros(self.shape, bool)
            rows = self.having(self.shift, shift)
            grid[self.cells[0][rows], self.cells[1][rows]] = True
        return self._grids[shift]

    @cached_property
    def _grids(self) -> dict[str | None, np.ndarray]:
        return {}

    def having(self, column: str | None, value: str | None) -> np.ndarray:
        """The rows of `solo` with this value; all for None."""
        solo = self.solo
        if value is None or column is None:
            return np.ones(len(solo.codes[self.roles.party]), bool)
        return solo.codes[column] == (
            solo.values[column].index(value) if value in solo.values[column] else -2
        )

    def decoys(self, mixing: Mixing, count: int) -> list[Schedule]:
        """With each column shuffled, with each party's steps shuffled, or with each starting elsewhere."""
        rng = np.random.default_rng(0)
        if mixing == "columns":
            return [self._shuffled(rng) for _ in range(count)]
        # In one grid, they cost a measure one pass.
        stack, codes = replace(self, copies=count), {n: np.tile(c, count) for n, c in self.solo.codes.items()}
        (parties, steps), along = stack.shape, self.roles.along or ""
        party = codes[self.roles.party] = np.add.outer(
            range(0, parties, self.shape[0]), self.cells[0]
        ).ravel()
        if mixing == "steps":
            codes[along] = rng.permuted(np.tile(np.arange(steps), (parties, 1)), axis=1)[party, codes[along]]
        else:
            codes[along] = (codes[along] + rng.integers(steps, size=parties)[party]) % steps
        vars(stack)["solo"] = replace(self.solo, codes=codes)
        return [stack]

    def _shuffled(self, rng: np.random.Generator) -> Schedule:
        orders = {
            name: rng.permutation(len(self.codes[name])) for name in self.roles.free if name in self.codes
        }
        own = {name: orders.get(self.roles.details.get(name, name), slice(None)) for name in self.codes}
        return replace(self, codes={name: column[own[name]] for name, column in self.codes.items()})

"""The rules that look across rows: a dependency by the model's table, and a key by the rows before."""

from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.expression.quantified import word
from stream_acq.expression.tree import Node, constant
from stream_acq.problem import Variable
from stream_acq.problem.values import mixed

MAX_ENTRIES = 300  # of a table that compaction and solvers take as clauses

TableEntry = Sequence[float | str]  # a key, then its value


class Lookup:
    """The table of a dependency. It says nothing of a key that it lacks."""

    def __init__(self, table: Sequence[TableEntry], variables: Sequence[Variable]) -> None:
        if any(len(entry) != len(variables) for entry in table):
            raise InputError(
                f"each entry in the table for {variables[-1].name!r} needs {len(variables)} items"
            )
        self._table, self._variables = table, variables

    def __len__(self) -> int:
        return len(self._table)

    @cached_property
    def entries(self) -> np.ndarray:
        """As they lie in rows."""
        columns = zip(self._variables, zip(*self._table, strict=True), strict=False)
        codes = [[v.code(item) if isinstance(item, str) else item for item in items] for v, items in columns]
        return np.array(codes, np.float64).T.reshape(-1, len(self._variables))

    @cached_property
    def spelt(self) -> list[TableEntry]:
        """The entries with texts in place of codes, but for those of which only a hash is known."""
        entries = ([*map(_spelt, entry, self._variables, strict=False)] for entry in self._table)
        return [known for entry in entries if len(known := [x for x in entry if x is not None]) == len(entry)]

    def as_clauses(self, cells: Sequence[Node]) -> Node | None:
        """The same rule on one row, yet to be expanded, if the table is short and has no hash."""
        plain = all(variable.kind in ("int", "bool", "category", "real") for variable in self._variables)
        if not plain or not 0 < len(self) == len(self.spelt) <= MAX_ENTRIES:
            return None
        signs, clauses = ["!="] * (len(cells) - 1) + ["=="], []
        for entry in self.spelt:
            items = (word(x) if isinstance(x, str) else constant(int(x) if x == int(x) else x) for x in entry)
            clauses.append(Node("or", tuple(map(Node, signs, zip(cells, items, strict=True), strict=True))))
        return Node("and", tuple(clauses))

    def broken(self, columns: np.ndarray) -> np.ndarray:
        """`columns` has a row for each cell of the key, and one for the value."""
        import pyarrow.compute as pc

        from bn_batch.common.tables.arrays import from_numpy, to_floats

        places = pc.index_in(from_numpy(_digests(columns[:-1])), from_numpy(_digests(self.entries.T[:-1])))
        wanted = to_floats(from_numpy(self.entries[:, -1]).take(places))
        return (wanted < columns[-1]) | (wanted > columns[-1])


class SeenKeys:
    """Finds the rows whose key came before. It keeps 8 bytes for each key."""

    def __init__(self) -> None:
        self._runs: list[np.ndarray] = []  # sorted, each over twice as long as the next

    def broken(self, columns: np.ndarray) -> np.ndarray:
        repeated = ~np.isnan(columns).any(axis=0)
        keys, first = np.unique(_digests(columns)[repeated], return_index=True)
        new = np.ones(len(keys), bool)
        for run in self._runs:
            new &= run.take(run.searchsorted(keys), mode="clip") != keys
        repeated[np.flatnonzero(repeated)[first[new]]] = False
        run = keys[new]
        while self._runs and len(self._runs[-1]) <= 2 * len(run):
            run = np.sort(np.concatenate([self._runs.pop(), run]), kind="stable")
        self._runs += [run] * bool(len(run))
        return repeated


def _spelt(item: float | str, variable: Variable) -> float | str | None:
    if isinstance(item, str) or variable.kind not in ("category", "text"):
        return item
    return variable.values[int(item)] if 0 <= item < len(variable.values) else None


def _digests(columns: np.ndarray) -> np.ndarray:
    """64 bits for each key. For keys of one cell, no two are alike."""
    return reduce(
        lambda digests, more: mixed(digests) ^ more, (columns.astype(np.float64) + 0.0).view(np.uint64)
    )

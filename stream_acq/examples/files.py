"""Files and frames of examples, whatever their format: surveyed if need be, and then bound."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from os import PathLike
from pathlib import PurePath

import pyarrow as pa

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from bn_batch.common.tables.block import RowBlock, Table, read_ahead
from bn_batch.common.tables.reading import open_table
from bn_batch.common.tables.source import Source
from bn_batch.common.tables.survey import Survey
from stream_acq.examples.binding import Binding
from stream_acq.examples.documents import renamed
from stream_acq.examples.inference import infer_variables, name_of
from stream_acq.examples.json_files import is_json, open_json
from stream_acq.examples.labels import OPTION_REMEDY, refuse_misnamed_label
from stream_acq.examples.naming import Naming, is_variable
from stream_acq.examples.spool import Spool
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL

UNLABELLED = "There is no label column, so every row is taken to be a solution."
_NO_HEADER = "if the file has no header, give --no-header with --label last or --label none"


class ExampleTable:
    """A table's examples. With no problem in `naming`, one called `name` is inferred.

    `notes` tell the user what was passed over or assumed. With `strict=False` declared domains are not
    enforced. With no `remedy` to offer, nothing is taken for a misnamed label.
    """

    def __init__(
        self,
        table: Table,
        naming: Naming,
        *,
        name: str = "",
        strict: bool = True,
        remedy: str | None = OPTION_REMEDY,
        source: Source | None = None,
    ) -> None:
        self.name, self.notes, self._table, self._source = table.name, table.notes, table, source
        self.sizes: dict[str, int] = {}  # numbers that the file gives by name
        self._spool = Spool(self._blocks, keeps=source is not None)
        self._begun: Iterator[tuple[RowBlock, float | None]] | None = None
        problem, remedy = naming.problem, remedy if strict and naming.label is None else None
        known = {cell.name: cell.variable for cell in problem.cells} if problem else {}
        self._text = {name for name, v in known.items() if v.kind in ("category", "text") or v.is_long}
        orders = {name: variable.day_first for name, variable in known.items() if variable.kind == "time"}
        with _placed(table):
            self._names = [] if table.sparse else naming.of_columns(table.names)
            names, profiles = list(filter(None, self._names)), {}
            # With a problem, only the order of day and month and the label's absence need a first pass.
            doubtful = remedy and LABEL not in names and len(names) > len(known)
            if doubtful or table.sparse or not problem or (orders and not self._starts_with_typed(orders)):
                survey = Survey(table, self._spool.record, lambda name: name in orders or name not in known)
                names, profiles = list(survey.profiles), survey.profiles
            self.labelled = naming.finds_label(names)
            free = [] if problem else [profiles[name] for name in filter(is_variable, names)]
            if typed := free or [profiles[name] for name in orders if name in profiles]:
                self.notes += survey.settle(typed, orders)
                orders |= {profile.name: profile.day_first for profile in typed if profile.kind == "time"}
            used = {LABEL, *known, *(profile.name for profile in free)}
            spare = [name for name in names if name not in used]
            if remedy and profiles and not self.labelled:
                refuse_misnamed_label(free, [profiles[name] for name in spare], not table.sparse, remedy)
            self.notes += [f"Passed over the columns {shown(spare)}."] * bool(spare)
            self._text |= {profile.name for profile in free if profile.kind in ("category", "text")}
            variables = [] if problem else infer_variables(free, survey.rows, self.notes, table.sparse)
            self.problem = problem or Problem(name_of(name), tuple(variables))
        self._binding = Binding(self.problem, strict=strict, decimal=table.decimal, day_first=orders)
        self.notes += [UNLABELLED] * (not self.labelled)

    def batches(self, report: Callable[[float], None] = lambda share: None) -> Iterator[Examples]:
        """In the table's order and in flat memory, telling the share that is done. Each call starts again."""
        empty, source = True, self._source
        blocks, self._begun = self._begun or self._spool.replay(self._text), None
        bound = ((self._binding.examples(block, labelled=self.labelled), done) for block, done in blocks)
        for examples, done in read_ahead(bound) if source else bound:
            yield examples
            report(done or (source.position / source.size if source else 1))
            empty = False
        if empty and source:
            raise self._table.error("it holds no examples")

    def _starts_with_typed(self, times: Collection[str]) -> bool:
        """Whether the decoder has read these as times. If so, its pass goes on, with no survey."""
        blocks = self._blocks(())
        first = next(blocks, None)
        if first and all(
            pa.types.is_temporal(field.type) for field in first.batch.schema if field.name in times
        ):
            self._begun = ((block, None) for block in chain([first], blocks))
        return self._begun is not None

    def _blocks(self, text: Collection[str]) -> Iterator[RowBlock]:
        names, spelt = dict(zip(self._table.names, self._names, strict=True)), {*text, *self._text}
        for batch, where in self._table.blocks({own for own in names if names[own] in spelt}):
            yield RowBlock(renamed(batch, [*map(names.get, batch.schema.names)]) if names else batch, where)


@contextmanager
def _placed(table: Table | Source) -> Iterator[None]:
    """Names the file in an error that does not."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((f"{table.name}:", f"{table.name},")):
            raise
        raise table.error(str(error)) from None


def has_size_of(
    path: str | PathLike[str], problem: Problem, label: str | None, ignore: Sequence[str]
) -> bool:
    """Whether the file's first example has just the problem's cells. It spares a survey of the whole file."""
    source, naming = Source(path), Naming(problem, label, ignore)
    try:
        if is_json(source):
            table, declared, _ = open_json(source, naming)
            names = [] if declared else next(table.blocks()).batch.schema.names
        else:
            names = naming.of_columns(open_table(source).names)
    except InputError, StopIteration:
        return False
    return {*filter(is_variable, filter(None, names))} == {cell.name for cell in problem.cells}


def open_examples(
    path: str | PathLike[str],
    problem: Problem | None = None,
    *,
    label: str | None = None,
    header: bool = True,
    ignore: Sequence[str] = (),
    strict: bool = True,
) -> ExampleTable:
    """Open CSV, TSV, Parquet, Excel, JSON Lines or PTHG-21 JSON. Without a problem, one is inferred."""
    source, naming = Source(path), Naming(problem, label, ignore, header=header)
    name = PurePath(source.name).name.partition(".")[0]
    table: Table
    sizes: dict[str, int] = {}
    if is_json(source):
        with _placed(source):
            table, declared, sizes = open_json(source, naming)
            if declared and not problem:
                problem = Problem(name_of(name), tuple(v for v in declared if v.name not in ignore))
                naming = Naming(problem, label, ignore)
    elif not header and label not in ("last", "none"):
        raise InputError("--no-header needs --label last or --label none, to say where the label is")
    else:
        table = open_table(source, header=header, header_remedy=_NO_HEADER)
    examples = ExampleTable(table, naming, name=name, strict=strict, source=source)
    examples.sizes = sizes
    return examples

"""Files and frames of examples, whatever their format: surveyed if need be, and then bound."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import PurePath

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from bn_batch.common.tables.block import Block, Table
from bn_batch.common.tables.reading import open_table
from bn_batch.common.tables.source import Source
from bn_batch.common.tables.survey import Survey
from stream_acq.examples.binding import Binding
from stream_acq.examples.documents import renamed
from stream_acq.examples.inference import infer_variables, problem_of
from stream_acq.examples.json_files import is_json, open_json
from stream_acq.examples.labels import option_remedy, refuse_misnamed_label
from stream_acq.examples.naming import Naming, is_variable, nearest
from stream_acq.examples.spool import Spool
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL

UNLABELLED = "There is no label column, so every row is taken to be a solution."
_NO_HEADER = "if the file has no header, give --no-header with --label last or --label none"


class ExampleTable:
    """A table's examples. With no problem in `naming`, one called `name` is inferred.

    `notes` tell the user what was passed over or assumed. With `strict=False` declared domains are not
    enforced, and nothing is taken for a misnamed label.
    """

    def __init__(
        self,
        table: Table,
        naming: Naming,
        *,
        name: str = "",
        header: bool = True,
        strict: bool = True,
        remedy: Callable[[str], str] | None = option_remedy,
        source: Source | None = None,
    ) -> None:
        self.name, self.notes, self._table, self._source = table.name, table.notes, table, source
        self._spool = Spool(self._blocks) if source else None
        problem, remedy = naming.problem, remedy if strict and naming.label is None else None
        cells = {cell.name: cell.variable for cell in problem.cells} if problem else {}
        self._text = {name for name, v in cells.items() if v.kind in ("category", "text") or v.is_long}
        orders = {name: variable.day_first for name, variable in cells.items() if variable.kind == "time"}
        with _placed(table):
            self._names = [] if table.sparse else naming.of_columns(table.names, header=header)
            names, profiles = list(filter(None, self._names)), {}
            if problem and not table.sparse:
                _require_cells(problem, names)
            if (
                not problem
                or table.sparse
                or orders
                or (remedy and LABEL not in names and len(names) > len(cells))
            ):
                blocks = self._spool.record if self._spool else self._blocks
                survey = Survey(
                    table, blocks, lambda name: name != LABEL and (name in orders or name not in cells)
                )
                names, profiles = list(survey.profiles), survey.profiles
                typed = [name for name in names if (name in orders if problem else is_variable(name))]
                self.notes += survey.settle(typed, orders)
                orders |= {name: profiles[name].day_first for name in typed if profiles[name].kind == "time"}
            self.labelled = LABEL in names
            if not self.labelled and naming.label not in (None, "none"):
                raise InputError(
                    f"there is no {shown(naming.label)} for the label; {nearest(naming.label, names)}"
                )
            free = [] if problem else [profiles[name] for name in typed]
            passed = [
                name
                for name in names
                if name != LABEL and (name not in cells if problem else not is_variable(name))
            ]
            if remedy and profiles and not self.labelled:
                # Among IDs and times, or in an object, a column's place says nothing.
                prepared = not (table.sparse or any(profile.kind in ("time", "text") for profile in free))
                refuse_misnamed_label(
                    free, [profiles[n] for n in passed], [names[0], names[-1]] * prepared, remedy
                )
            if passed and (problem or not table.sparse):
                self.notes.append(f"Passed over the columns that are no variables: {shown(passed)}.")
            self._text |= {profile.name for profile in free if profile.kind in ("category", "text")}
            self.problem = problem or problem_of(
                name, infer_variables(free, survey.rows, self.notes, table.sparse)
            )
        self._binding = Binding(self.problem, strict=strict, decimal=table.decimal, day_first=orders)
        self.notes += [UNLABELLED] * (not self.labelled)

    def batches(self, report: Callable[[float], None] = lambda share: None) -> Iterator[Examples]:
        """In the table's order and in flat memory, telling the share that is done. Each call starts again."""
        empty, source = True, self._source
        for block, done in (
            self._spool.replay(self._text) if self._spool else ((b, 1.0) for b in self._blocks(()))
        ):
            yield self._binding.examples(block, labelled=self.labelled)
            report(done or (source.position / source.size if source else 1))
            empty = False
        if empty and source:
            raise self._table.error("it holds no examples")

    def _blocks(self, text: Collection[str]) -> Iterator[Block]:
        table, text = self._table, {*text, *self._text}
        if table.sparse:
            yield from table.blocks()
            return
        pairs = list(zip(table.names, self._names, strict=True))
        for batch, where in table.blocks({own for own, name in pairs if name in text}):
            names = self._names
            if batch.schema.names != table.names:  # lists of another shape
                names = list(map(dict(pairs).get, batch.schema.names))
            yield Block(renamed(batch, names), where)


def _require_cells(problem: Problem, names: list[str]) -> None:
    present = set(names)
    for cell in problem.cells:
        if cell.name not in present and cell.variable.name not in present:
            spare = sorted(present - {cell.name for cell in problem.cells})
            raise InputError(
                f"there is no column for the variable {cell.name}; {nearest(cell.name, spare or names)}"
            )


@contextmanager
def _placed(table: Table | Source) -> Iterator[None]:
    """Names the file in an error that does not."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((f"{table.name}:", f"{table.name},")):
            raise
        raise table.error(str(error)) from None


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
    source, naming = Source(path), Naming(problem, label, ignore)
    name = PurePath(source.name).name.partition(".")[0]
    table: Table
    if is_json(source):
        with _placed(source):
            table, declared = open_json(source, naming)
            if declared and not problem:
                problem = problem_of(name, [variable for variable in declared if variable.name not in ignore])
                naming = Naming(problem, label, ignore)
    elif not header and label not in ("last", "none"):
        raise InputError("--no-header needs --label last or --label none, to say where the label is")
    else:
        table = open_table(source, header=header, header_remedy=_NO_HEADER)
    return ExampleTable(table, naming, name=name, header=header, strict=strict, source=source)

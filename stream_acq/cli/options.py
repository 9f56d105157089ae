"""Options and output that several commands share."""

import csv
import io
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bn_batch.common.errors import InputError

if TYPE_CHECKING:
    from stream_acq.examples.files import ExampleTable
    from stream_acq.problem import Problem


FORMATS = ("text", "json", "cpmpy", "minizinc", "dimacs", "sql")
DIALECTS = ("duckdb", "postgres", "spark", "databricks", "snowflake", "bigquery", "trino")
_FORMULA = re.compile(r"\s*([=@].|[-+].*[A-Za-z(])", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
FAILURES = {
    "infeasible": "The model has no solution that meets these conditions.",
    "unbounded": "The objective has no best value: bound it with --where.",
    "time_limit": "Time ran out before a solution was found or ruled out: raise --time-limit, or for a "
    "stronger solver of whole numbers install 'stream-acq[cpmpy]'.",
}

FILE = click.Path(allow_dash=True, readable=False, path_type=Path)
file_argument = click.argument("file", type=FILE)
model_argument = click.argument(
    "model_file", metavar="MODEL.json", type=click.Path(readable=False, path_type=Path)
)
format_option = click.option(
    "--format", type=click.Choice(FORMATS), default="text", show_default=True, help="How to print the model."
)
accepted_only_option = click.option(
    "--accepted-only", is_flag=True, help="Leave out provisional constraints."
)


def file_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Adds the parameters `label`, `header` and `ignore`, as `open_file` takes them."""
    for option in (
        click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave out a column, such as an ID."),
        click.option(
            "--no-header", "header", flag_value=False, default=True, help="The first row is an example."
        ),
        click.option("--label", metavar="COLUMN|last|none", help="The label column.  [default: solution]"),
    ):
        command = option(command)
    return command


def sql_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Adds the parameters `dialect` and `table`, as `Model.render` takes them."""
    table = click.option(
        "--table", metavar="NAME", help="sql: the table to read.  [default: the problem's name]"
    )
    dialect = click.option(
        "--dialect", type=click.Choice(DIALECTS), default="duckdb", help="sql: [default: duckdb]"
    )
    return dialect(table(command))


def say(message: str) -> None:
    click.echo(message, err=True)


def open_file(
    file: Path,
    problem: Problem | None,
    label: str | None,
    header: bool,
    ignore: Sequence[str],
    *,
    strict: bool = True,
) -> ExampleTable:
    """Open the examples, and tell the user what was passed over or assumed."""
    from stream_acq.examples.files import open_examples

    with progress_bar("Reading", None):
        examples = open_examples(file, problem, label=label, header=header, ignore=ignore, strict=strict)
    for note in examples.notes:
        say(f"{examples.name}: {note}")
    return examples


@contextmanager
def progress_bar(description: str, total: float | None = 1) -> Iterator[Callable[[float], None]]:
    """A bar on standard error, if that is a terminal. Yields a function to tell how much is done."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(description, total=total)
        yield lambda done: progress.update(task, completed=done)


def as_csv(rows: Sequence[Sequence[Any]]) -> str:
    for item in {item for row in rows for item in row}:
        if isinstance(item, str) and _FORMULA.match(item):
            raise InputError(f"a spreadsheet would run {item!r} as a formula: use --format json")
        if isinstance(item, str) and _CONTROL.search(item):
            raise InputError(f"a terminal would act on the control characters in {item!r}: use --format json")
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()

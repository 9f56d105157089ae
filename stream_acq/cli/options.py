"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from stream_acq.cli import terminal
from stream_acq.formats import DIALECTS, FORMATS

if TYPE_CHECKING:
    from stream_acq.examples.files import ExampleTable
    from stream_acq.problem import Problem

OptionAdder = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: OptionAdder) -> OptionAdder:
    return lambda function: functools.reduce(
        lambda inner, outer: outer(inner), reversed(decorators), function
    )


def gathered(parameter: str, kind: Any, *options: OptionAdder) -> OptionAdder:
    """Options that reach a command as one `parameter`: a named tuple of this `kind`."""

    def gather(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathering(**given: Any) -> Any:
            given[parameter] = kind(*map(given.pop, kind._fields))
            return command(**given)

        return gathering

    return together(*options, gather)


class FileOptions(NamedTuple):
    """How to take the columns of a file."""

    label: str | None = None
    header: bool = True
    ignore: tuple[str, ...] = ()

    def open(self, file: Path, problem: Problem | None, *, strict: bool = True) -> ExampleTable:
        """Open the examples, and tell the user what was passed over or assumed."""
        from stream_acq.examples.files import open_examples

        with terminal.progress_bar("Reading", None):
            examples = open_examples(file, problem, strict=strict, **self._asdict())
        for note in examples.notes:
            terminal.say(f"{examples.name}: {note}")
        return examples


class Rendering(NamedTuple):
    """The arguments of `Model.render`."""

    format: str
    accepted_only: bool
    dialect: str
    table: str | None


PATH = click.Path(readable=False, path_type=Path)
FILE = click.Path(allow_dash=True, readable=False, path_type=Path)
file_argument = click.argument("file", type=FILE)
model_argument = click.argument("model_file", metavar="MODEL.json", type=PATH)
accepted_only_option = click.option(
    "--accepted-only", is_flag=True, help="Leave out provisional constraints."
)
file_options = gathered(
    "columns",
    FileOptions,
    click.option("--label", metavar="COLUMN|last|none", help="The label column.  [default: solution]"),
    click.option(
        "--no-header", "header", flag_value=False, default=True, help="The first row is an example."
    ),
    click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave out a column, such as an ID."),
)
rendering_options = gathered(
    "rendering",
    Rendering,
    click.option(
        "--format",
        type=click.Choice(FORMATS),
        default="text",
        show_default=True,
        help="How to print the model.",
    ),
    click.option("--dialect", type=click.Choice(DIALECTS), default="duckdb", help="sql: [default: duckdb]"),
    click.option("--table", metavar="NAME", help="sql: the table to read.  [default: the problem's name]"),
    accepted_only_option,
)

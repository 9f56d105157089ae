"""`stream-acq solve`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bn_batch.common.errors import InputError
from stream_acq.cli import options, schedules, sizes, solutions, startup, terminal

if TYPE_CHECKING:
    from stream_acq.problem import Problem

_MAX_PARTIAL_BYTES = 2**26


@click.command("solve")
@options.model_argument
@click.option(
    "--set", "settings", metavar="NAME=VALUE", multiple=True, help='Fix a value, as in "grid[0,0]=5".'
)
@click.option(
    "--partial",
    metavar="FILE",
    type=options.FILE,
    help="Values to keep: a table of one row with empty cells, or a JSON object with nulls.",
)
@click.option("--where", metavar="EXPRESSION", multiple=True, help="A further constraint.")
@click.option("--minimize", metavar="EXPRESSION", help="Find the solution with the least value of this.")
@click.option("--maximize", metavar="EXPRESSION", help="Find the solution with the greatest value of this.")
@click.option("--time-limit", metavar="SECONDS", type=float, default=60, show_default=True)
@click.option(
    "--solver",
    type=click.Choice(["auto", "ortools", "scip"]),
    default="auto",
    help="[default: ortools if it is installed and nothing is real-valued, else scip]",
)
@click.option(
    "--like",
    metavar="FILE",
    type=options.PATH,
    help="Take the size from this file of examples; for a schedule, its people and dates.",
)
@sizes.size_option
@options.accepted_only_option
@click.option("--format", type=click.Choice(["text", "json", "csv"]), default="text", show_default=True)
def command(
    model_file: Path,
    settings: tuple[str, ...],
    partial: Path | None,
    like: Path | None,
    size: tuple[str, ...],
    accepted_only: bool,
    format: str,
    **request: Any,
) -> None:
    """Find a solution of a model: any, one that completes given values, or the best.

    MODEL.json comes from `learn --format json`. The exit status is 1 if no solution was found.
    """
    startup.tune_process()
    from stream_acq.expression.printing import printable
    from stream_acq.model import Model

    wishes = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {setting!r}")
        wishes[name.strip()] = value
    if of_schedules := schedules.load(model_file, accepted_only):
        schedules.solve(of_schedules, like, wishes, format, partial=partial, size=size, **request)
        return
    model = sizes.resized(Model.load(model_file), size, like, options.FileOptions())
    given = (_read_partial(partial, model.problem) if partial else {}) | wishes
    with terminal.progress_bar("Solving"):
        solution = (model.accepted_only() if accepted_only else model).solve(given, **request)
    for line in solution.left_out if format != "json" else ():
        terminal.say(line)
    if solution.status in ("optimal", "infeasible") and not solution.violated and _is_inferred(model.problem):
        terminal.say("The search kept to the values that were seen, or that a rule or an option names.")
    if format == "json":
        click.echo(json.dumps(asdict(solution), default=str))
    elif solution.values is None:
        terminal.say(
            "\n  The given values break ".join(
                [solutions.FAILURES[solution.status], *map(printable, solution.violated)]
            )
        )
    else:
        text = (
            solutions.as_csv(solution.values, model.problem)
            if format == "csv"
            else "".join(solutions.as_text(solution.values, model.problem))
        )
        click.echo(text.encode(), nl=False)
        if solution.objective is not None:
            click.echo(solutions.objective_line(solution), err=format == "csv")
    if solution.values is None:
        raise click.exceptions.Exit(1)


def _is_inferred(problem: Problem) -> bool:
    """Whether the data limited the search. A real's range is never taken from them."""
    return any(variable.inferred and variable.kind == "int" for variable in problem.variables)


def _read_partial(path: Path, problem: Problem) -> dict[str, Any]:
    from bn_batch.common.tables.reading import read_table
    from bn_batch.common.tables.source import Source

    source = Source(path)
    if source.start.startswith(b"{"):
        try:
            given = json.loads(source.read(_MAX_PARTIAL_BYTES))
        except (ValueError, RecursionError) as error:
            raise source.error(f"it is not one JSON object: {error}") from None
        if isinstance(given.get("values"), dict):
            given = given["values"]
    else:
        given, *others = read_table(source.path, rows=2).to_pylist()
        if others:
            raise source.error("it has several rows; give one partial assignment at a time")
    return {name: value for name, value in given.items() if name != "solution" or name in problem.columns}

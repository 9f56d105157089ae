"""What the commands do with schedules."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bn_batch.common.errors import InputError
from stream_acq.cli import options, solutions, terminal

if TYPE_CHECKING:
    from stream_acq.examples.files import ExampleTable
    from stream_acq.problem import Problem
    from stream_acq.schedules.breaches import CheckedSchedule
    from stream_acq.schedules.model import ScheduleModel
    from stream_acq.sequential.events import Events
    from stream_acq.service.producer import Producer


def schedule_options(option: Any = click.option) -> options.OptionAdder:
    """Adds the parameters that `problem_of` takes out again."""
    return options.together(
        option("--schedule", is_flag=True, help="A whole table of assignments, or a sheet, is one example."),
        option("--per", metavar="COLUMN", help="--schedule: each value of this column is a schedule."),
        option("--along", metavar="COLUMN", help="--schedule: the column that orders the rows."),
        option("--who", metavar="COLUMN", help="--schedule: the column of people."),
        option("--off", metavar="WORD", multiple=True, help="--schedule: a code for not working."),
    )


def refuse_row_options(columns: options.FileOptions, **given: object) -> None:
    """`given` has further options, by name, that only tables of examples take."""
    given |= {"label": columns.label not in (None, "none"), "no-header": not columns.header}
    for name, value in given.items():
        if value:
            raise InputError(f"--{name} does not apply to schedules: leave it out")


def problem_of(
    name: str, given: Problem | None, chosen: dict[str, Any], columns: options.FileOptions
) -> Problem | None:
    """None unless --schedule or the `given` problem says so. It takes its options out of those `chosen`."""
    settings = {option: chosen.pop(option) for option in ("per", "along", "who", "off")}
    if not chosen.pop("schedule") and not (given and given.schedule is not None):
        if any(settings.values()):
            raise InputError("--per, --along, --who and --off need --schedule")
        return None
    if given and given.schedule is None:
        raise InputError(
            "--schedule does not suit a problem with [variables]; give another --state or --problem"
        )
    refuse_row_options(columns)
    from stream_acq.examples.inference import name_of
    from stream_acq.schedules.engine import schedule_problem

    asked = schedule_problem(name_of(name), ignore=columns.ignore, **settings)
    return replace(given, schedule=(given.schedule or {}) | (asked.schedule or {})) if given else asked


def send(file: Path, problem: Problem, connect: Callable[[Problem], Producer], topic: str) -> None:
    from stream_acq.model.description import counted
    from stream_acq.schedules.engine import read_schedules
    from stream_acq.schedules.records import encode_schedule

    records = [*map(encode_schedule, read_schedules([file], problem))]
    with connect(problem) as producer:
        producer.send_arrow(records)
    terminal.say(f"Sent {counted(len(records), 'schedule')} to {topic}.")


def learn(
    files: Sequence[Path],
    problem: Problem,
    state: Path | None,
    write: Callable[[Events], None],
    rendering: options.Rendering,
) -> str:
    from stream_acq.schedules.engine import read_examples
    from stream_acq.service.learners import model_of
    from stream_acq.service.loop import learn_batches

    if rendering.format not in ("text", "json"):
        raise InputError("--schedule has the formats text and json; `solve --like` solves the model")
    engine = learn_batches(problem, [read_examples(files, problem)], state=state, on_events=write)
    return model_of(engine).render(*rendering)


def suggest(examples: ExampleTable) -> None:
    from stream_acq.schedules.reading import looks_like_schedule

    if not examples.labelled and looks_like_schedule(examples.problem, lambda: next(examples.batches()).rows):
        terminal.say(f"{examples.name}: This looks like one schedule. For its rules, give --schedule.")


def load(path: Path, accepted_only: bool) -> ScheduleModel | None:
    """None for any other model."""
    from stream_acq.model.storage import opened

    with opened(path) as (header, _):
        if "schedule" not in header.problem:
            return None
    from stream_acq.schedules.model import ScheduleModel

    model = ScheduleModel.load(path)
    return model.accepted_only() if accepted_only else model


def check(checked: Sequence[CheckedSchedule], file: Path, format: str, show: int) -> None:
    from stream_acq.expression.printing import printable
    from stream_acq.schedules.breaches import checked_as_json, checked_as_lines

    for note in sorted({note for one in checked for note in one.notes}):
        terminal.say(printable(f"{file}: {note}"))
    lines = [checked_as_json(checked)] if format == "json" else checked_as_lines(checked, show)
    click.echo("".join(f"{printable(line)}\n" for line in lines).encode(), nl=False)
    if not all(one.satisfied for one in checked):
        raise click.exceptions.Exit(1)


def solve(
    model: ScheduleModel, like: Path | None, given: Mapping[str, str], format: str, **request: Any
) -> None:
    from stream_acq.model.description import counted
    from stream_acq.schedules.writing import rows_of

    limits = {name: request.pop(name) for name in ("time_limit", "solver")}
    if like is None or any(request.values()):
        raise InputError(
            "a model of schedules is solved with --like FILE, for that file's people and dates, and --set"
        )
    with terminal.progress_bar("Solving", None):
        status, listing, verdict = model.solve(like, given, **limits)
    rows = rows_of(listing) if listing else None
    if format == "json":
        values = [dict(zip(map(str, rows[0]), row, strict=True)) for row in rows[1:]] if rows else None
        click.echo(
            json.dumps(
                {"status": status, "values": values, "near": verdict and [b.text for b in verdict.near]}
            )
        )
    elif rows and verdict:
        click.echo(solutions.rows_as_csv(rows).encode(), nl=False)
        if verdict.near:
            remedy = " A longer --time-limit may find a better schedule." * (status != "optimal")
            terminal.say(f"Near rules are broken in {counted(len(verdict.near), 'place')}.{remedy}")
    else:
        terminal.say(solutions.FAILURES[status])
    if not rows:
        raise click.exceptions.Exit(1)

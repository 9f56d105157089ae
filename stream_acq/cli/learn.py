"""`stream-acq learn`."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bn_batch.common.errors import InputError
from stream_acq.cli import options, overrides, schedules, startup, terminal
from stream_acq.cli.event_file import event_writer

if TYPE_CHECKING:
    from stream_acq.examples.files import ExampleTable
    from stream_acq.examples.value import Examples
    from stream_acq.problem import Problem

_SHUFFLED_AT_ONCE = 1 << 16


@click.command("learn")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@click.option(
    "--problem",
    "problem_file",
    type=options.PATH,
    help="A problem file.  [default: that of --state, or inferred from FILE]",
)
@options.file_options
@schedules.schedule_options()
@overrides.bias_options
@click.option("--shuffle", metavar="SEED", type=click.IntRange(0), help="Learn in a random order, in memory.")
@click.option("--events", metavar="OUT.jsonl", type=options.PATH, help="Write every decision to this file.")
@click.option(
    "--state", metavar="DIR", type=options.PATH, help="Keep the examples and the state in this folder."
)
@options.rendering_options
@overrides.test_options
def command(
    files: tuple[Path, ...],
    problem_file: Path | None,
    columns: options.FileOptions,
    shuffle: int | None,
    events: Path | None,
    state: Path | None,
    rendering: options.Rendering,
    **chosen: Any,
) -> None:
    """Learn the constraints behind the examples in each FILE.

    FILE is CSV, TSV, JSON Lines (plain or gzipped), Parquet, Excel or PTHG-21 JSON; - is standard input.
    Files whose arrays differ in size give a model that holds at any size.
    """
    startup.tune_process()
    from stream_acq.examples.files import UNLABELLED
    from stream_acq.model import Model
    from stream_acq.problem import load_problem
    from stream_acq.service.folder import JOURNAL
    from stream_acq.service.loop import learn_batches
    from stream_acq.service.snapshots import SNAPSHOT
    from stream_acq.service.state import read_problem
    from stream_acq.sizes.completion import one_size

    stored = read_problem(state) if state and not problem_file else None
    if stored:
        terminal.say(f"Using the problem stored in {state}.")
    given = load_problem(problem_file) if problem_file else stored
    kept = (*files, problem_file, *((state / JOURNAL, state / SNAPSHOT) if state else ()))
    if problem := schedules.problem_of(files[0].name.partition(".")[0], given, chosen, columns):
        schedules.refuse_row_options(columns, shuffle=shuffle is not None)
        problem = overrides.applied(problem, **chosen)
        with event_writer(events, kept) as write:
            text = schedules.learn(files, problem, state, write, rendering)
        click.echo(text.encode(), nl=False)
        return
    with startup.announcing_compiles(), event_writer(events, kept) as write:
        sizes = _opened(files, given, columns)
        schedules.suggest(sizes[0][0])
        if len(sizes) > 1 and (state or events):
            raise InputError("--state and --events need files of one size: learn one size at a time")
        each_size = []
        for tables in sizes:
            problem = overrides.applied(tables[0].problem, **chosen)
            with terminal.progress_bar("Learning") as report:
                batches = (
                    _in_turn(tables, report)
                    if shuffle is None
                    else _shuffled(_in_turn(tables, lambda share: None), shuffle, report)
                )
                if state and stored:
                    batches = _naming_the_remedy(batches, state)
                engine = learn_batches(problem, batches, state=state, on_events=write)
            each_size.append(one_size([engine], tables[0].sizes))
        model = Model.of(each_size)
        if not all(table.labelled for tables in sizes for table in tables):
            model.findings.notes.append(UNLABELLED)
        text = model.render(*rendering)
    click.echo(text.encode(), nl=False)


def _opened(
    files: tuple[Path, ...],
    given: Problem | None,
    columns: options.FileOptions,
) -> list[list[ExampleTable]]:
    """The files of each size, with one problem between them."""
    from stream_acq.examples.files import open_examples
    from stream_acq.examples.uniting import by_size

    if len(files) > 1 and (pipes := [f for f in files if str(f) == "-" or f.is_fifo()]):
        raise InputError(f"{pipes[0]} is a pipe, which can only be learned by itself: save it as a file")
    if repeated := [file for file, times in Counter(map(Path.resolve, files)).items() if times > 1]:
        raise InputError(f"{repeated[0]} is given twice, which would count its examples twice")
    tables = [columns.open(file, given) for file in files]
    if given or len(tables) == 1:
        return [tables]

    def agreeing(place: int, problem: Problem) -> ExampleTable:
        if tables[place].problem.variables == problem.variables:
            return tables[place]
        return open_examples(files[place], problem, **columns._asdict())

    return [[agreeing(place, problem) for place in places] for problem, places in by_size(tables)]


def _in_turn(tables: list[ExampleTable], report: Callable[[float], None]) -> Iterator[Examples]:
    def of_all(done: int, share: float) -> None:
        report((done + share) / len(tables))

    for done, table in enumerate(tables):
        yield from table.batches(partial(of_all, done))


def _naming_the_remedy(batches: Iterator[Examples], state: Path) -> Iterator[Examples]:
    """With a stored problem, the user has no file in which to widen a domain."""
    try:
        yield from batches
    except InputError as error:
        raise InputError(
            f"{error}. Nothing was added. If a stored variable is too narrow, run `stream-acq init --state "
            f"{state} > P.toml`, widen it there, and run "
            f"`stream-acq relearn --state {state} --problem P.toml`"
        ) from None


def _shuffled(batches: Iterator[Examples], seed: int, report: Callable[[float], None]) -> Iterator[Examples]:
    import numpy as np

    from stream_acq.examples.value import Examples, joined

    rows, labels, names, *_ = joined(list(batches))
    order = np.random.default_rng(seed).permutation(len(rows))
    for start in range(0, len(order), _SHUFFLED_AT_ONCE):
        chosen = order[start : start + _SHUFFLED_AT_ONCE]
        yield Examples(rows[chosen], labels[chosen], names)
        report((start + len(chosen)) / len(order))

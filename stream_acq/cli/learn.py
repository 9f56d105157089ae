"""`stream-acq learn`."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bn_batch.common.errors import InputError
from bn_batch.common.replacing import replacing
from stream_acq.cli import options, schedules, startup

if TYPE_CHECKING:
    from stream_acq.examples.files import ExampleTable
    from stream_acq.examples.value import Examples
    from stream_acq.problem import Problem
    from stream_acq.sequential.events import Events

_SHUFFLED_AT_ONCE = 1 << 16
_PATH = click.Path(readable=False, path_type=Path)


@click.command("learn")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@click.option(
    "--problem",
    "problem_file",
    type=_PATH,
    help="A problem file.  [default: that of --state, or inferred from FILE]",
)
@options.file_options
@schedules.schedule_options()
@click.option("--bias", metavar="FAMILY,...", help="The families of candidates.  [default: all that suit]")
@click.option("--relations", metavar="RELATION,...", help='For the families of --bias, such as "<=,!=,>=".')
@click.option("--arity", type=int, help="For --bias clause: the literals in a clause.")
@click.option("--shuffle", metavar="SEED", type=click.IntRange(0), help="Learn in a random order, in memory.")
@click.option("--events", metavar="OUT.jsonl", type=_PATH, help="Write every decision to this file.")
@click.option("--state", metavar="DIR", type=_PATH, help="Keep the examples and the state in this folder.")
@options.format_option
@options.sql_options
@options.accepted_only_option
@click.option("--rule", type=click.Choice(["auto", "counts", "wald", "bayes"]), help="[default: auto]")
@click.option("--error-rate", type=float, help="auto: the chance that any stated bound is wrong.")
@click.option("--noise", type=float, help="auto: the share of wrong labels, if you know it.")
@click.option("--accept", type=int, help="counts: accept at this many violating non-solutions.")
@click.option("--reject", type=int, help="counts: reject at this many violating solutions.")
@click.option("--p0", type=float, help="wald: the share of solutions among a true constraint's violations.")
@click.option("--p1", type=float, help="wald: that share for a false constraint.")
@click.option("--alpha", type=float, help="wald: the chance of rejecting a true constraint.")
@click.option("--beta", type=float, help="wald: the chance of accepting a false constraint.")
@click.option("--smoothing", type=float, help="bayes: added to each count.")
@click.option("--kappa", type=float, help="bayes: the likelihood ratio that a constraint must exceed.")
def command(
    files: tuple[Path, ...],
    problem_file: Path | None,
    label: str | None,
    header: bool,
    ignore: tuple[str, ...],
    bias: str | None,
    relations: str | None,
    arity: int | None,
    shuffle: int | None,
    events: Path | None,
    state: Path | None,
    format: str,
    dialect: str,
    table: str | None,
    accepted_only: bool,
    **test: Any,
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
    from stream_acq.sizes.completion import run_of

    stored = read_problem(state) if state and not problem_file else None
    if stored:
        options.say(f"Using the problem stored in {state}.")
    given = load_problem(problem_file) if problem_file else stored
    kept = (*files, problem_file, *((state / JOURNAL, state / SNAPSHOT) if state else ()))
    settings = schedules.take_settings(test, ignore)
    if settings or (given and given.schedule is not None):
        problem = _with_test(
            _with_bias(schedules.problem_of(files[0], given, settings or {}), bias, relations, arity),
            test,
        )
        with _event_writer(events, kept) as write:
            text = schedules.learn(files, problem, state, write, format, accepted_only)
        click.echo(text.encode(), nl=False)
        return
    with startup.announcing_compiles(), _event_writer(events, kept) as write:
        sizes = _opened(files, given, label, header, ignore)
        schedules.suggest(sizes[0][0])
        if len(sizes) > 1 and (state or events):
            raise InputError("--state and --events need files of one size: learn one size at a time")
        runs = []
        for tables in sizes:
            problem = _with_test(_with_bias(tables[0].problem, bias, relations, arity), test)
            with options.progress_bar("Learning") as report:
                batches = (
                    _in_turn(tables, report)
                    if shuffle is None
                    else _shuffled(_in_turn(tables, lambda share: None), shuffle, report)
                )
                if state and stored:
                    batches = _naming_the_remedy(batches, state)
                engine = learn_batches(problem, batches, state=state, on_events=write)
            runs.append(run_of([engine], tables[0].sizes))
        model = Model.of(runs)
        if not all(table.labelled for tables in sizes for table in tables):
            model.findings.notes.append(UNLABELLED)
        text = model.render(format, accepted_only, dialect, table)
    click.echo(text.encode(), nl=False)


def _opened(
    files: tuple[Path, ...], given: Problem | None, label: str | None, header: bool, ignore: tuple[str, ...]
) -> list[list[ExampleTable]]:
    """The files of each size, with one problem between them."""
    from stream_acq.examples.files import open_examples
    from stream_acq.examples.uniting import by_size

    if len(files) > 1 and (pipes := [f for f in files if str(f) == "-" or f.is_fifo()]):
        raise InputError(f"{pipes[0]} is a pipe, which can only be learned by itself: save it as a file")
    if repeated := [file for file, times in Counter(map(Path.resolve, files)).items() if times > 1]:
        raise InputError(f"{repeated[0]} is given twice, which would count its examples twice")
    tables = [options.open_file(file, given, label, header, ignore) for file in files]
    if given or len(tables) == 1:
        return [tables]

    def agreeing(place: int, problem: Problem) -> ExampleTable:
        if tables[place].problem.variables == problem.variables:
            return tables[place]
        return open_examples(files[place], problem, label=label, header=header, ignore=ignore)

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


def _with_bias(problem: Problem, bias: str | None, relations: str | None, arity: int | None) -> Problem:
    """A family that the problem file describes keeps its options."""
    families = [] if bias is None else list(dict.fromkeys(_listed(bias)))
    if relations is not None and not set(families) - {"clause"}:
        raise InputError("--relations needs a family that takes them, as in --bias compare")
    if arity is not None and "clause" not in families:
        raise InputError("--arity needs --bias clause")
    if bias is None:
        return problem
    tables = []
    for family in families:
        extra: dict[str, Any] = (
            {"arity": arity} if family == "clause" else {"relations": relations and _listed(relations)}
        )
        described = [table for table in problem.bias if table["family"] == family] or [{"family": family}]
        tables += [
            table | {name: value for name, value in extra.items() if value is not None} for table in described
        ]
    return replace(problem, bias=tuple(tables), origin=None)


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def _with_test(problem: Problem, given: dict[str, Any]) -> Problem:
    from stream_acq.problem import Rule
    from stream_acq.problem.checks import FieldError, check_settings_belong

    settings = {name: value for name, value in given.items() if value is not None}
    test = problem.test
    if settings.get("rule", test.rule) != test.rule:
        test = Rule(settings["rule"], summarise_rejections=test.summarise_rejections)
    try:
        check_settings_belong(test.rule, settings)
        return replace(problem, test=replace(test, **settings)) if settings else problem
    except FieldError as error:
        raise InputError(f"--{str(error.field[-1]).replace('_', '-')} {error.reason}") from None


def _shuffled(batches: Iterator[Examples], seed: int, report: Callable[[float], None]) -> Iterator[Examples]:
    import numpy as np

    from stream_acq.examples.value import Examples, joined

    rows, labels, names, *_ = joined(list(batches))
    order = np.random.default_rng(seed).permutation(len(rows))
    for start in range(0, len(order), _SHUFFLED_AT_ONCE):
        chosen = order[start : start + _SHUFFLED_AT_ONCE]
        yield Examples(rows[chosen], labels[chosen], names)
        report((start + len(chosen)) / len(order))


@contextmanager
def _event_writer(path: Path | None, inputs: tuple[Path | None, ...]) -> Iterator[Callable[[Events], None]]:
    """An earlier file of that name is replaced only once the run has succeeded."""
    import msgspec

    if path is None:
        yield lambda events: None
        return
    if str(path) == "-":
        raise InputError("--events cannot be -, since standard output carries the model; give a file's name")
    target = path.resolve()
    if any(
        target == other.resolve() or (path.exists() and other.exists() and path.samefile(other))
        for other in filter(None, inputs)
    ):
        raise InputError(f"--events {path} is also an input, and would be overwritten; choose another name")
    direct = path.exists() and not path.is_file()  # a pipe or a terminal
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("wb") if direct else replacing(target))
        except OSError as error:
            raise InputError(f"--events {path} cannot be written: {error.strerror}") from None
        encoder = msgspec.json.Encoder()
        yield lambda events: file.writelines(encoder.encode(event) + b"\n" for event in events)

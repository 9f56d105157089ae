"""`stream-acq generate`: labelled examples of a problem whose true model is known."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import IO, Any, NamedTuple

import click

from bn_batch.common.errors import InputError
from stream_acq.cli.options import gathered
from stream_acq.generators import NAMES, ORDERS, benchmark

_FORMATS = ("csv", "tsv", "jsonl", "parquet")
_ENDINGS = {f".{name}": name for name in _FORMATS} | {".ndjson": "jsonl"}


class _Draw(NamedTuple):
    examples: int
    seed: int
    share: float
    near_miss: bool
    flip: float
    order: str


class _Outputs(NamedTuple):
    output: str
    format: str | None
    problem_out: str | None
    target_out: str | None


@click.command("generate")
@click.argument("name", type=click.Choice(NAMES))
@gathered(
    "draw",
    _Draw,
    click.option(
        "-n", "--examples", type=click.IntRange(0), default=2000, show_default=True, help="How many."
    ),
    click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Picks the examples."),
    click.option(
        "--share", type=click.FloatRange(0, 1), default=0.5, show_default=True, help="Share of solutions."
    ),
    click.option(
        "--near-miss", is_flag=True, help="Make non-solutions by spoiling solutions, not at random."
    ),
    click.option("--flip", type=click.FloatRange(0, 1), default=0.0, help="Chance that a label is wrong."),
    click.option("--order", type=click.Choice(ORDERS), default=ORDERS[0], show_default=True),
)
@gathered(
    "outputs",
    _Outputs,
    click.option(
        "-o",
        "--output",
        metavar="FILE",
        default="-",
        help="Where to write them; *.gz is compressed. [default: standard output]",
    ),
    click.option(
        "--format",
        type=click.Choice(_FORMATS),
        help="[default: what the output's name ends in, or csv]",
    ),
    click.option("--problem-out", metavar="FILE", help="Also write the problem file here."),
    click.option("--target-out", metavar="FILE", help="Also write the true constraints here."),
)
@click.option(
    "--instance", type=click.IntRange(0), default=0, show_default=True, help="Picks the clauses or the graph."
)
@click.option("--without", metavar="RULE", multiple=True, help="A rule that no longer holds (roster, sat).")
@click.option("--size", type=int, help="latin: the side of the square. [default: 10]")
@click.option("--marks", type=int, help="golomb: the number of marks. [default: 12]")
@click.option("--variables", type=int, help="bandwidth, sat: the number of variables. [default: 100, 50]")
@click.option("--values", type=int, help="bandwidth: the number of channels. [default: 75]")
@click.option("--clauses", type=int, help="sat: the number of clauses. [default: 5]")
def command(
    name: str,
    draw: _Draw,
    outputs: _Outputs,
    instance: int,
    without: tuple[str, ...],
    **sizes: int | None,
) -> None:
    """Write labelled examples of a problem whose true model is known."""
    from stream_acq.generators.writing import WRITERS
    from stream_acq.problem import problem_to_toml

    output, format, problem_out, target_out = outputs
    write = WRITERS[_format_of(output, format)]
    chosen = benchmark(name, seed=instance, **{size: n for size, n in sizes.items() if n is not None})
    for rule in without:
        chosen = chosen.without(rule)
    rows, labels = chosen.examples(
        draw.examples,
        seed=draw.seed,
        share=draw.share,
        near_miss=draw.near_miss,
        flip=draw.flip,
        order=draw.order,
    )
    if problem_out:
        with _created(problem_out) as file:
            file.write(problem_to_toml(chosen.problem).encode())
    if target_out:
        with _created(target_out) as file:
            file.writelines(f"{constraint}\n".encode() for constraint in chosen.target)
    with _created(output) as file:
        write(chosen.problem, rows, labels, file)


def _format_of(output: str, asked: str | None) -> str:
    ending = PurePath(output.lower().removesuffix(".gz")).suffix
    named = _ENDINGS.get(ending)
    if named and asked not in (None, named):
        raise InputError(f"--format {asked} does not suit the name {output}; change one of them")
    if ending and not (named or asked):
        raise InputError(
            f"{ending} cannot be written; end the name in {', '.join(_ENDINGS)}, or give --format"
        )
    chosen = named or asked or "csv"
    if chosen == "parquet" and output.lower().endswith(".gz"):
        raise InputError("Parquet compresses itself; leave out .gz")
    return chosen


@contextmanager
def _created(name: str) -> Iterator[Any]:
    try:
        file: IO[bytes] = click.open_file(name, "wb")
    except OSError as error:
        raise InputError(f"{name} cannot be written: {error.strerror}") from None
    with file:
        if name.lower().endswith(".gz"):
            with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=1, mtime=0) as packed:
                yield packed
        else:
            yield file

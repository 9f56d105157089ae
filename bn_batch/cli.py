"""The `bn-batch` command."""

import math
import re
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bn_batch.common.errors import InputError
from bn_batch.options import FORMATS, METHODS, PRICERS, SCORES, TIME_LIMIT, Tuning

if TYPE_CHECKING:
    from bn_batch.watch import Standing


class ProgressLine:
    """On a terminal, one line that keeps changing; in a log, a line every few seconds."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._due = time.monotonic() + (0.3 if self._live else 2.0)

    def __call__(self, progress: Standing) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (0.2 if self._live else 5.0)
        line = f"{progress.seconds:6.1f} s  {progress.stage}"
        if math.isfinite(progress.score):
            line += f"  score {progress.score:.3f}"
        if progress.proved_parents:
            line += f"  proved up to {progress.proved_parents} parents"
        if math.isfinite(gap := progress.bound - progress.score):
            line += f"  bound {progress.bound:.3f}  gap {gap:.3f}"
        click.echo(f"\r\x1b[K{line}" if self._live else line, nl=not self._live, err=True)

    def clear(self) -> None:
        if self._live:
            click.echo("\r\x1b[K", nl=False, err=True)


def _columns(text: str) -> list[str]:
    """Commas part the names, except in brackets, as in `grid[0,1]`."""
    return [name.strip() for name in re.split(r",(?![^\[]*\])", text)]


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stream-acq")
def main() -> None:
    """Learn provably optimal Bayesian networks."""


@main.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--score", type=click.Choice(SCORES), help="[default: bic, bic-g or bic-cg, by column types]")
@click.option(
    "--penalty", type=float, metavar="X", help="Per parent, for the l0 scores.  [default: log(rows)]"
)
@click.option("--sample-size", type=float, metavar="X", help="BDeu's equivalent sample size.  [default: 1]")
@click.option("--max-parents", type=click.IntRange(min=0), metavar="K", help="[default: no limit]")
@click.option("--rows", type=click.IntRange(min=1), metavar="N", help="Read only the first N rows.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave a column out. Repeatable.")
@click.option("--category", multiple=True, metavar="COLUMN", help="Read a column as categories. Repeatable.")
@click.option("--number", multiple=True, metavar="COLUMN", help="Read a column as numbers. Repeatable.")
@click.option(
    "--resamples",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Give each arc's confidence, from N resamples.",
)
@click.option(
    "--time-limit",
    type=click.FloatRange(min=0),
    default=TIME_LIMIT,
    show_default=True,
    metavar="SECONDS",
    help="Then print the best network so far. inf is no limit.",
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default="auto",
    show_default=True,
    help="auto solves small parts by dynamic programming; scip never does.",
)
@click.option("--require", nargs=2, multiple=True, metavar="PARENT CHILD", help="An arc to keep. Repeatable.")
@click.option(
    "--forbid", nargs=2, multiple=True, metavar="PARENT CHILD", help="An arc to rule out. Repeatable."
)
@click.option(
    "--tier",
    "tiers",
    multiple=True,
    metavar="COLUMN,...",
    callback=lambda _context, _option, tiers: [_columns(tier) for tier in tiers],
    help="Repeatable, earliest first: no arc points to an earlier tier.",
)
@click.option("--format", "form", type=click.Choice(FORMATS), default="text", show_default=True)
@click.option(
    "--start-size",
    type=click.IntRange(min=0),
    metavar="K",
    help="Start from parent sets up to size K, and price the rest in.  [default: as many as are cheap]",
)
@click.option(
    "--pricer",
    type=click.Choice(PRICERS),
    default="search",
    show_default=True,
    help="nonlinear is the published, far slower, pricer for Gaussian scores.",
)
@click.option(
    "--delay-pricing/--no-delay-pricing",
    default=True,
    show_default=True,
    help="Price only once no cut is found.",
)
@click.option("--threads", type=click.IntRange(min=1), metavar="N", help="[default: one for each core]")
@click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
def learn(
    file: Path,
    rows: int | None,
    time_limit: float,
    form: str,
    start_size: int | None,
    pricer: str,
    delay_pricing: bool,
    threads: int | None,
    quiet: bool,
    **options: Any,
) -> None:
    """Learn the best network for a table (CSV, TSV, Parquet, Excel) or for local scores (.jkl).

    At the time limit or on Ctrl-C, the best network so far is printed, with a bound on the best score.
    """
    started = time.monotonic()
    from bn_batch import formats, learning
    from bn_batch.common.tables.reading import read_table
    from bn_batch.jkl import read_jkl

    progress = ProgressLine()
    try:
        is_scored = file.name.lower().endswith((".jkl", ".jkl.gz"))
        if is_scored and rows is not None:
            raise InputError("--rows needs a table, and a .jkl file holds only scores")
        table = read_jkl(file) if is_scored else read_table(file, rows=rows, ignore=options["ignore"])
        # Reading counts towards the limit, but never takes more than half of it from the search.
        time_limit -= min(time.monotonic() - started, time_limit / 2)
        tuning = Tuning(start_size=start_size, pricer=pricer, delay_pricing=delay_pricing, threads=threads)
        result = learning.learn(
            table, time_limit=time_limit, tuning=tuning, progress=None if quiet else progress, **options
        )
        output = formats.render(result, form)
    finally:
        progress.clear()
    if form != "text":
        summary = [formats.headline(result), *(f"Note: {note}" for note in result.notes)]
        click.echo(formats.printable("\n".join(summary)), err=True)
    _write(output)


@main.command()
@click.argument(
    "network_file", metavar="NETWORK.json", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Do not read a column. Repeatable.")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
def score(network_file: Path, file: Path, ignore: tuple[str, ...], form: str) -> None:
    """Print each row's log-likelihood, one on a line, under a network from `learn --format json`.

    It is -inf for a row that the network holds impossible, and nan for one that lacks a number.
    """
    import json

    import numpy as np

    from bn_batch.common.tables.reading import read_table
    from bn_batch.network import Network

    network, table = Network.load(network_file), read_table(file, ignore=ignore)
    try:
        values = network.log_likelihoods(table)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"the parameters in {network_file} are damaged ({error!r}); learn it again"
        ) from None
    impossible = np.flatnonzero(np.isinf(values)).tolist()
    incomplete = np.flatnonzero(np.isnan(values)).tolist()
    total = float(values[np.isfinite(values)].sum())
    summary = f"Log-likelihood {total:.6f} over {len(values) - len(impossible) - len(incomplete):,} rows"
    summary += f"; {len(impossible):,} more hold categories never seen together (-inf)" * bool(impossible)
    click.echo(summary + f"; {len(incomplete):,} more lack a number (nan)" * bool(incomplete), err=True)
    if form == "text":
        _write("\n".join(map(repr, values.tolist())))
    else:
        finite = [value if math.isfinite(value) else None for value in values.tolist()]
        record = {"log_likelihoods": finite, "total": total}
        _write(json.dumps(record | {"impossible": impossible, "incomplete": incomplete}))


def _write(output: str) -> None:
    try:
        click.echo(output)
    except BrokenPipeError:
        raise  # click ends quietly when the reader has gone
    except OSError as error:
        sys.stdout = None  # or Python would try to flush it again on exit
        raise click.ClickException(f"cannot write the result: {error.strerror}") from None

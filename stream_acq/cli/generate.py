"""`stream-acq generate`: labelled examples of a problem whose true model is known."""

from typing import BinaryIO, TextIO

import click

from stream_acq.generators import NAMES, ORDERS, benchmark


@click.command("generate")
@click.argument("name", type=click.Choice(NAMES))
@click.option("-n", "--examples", type=click.IntRange(0), default=2000, show_default=True, help="How many.")
@click.option(
    "-o",
    "--output",
    type=click.File("wb"),
    default="-",
    help="Where to write them. [default: standard output]",
)
@click.option(
    "--format",
    "format_",
    type=click.Choice(["csv", "jsonl"]),
    help="[default: jsonl for an output named *.jsonl, else csv]",
)
@click.option("--problem-out", type=click.File("w", "utf-8"), help="Also write the problem file here.")
@click.option("--target-out", type=click.File("w", "utf-8"), help="Also write the true constraints here.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Picks the examples.")
@click.option(
    "--instance", type=click.IntRange(0), default=0, show_default=True, help="Picks the clauses or the graph."
)
@click.option(
    "--share", type=click.FloatRange(0, 1), default=0.5, show_default=True, help="Share of solutions."
)
@click.option("--near-miss", is_flag=True, help="Make non-solutions by spoiling solutions, not at random.")
@click.option("--flip", type=click.FloatRange(0, 1), default=0.0, help="Chance that a label is wrong.")
@click.option("--order", type=click.Choice(ORDERS), default=ORDERS[0], show_default=True)
@click.option("--without", metavar="RULE", multiple=True, help="A rule that no longer holds (roster, sat).")
@click.option("--size", type=int, help="latin: the side of the square. [default: 10]")
@click.option("--marks", type=int, help="golomb: the number of marks. [default: 12]")
@click.option("--variables", type=int, help="bandwidth, sat: the number of variables. [default: 100, 50]")
@click.option("--values", type=int, help="bandwidth: the number of channels. [default: 75]")
@click.option("--clauses", type=int, help="sat: the number of clauses. [default: 5]")
def command(
    name: str,
    examples: int,
    output: BinaryIO,
    format_: str | None,
    problem_out: TextIO | None,
    target_out: TextIO | None,
    seed: int,
    instance: int,
    share: float,
    near_miss: bool,
    flip: float,
    order: str,
    without: tuple[str, ...],
    **sizes: int | None,
) -> None:
    """Write labelled examples of a problem whose true model is known."""
    from stream_acq.generators.writing import write_csv, write_json_lines
    from stream_acq.problem import problem_to_toml

    chosen = benchmark(name, seed=instance, **{size: n for size, n in sizes.items() if n is not None})
    for rule in without:
        chosen = chosen.without(rule)
    rows, labels = chosen.examples(
        examples, seed=seed, share=share, near_miss=near_miss, flip=flip, order=order
    )
    if problem_out:
        problem_out.write(problem_to_toml(chosen.problem))
    if target_out:
        target_out.writelines(f"{constraint}\n" for constraint in chosen.target)
    as_json = format_ == "jsonl" if format_ else str(getattr(output, "name", "")).endswith(".jsonl")
    (write_json_lines if as_json else write_csv)(chosen.problem, rows, labels, output)

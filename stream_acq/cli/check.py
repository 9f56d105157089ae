"""`stream-acq check`."""

from pathlib import Path

import click

from stream_acq.cli import options, schedules, sizes, startup, terminal


@click.command("check")
@options.model_argument
@options.file_argument
@options.file_options
@sizes.size_option
@options.accepted_only_option
@click.option("--format", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option(
    "--show", type=click.IntRange(0), default=20, show_default=True, help="text: how many violations to list."
)
def command(
    model_file: Path,
    file: Path,
    columns: options.FileOptions,
    size: tuple[str, ...],
    accepted_only: bool,
    format: str,
    show: int,
) -> None:
    """Say which examples in FILE satisfy a model, and which rules the others break.

    MODEL.json comes from `learn --format json`. The exit status is 1 if any example breaks a rule.
    """
    startup.tune_process()
    from stream_acq.model import Model
    from stream_acq.model.verdicts import Verdicts

    if of_schedules := schedules.load(model_file, accepted_only):
        schedules.refuse_row_options(columns, size=size)
        schedules.check(of_schedules.check(file, ignore=columns.ignore), file, format, show)
        return
    model = Model.load(model_file)
    model = model.accepted_only() if accepted_only else model
    # A pipe cannot be read twice, and a file with no header shows no shape.
    shows_size = model.general.problem.sizes and columns.header and file.is_file()
    model = sizes.resized(model, size, file if shows_size else None, columns)
    examples = columns.open(file, model.problem, strict=False)
    verdicts = Verdicts(model)
    with terminal.progress_bar("Checking") as report:
        batches = examples.batches(report)
        if format == "json":
            for piece in verdicts.as_json(batches):
                click.echo(piece, nl=False)
        lines = [] if format == "json" else list(verdicts.as_text(batches, examples.labelled, show))
    click.echo("".join(f"{line}\n" for line in lines).encode(), nl=False)
    if verdicts.violations:
        raise click.exceptions.Exit(1)

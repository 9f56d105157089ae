"""`stream-acq report`: a state folder as one HTML page."""

from pathlib import Path

import click

from bn_batch.common.errors import InputError
from stream_acq.cli import service_options as shared
from stream_acq.cli import startup, terminal


@click.command("report")
@shared.states_setting
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="R.html",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="The page to write; - is standard output.",
)
@click.option(
    "--replay-seconds",
    type=click.FloatRange(0, min_open=True),
    default=20.0,
    show_default=True,
    help="About how long to replay the journal for the charts.",
)
def command(state: tuple[Path, ...], output: Path, replay_seconds: float) -> None:
    """Write one self-contained page on the model, its history and the network, also while `serve` runs."""
    if not output.parent.is_dir():
        raise InputError(f"--output {output} cannot be written: there is no folder {output.parent}")
    inside = any(folder.resolve() == output.resolve().parent for folder in state)
    if inside and output.suffix != ".html" and str(output) != "-":
        raise InputError(f"--output {output} could replace part of the state: end its name in .html")
    startup.tune_process()
    from stream_acq.report.page import build_report

    with startup.announcing_compiles(), terminal.progress_bar("Replaying", 1) as report:
        page = build_report(state, replay_seconds, report)
    with click.open_file(output, "wb") as file:
        file.write(page.encode())

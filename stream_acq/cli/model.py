"""`stream-acq model`: the model in a state folder."""

from pathlib import Path

import click

from stream_acq.cli import options, startup
from stream_acq.cli import service_options as shared


@click.command("model")
@shared.states_setting
@options.format_option
@options.sql_options
@options.accepted_only_option
def command(
    state: tuple[Path, ...], format: str, dialect: str, table: str | None, accepted_only: bool
) -> None:
    """Print the model now, also while `serve` runs."""
    startup.tune_process()
    from stream_acq.service.merging import read_model

    with startup.announcing_compiles():
        model = read_model(state)
    click.echo(model.render(format, accepted_only, dialect, table).encode(), nl=False)

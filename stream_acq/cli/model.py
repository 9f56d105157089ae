"""`stream-acq model`: the model in a state folder."""

from pathlib import Path

import click

from stream_acq.cli import options
from stream_acq.cli import service_options as shared


@click.command("model")
@shared.states_setting
@options.format_option
@options.accepted_only_option
def command(state: tuple[Path, ...], format: str, accepted_only: bool) -> None:
    """Print the model now, also while `serve` runs."""
    from stream_acq.service.merging import read_model

    click.echo(read_model(state).render(format, accepted_only).encode(), nl=False)

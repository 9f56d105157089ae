"""`stream-acq model`: the model in a state folder."""

from pathlib import Path

import click

from stream_acq.cli import options, startup
from stream_acq.cli import service_options as shared


@click.command("model")
@shared.states_setting
@options.rendering_options
def command(state: tuple[Path, ...], rendering: options.Rendering) -> None:
    """Print the model now, also while `serve` runs."""
    startup.tune_process()
    from stream_acq.service.merging import read_model

    with startup.announcing_compiles():
        model = read_model(state)
    click.echo(model.render(*rendering).encode(), nl=False)

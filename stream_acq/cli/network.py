"""`stream-acq network`: one Bayesian network run on a journal."""

from pathlib import Path
from typing import Any

import click

from bn_batch.options import FORMATS
from stream_acq.cli import service_options as shared


@click.command("network")
@shared.state_setting
@shared.network_settings("")
@click.option("--format", "format_", type=click.Choice(FORMATS), default="text", show_default=True)
def command(state: Path, format_: str, **options: Any) -> None:
    """Learn a Bayesian network from the journal, and store it. A running `serve` then publishes it."""
    import msgspec

    from bn_batch.cli import ProgressLine
    from bn_batch.formats import render
    from stream_acq.service.networks import NetworkOptions, run_network

    progress = ProgressLine()
    try:
        record, result = run_network(state, NetworkOptions(**shared.take_network_settings(options)), progress)
    finally:
        progress.clear()
    click.echo(msgspec.json.encode(record) if format_ == "json" else render(result, format_).encode())

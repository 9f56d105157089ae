"""`stream-acq watch`: print what the service publishes."""

import contextlib
import sys
from pathlib import Path

import click

from stream_acq.cli import service_options as shared

_KINDS = ("events", "violations", "models", "networks", "dead-letters")


@click.command("watch")
@shared.problem_setting
@shared.connection_settings
@click.option("--show", type=click.Choice(_KINDS), default="events", show_default=True, help="Which topic.")
@click.option(
    "--format",
    "format_",
    type=click.Choice(["text", "json"]),
    help="[default: text for events and violations on a terminal, else JSON Lines]",
)
@click.option("--start", type=click.Choice(["earliest", "latest"]), default="earliest", show_default=True)
@click.option("--no-follow", is_flag=True, help="Stop at the topic's present end.")
@shared.topic_settings("examples", *_KINDS)
def command(
    problem_file: Path | None,
    bootstrap: str,
    client_config: Path | None,
    show: str,
    format_: str | None,
    start: str,
    no_follow: bool,
    **names: str | None,
) -> None:
    """Print events, or the records that break a rule, as they are published, until Ctrl-C."""
    from stream_acq.service.cluster import Cluster
    from stream_acq.service.watching import LINES, follow, readable

    topic = getattr(shared.topics_of(problem_file, names), show.replace("-", "_"))
    output = sys.stdout.buffer
    as_text = show in LINES and (format_ == "text" if format_ else output.isatty())
    cluster = Cluster(bootstrap, client_config)
    with cluster.explained(), contextlib.suppress(KeyboardInterrupt):
        for values in follow(cluster, topic, from_start=start == "earliest", forever=not no_follow):
            output.writelines((readable(show, value) if as_text else value) + b"\n" for value in values)
            output.flush()

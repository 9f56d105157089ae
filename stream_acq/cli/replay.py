"""`stream-acq replay`: dead letters back to the examples topic."""

import sys
from pathlib import Path
from typing import Any

import click

from stream_acq.cli import service_options as shared
from stream_acq.cli import terminal


@click.command("replay")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@shared.problem_setting
@shared.connection_settings
@click.option("--list", "listing", is_flag=True, help="Print the dead letters that wait, and send nothing.")
@shared.managed_setting
@shared.replicas_setting
@shared.topic_settings("examples", "dead-letters")
def command(
    file: Path | None,
    problem_file: Path | None,
    bootstrap: str,
    client_config: Path | None,
    listing: bool,
    **settings: Any,
) -> None:
    """Send dead letters to the examples topic again. None is ever sent twice.

    To correct them first, save what --list prints, edit each `value`, and give that FILE.
    """
    import msgspec

    from stream_acq.service.cluster import Cluster
    from stream_acq.service.replaying import read_letters, replay, waiting_letters

    if file and listing:
        raise click.UsageError("give FILE or --list, not both")
    cluster = Cluster(bootstrap, client_config, shared.take_upkeep(settings))
    topics = shared.topics_of(problem_file, settings)
    with cluster.explained():
        if listing:
            for letter in waiting_letters(cluster, topics):
                sys.stdout.buffer.write(msgspec.json.encode(letter) + b"\n")
            return
        tally = replay(cluster, topics, list(read_letters(file)) if file else None)
    terminal.say(f"Sent {tally.sent:,} dead letter(s) to {topics.examples}.")
    for count, reason in (
        (tally.repeated, "had been replayed already"),
        (tally.unsendable, "are empty, too large, or gone from their origin: --list shows them"),
        (tally.foreign, "came from another topic"),
    ):
        if count:
            terminal.say(f"Left out {count:,} that {reason}.")

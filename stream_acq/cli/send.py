"""`stream-acq send`: a file of examples to the topic."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from stream_acq.cli import options, schedules, terminal
from stream_acq.cli import service_options as shared


@click.command("send")
@options.file_argument
@shared.problem_setting
@shared.connection_settings
@options.file_options
@schedules.schedule_options()
@click.option("--one-per-record", is_flag=True, help="Send each example as a JSON record, not many as Arrow.")
@shared.topic_settings("examples")
def command(
    file: Path,
    problem_file: Path | None,
    bootstrap: str,
    client_config: Path | None,
    columns: options.FileOptions,
    one_per_record: bool,
    **settings: Any,
) -> None:
    """Send the examples in FILE to the service. If any row is bad, none is sent."""
    from stream_acq.problem import load_problem
    from stream_acq.service.producer import Producer

    topic = shared.topics_of(problem_file, {"examples": settings["examples"]}).examples
    connect = partial(
        Producer, bootstrap=bootstrap, topic=topic, client_config=client_config, packed=not one_per_record
    )
    given = load_problem(problem_file) if problem_file else None
    if problem := schedules.problem_of(file.name.partition(".")[0], given, settings, columns):
        schedules.send(file, problem, connect, topic)
        return
    opened = columns.open(file, given)
    # A first pass, because half a file cannot be taken back, and sending it again would count it twice.
    with terminal.progress_bar("Checking") as report:
        count = sum(len(part.labels) for part in opened.batches(report))
    with connect(opened.problem) as producer, terminal.progress_bar("Sending") as report:
        for part in opened.batches(report):
            producer.send_checked(part)
    terminal.say(f"Sent {count:,} examples to {topic}.")

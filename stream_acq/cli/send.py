"""`stream-acq send`: a file of examples to the topic."""

from pathlib import Path

import click

from stream_acq.cli import options, terminal
from stream_acq.cli import service_options as shared


@click.command("send")
@options.file_argument
@shared.problem_setting
@shared.connection_settings
@options.file_options
@click.option("--one-per-record", is_flag=True, help="Send each example as a JSON record, not many as Arrow.")
@shared.topic_settings("examples")
def command(
    file: Path,
    problem_file: Path | None,
    bootstrap: str,
    client_config: Path | None,
    columns: options.FileOptions,
    one_per_record: bool,
    examples: str | None,
) -> None:
    """Send the examples in FILE to the service. If any row is bad, none is sent."""
    from stream_acq.problem import load_problem
    from stream_acq.service.producer import Producer

    topic = shared.topics_of(problem_file, {"examples": examples}).examples
    problem = load_problem(problem_file) if problem_file else None
    opened = columns.open(file, problem)
    # A first pass, because half a file cannot be taken back, and sending it again would count it twice.
    with terminal.progress_bar("Checking") as report:
        count = sum(len(part.labels) for part in opened.batches(report))
    with (
        Producer(
            opened.problem, bootstrap, topic=topic, client_config=client_config, packed=not one_per_record
        ) as producer,
        terminal.progress_bar("Sending") as report,
    ):
        for part in opened.batches(report):
            producer.send_checked(part)
    terminal.say(f"Sent {count:,} examples to {producer.topic}.")

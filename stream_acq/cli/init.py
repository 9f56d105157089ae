"""`stream-acq init`."""

from pathlib import Path

import click

from stream_acq.cli import options, startup

_ADVICE = """\
# Domains and categories are those seen in the data. Widen them if later examples may hold other values.
"""
_CHOICES = """
# With no [[bias]] table, every family that suits the variables is tried. To choose, add tables like this:
# [[bias]]
# family = "compare"
"""


@click.command("init")
@options.file_argument
@options.file_options
def command(file: Path, label: str | None, header: bool, ignore: tuple[str, ...]) -> None:
    """Print a problem file that suits the examples in FILE."""
    startup.collect_less()
    from stream_acq.problem import problem_to_toml

    examples = options.open_file(file, None, label, header, ignore)
    with options.progress_bar("Checking", examples.source.size) as report:
        for _ in options.tracked(examples, report):
            pass
    click.echo((_ADVICE + problem_to_toml(examples.problem) + _CHOICES).encode(), nl=False)

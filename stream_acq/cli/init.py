"""`stream-acq init`."""

from pathlib import Path

import click

from bn_batch.common.errors import InputError
from stream_acq.cli import options, startup, terminal

_ADVICE = """\
# With inferred = true, a domain is only what the data has shown. Remove that line to make it a law.
"""
_CHOICES = """
# With no [[bias]] table, every family that suits the variables is tried. To choose, add tables like this:
# [[bias]]
# family = "compare"
"""


@click.command("init")
@click.argument("file", required=False, type=options.FILE)
@options.file_options
@click.option("--state", metavar="DIR", type=click.Path(path_type=Path), help="Print this folder's problem.")
def command(file: Path | None, columns: options.FileOptions, state: Path | None) -> None:
    """Print a problem file that suits the examples in FILE, or the one that a state folder learns."""
    startup.tune_process()
    from stream_acq.problem import problem_to_toml

    if state and not file:
        from stream_acq.service.state import State

        with State(state) as folder:
            folder.require_problem()
            click.echo(problem_to_toml(folder.problem).encode(), nl=False)
        return
    if state or not file:
        raise InputError("give either FILE or --state DIR")
    examples = columns.open(file, None)
    with terminal.progress_bar("Checking") as report:
        for _ in examples.batches(report):
            pass
    click.echo((_ADVICE + problem_to_toml(examples.problem) + _CHOICES).encode(), nl=False)

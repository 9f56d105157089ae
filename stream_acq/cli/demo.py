"""`stream-acq demo`: the service's loop on built-in examples."""

import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bn_batch.common.errors import InputError
from stream_acq.cli import startup


@click.command("demo")
@click.option(
    "--state", metavar="DIR", type=click.Path(path_type=Path), help="Keep the state in this new folder."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Picks the rosters.")
@click.option("--fast", is_flag=True, help="Do not pause for reading.  [default: pause on a terminal]")
def command(state: Path | None, seed: int, fast: bool) -> None:
    """Watch the service learn a ward's rules from its rosters. No broker is needed."""
    if state and state.exists() and any(state.iterdir()):
        raise InputError(f"{state} is not empty: give the demo a new folder")
    startup.collect_less()
    from stream_acq.demo.narrator import Narrator
    from stream_acq.demo.story import tell

    with ExitStack() as stack:
        folder = state or Path(stack.enter_context(TemporaryDirectory(prefix="stream-acq-demo-")))
        with startup.announcing_compiles():
            tell(Narrator(paced=sys.stdout.isatty() and not fast), folder, seed, kept=state is not None)

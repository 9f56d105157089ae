"""`stream-acq demo`: the service's loop on built-in examples."""

import shlex
import sys
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bn_batch.common.errors import InputError
from stream_acq.cli import startup


@click.command("demo")
@click.argument("story", type=click.Choice(["ward", "orders"]), default="ward")
@click.option(
    "--state", metavar="DIR", type=click.Path(path_type=Path), help="Keep the state in this new folder."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Picks the examples.")
@click.option("--fast", is_flag=True, help="Do not pause for reading.  [default: pause on a terminal]")
def command(story: str, state: Path | None, seed: int, fast: bool) -> None:
    """Watch the service learn a ward's rules from its rosters, or a shop's from its orders.

    No broker is needed.
    """
    if state and state.exists() and any(state.iterdir()):
        raise InputError(f"{state} is not empty: give the demo a new folder")
    startup.tune_process()
    from stream_acq.demo.narrator import Narrator

    narrator = Narrator(paced=sys.stdout.isatty() and not fast)
    with ExitStack() as stack:
        folder = state or Path(stack.enter_context(TemporaryDirectory(prefix="stream-acq-demo-")))
        with startup.announcing_compiles():
            import_module(f"stream_acq.demo.{story}").tell(narrator, folder, seed)
    place = shlex.quote(str(state or story))
    steps = [] if state else [f"stream-acq demo {story} --state {place}"]
    steps += [
        f"stream-acq report --state {place} --output {story}.html",
        "stream-acq learn YOUR_EXAMPLES.csv",
    ]
    narrator.say("Next:")
    narrator.show(steps)

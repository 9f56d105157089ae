"""`stream-acq relearn`: a new epoch from the journal."""

from pathlib import Path

import click

from stream_acq.cli import service_options as shared
from stream_acq.cli import startup


@click.command("relearn")
@shared.state_setting
@shared.setting(
    "--problem", "problem_file", type=click.Path(path_type=Path), help="[default: the folder's own problem]"
)
@shared.shard_setting
def command(state: Path, problem_file: Path | None, shard: tuple[int, int] | None) -> None:
    """Learn a journal again, under a changed bias, rule or shard.

    Stop `serve` first. When it next starts, it publishes a reset and then the new epoch's events.
    On an empty folder, which you create, this lets `serve` take over the topics of a folder that was lost.
    """
    startup.tune_process()
    from stream_acq.problem import load_problem
    from stream_acq.service.relearning import relearn

    with startup.announcing_compiles():
        engine = relearn(state, load_problem(problem_file) if problem_file else None, shard)
    learned = (
        f"Learned {engine.examples:,} examples again: {engine.progress().accepted:,} constraints accepted. "
        "`stream-acq serve` will"
        if engine and (engine.examples or engine.progress().accepted)
        else f"{state} holds no examples. `stream-acq serve` will take over the topics from any other folder,"
    )
    click.echo(f"{learned} publish a reset, and then the new events.", err=True)

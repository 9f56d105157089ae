"""The `stream-acq` command."""

from importlib import import_module
from typing import Any

import click

from stream_acq.service.errors import RunError

# Each is the `command` of the module of that name.
_COMMANDS = (
    *("demo", "learn", "init", "check", "solve", "generate"),
    *("serve", "send", "watch", "replay", "model", "network", "relearn", "report"),
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError, click.ClickException:
            raise  # click ends quietly, or with the error's own status
        except (RunError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="stream-acq")
def main() -> None:
    """Learn the constraints behind solutions and non-solutions, from a file or live from Kafka.

    Start with `stream-acq demo`, or with `stream-acq learn FILE` on your own examples.
    """

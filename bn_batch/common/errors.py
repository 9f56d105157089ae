"""The one error that both commands report as bad input."""

import click


class InputError(click.ClickException, ValueError):
    """Input that cannot be used. The message names the place, the cause and the remedy."""

    exit_code = 2

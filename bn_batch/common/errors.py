"""The one error that both commands report as bad input."""

import click


class InputError(click.ClickException, ValueError):
    """Input that cannot be used. The message names the place, the cause and the remedy.

    >>> from bn_batch import learn
    >>> try:
    ...     learn({"rain": [0, 1], "wet": [0, 1]}, score="aic")
    ... except InputError as error:
    ...     print("aic" in str(error))
    True
    """

    exit_code = 2

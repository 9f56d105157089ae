"""The one error that both commands report as bad input."""


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the cause and the remedy."""

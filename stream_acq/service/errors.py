"""Why a run stops, other than bad input."""

from bn_batch.common.errors import InputError


class RunError(RuntimeError):
    """The run cannot go on. The message names the cause and the remedy; the exit status is 1."""


class Refusal(InputError, RunError):
    """Kafka says no, and will until someone acts. The exit status is 2."""


class Outage(ConnectionError):
    """Kafka did not answer in time. The service connects again and reloads."""

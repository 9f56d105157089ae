"""Why a run stops, other than bad input."""


class RunError(RuntimeError):
    """The run cannot go on. The message names the cause and the remedy; the exit status is 1."""


class Outage(ConnectionError):
    """Kafka did not answer in time. The service connects again and reloads."""
